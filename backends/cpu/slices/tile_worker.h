/* One thread's part in the slice engine: it brings a tile to the kernel, and stores the results. */
#ifndef XG_CPU_SLICES_TILE_WORKER_H
#define XG_CPU_SLICES_TILE_WORKER_H

#include "backends/cpu/slices/tile_io.h"

/* All the workers of a call share this, and none changes it. */
typedef struct slice_call {
    const xg_call *call;
    const xg_cpu_slice_op *op;
    double constant;
    tiling tiling;

    /* The operands are sorted by role. One that is absent has no data, except that absent `indices` have no
     * dtype. Indices without data are their own offsets, in elements. */
    sliced in[MAX_ELEMENT_INPUTS], out, slice_in[MAX_SLICE_INPUTS], slice_out, mask, indices;
    int inputs, slice_inputs;

    bool accumulates; /* the results are added to `out` */
    bool is_large;    /* an operand is too large for the cache */
    bool nontemporal; /* `out` is written with non-temporal stores */
    char *scratch;    /* tiling.scratch_bytes for each worker, or NULL if they fit on the stack */
} slice_call;

static inline bool has_element_output(const slice_call *work)
{
    return work->out.starts.data;
}

typedef struct tile_worker {
    const slice_call *work;
    char *scratch;
    char *partials;                       /* of the current panel; the caller sets it */
    bool prefetches_tile;                 /* false while rows are prefetched in the order of memory */
    int64_t panels_ahead, segments_ahead; /* from the current tile to the one to prefetch */
    tile_io io;
    _Alignas(LINE_BYTES) char slice_in[MAX_SLICE_INPUTS][SUBTILE_BYTES];
    _Alignas(LINE_BYTES) char slice_out[SUBTILE_BYTES];
    int64_t indices[SUBTILE_BYTES / sizeof(float)];
    _Alignas(LINE_BYTES) char stack_scratch[STACK_SCRATCH_BYTES];
} tile_worker;

/* `worker` is the number that the task was given. Other threads may not see the results until the worker
 * has finished. */
void xg_cpu_start_worker(tile_worker *w, const slice_call *work, int worker);
void xg_cpu_finish_worker(tile_worker *w);

/* From now on, each tile prefetches the tile that is `panels` panels and `segments` segments after it. */
static inline void prefetch_tile_ahead(tile_worker *w, int64_t panels, int64_t segments)
{
    w->prefetches_tile = true;
    w->panels_ahead = panels, w->segments_ahead = segments;
}

void xg_cpu_run_tile(tile_worker *w, int64_t panel, int64_t segment, tile_pass pass);

/* Runs the op's combine function on the `partials` of `panel`. */
void xg_cpu_combine_panel(const slice_call *work, int64_t panel, char *partials, tile_pass pass,
                          int64_t first, int64_t end);

#endif
