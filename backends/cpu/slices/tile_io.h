/* Takes tiles between an operand's memory and the form that kernels want. */
#ifndef XG_CPU_SLICES_TILE_IO_H
#define XG_CPU_SLICES_TILE_IO_H

#include "backends/cpu/slices/tiling.h"
#include "backends/cpu/strided/blocks.h"

typedef struct sliced {
    layout starts; /* of the slices, in the direction of the scan */
    int64_t step;  /* bytes from one element of a slice to the next */
} sliced;

static inline bool has_dense_columns(const sliced *operand)
{
    return operand->starts.steps[0] == operand->starts.width;
}

/* One thread's means of doing so. */
typedef struct tile_io {
    const tiling *tiling;
    bool streams;
    bool in_place; /* the open output is the operand's own memory */
    char *memory;  /* the operand's, if the kernel streams to it */
    backlog unsent;
    line_stream stream;
    _Alignas(LINE_BYTES) char rows[ROW_TILE_BYTES]; /* short ones, on their way */
} tile_io;

/* Tells a kernel where to find an input. True if that is the operand's own memory, and not the buffer. */
bool xg_cpu_load_tile(tile_io *io, matrix *tile, char *buffer, const sliced *operand, const region *r);

/* Before and after a kernel that writes a tile's results. */
void xg_cpu_open_output(tile_io *io, xg_cpu_tile *tile, char *buffer, const sliced *operand,
                        const region *r);
void xg_cpu_close_output(tile_io *io, const xg_cpu_tile *tile, const sliced *operand, const region *r);

#endif
