/* One thread's part in softmax, logcumsumexp, p_norm or their gradients: it brings a tile to its kernel,
 * and takes the results away. */
#ifndef XG_CPU_SLICES_TILE_WORKER_H
#define XG_CPU_SLICES_TILE_WORKER_H

#include "backends/cpu/slices/tile_io.h"

/* What all of a call's workers share. */
typedef struct tiled_call {
    tiling tiling;
    const xg_cpu_tile_op *op;
    const xg_call *call;
    sliced in[2], out;
    layout norms, weights;
    int inputs;
    bool is_large; /* too large for the cache */
    bool streams;
    char *arenas; /* one for each runner, unless they fit on the stack */
} tiled_call;

typedef struct worker {
    const tiled_call *work;
    char *arena;
    char *summaries;                      /* of the panel at hand */
    int64_t ahead[2];                     /* bytes from an input's element to the one to prefetch with it */
    int64_t panels_ahead, segments_ahead; /* the same in tiles, for columns */
    tile_io io;
    _Alignas(LINE_BYTES) char norms[BAND_BYTES];
    _Alignas(LINE_BYTES) char weights[BAND_BYTES];
    _Alignas(LINE_BYTES) char small_arena[SMALL_ARENA_BYTES];
} worker;

void xg_cpu_start_worker(worker *w, const tiled_call *work, int runner);
void xg_cpu_finish_worker(worker *w);

/* Prefetches follow the order of memory at first. This aims them at the tile that is so far away. */
void xg_cpu_look_ahead(worker *w, int64_t panels, int64_t segments);

void xg_cpu_run_tile(worker *w, int64_t panel, int64_t segment, tile_pass pass);

/* As xg_cpu_tile_op's join. */
void xg_cpu_join_panel(const tiled_call *work, int64_t panel, char *summaries, tile_pass pass,
                       int64_t first, int64_t end);

static inline int inputs_read(const tiled_call *work, tile_pass pass)
{
    if (pass == FINISH && work->call->op == XG_OP_P_NORM)
        return 0;
    return pass == SUMMARIZE && work->call->op == XG_OP_LOGCUMSUMEXP_GRAD ? 1 : work->inputs;
}

#endif
