/* Takes tiles between an operand's memory and the form that kernels want. */
#ifndef XG_CPU_TILE_IO_H
#define XG_CPU_TILE_IO_H

#include "backends/cpu/blocks.h"
#include "backends/cpu/tiling.h"

typedef struct sliced {
    layout starts; /* of the slices, in the direction of the scan */
    int64_t step;  /* bytes from one element of a slice to the next */
} sliced;

/* One thread's means of doing so. */
typedef struct tile_io {
    const tiling *tiling;
    bool streams;
    line_stream stream;
    _Alignas(LINE_BYTES) char rows[ROW_TILE_BYTES]; /* short ones, on their way */
} tile_io;

/* Both give a matrix with a row for each sequence. The first has NULL data unless a kernel can work on the
 * operand's own memory. */
matrix xg_cpu_tile_in_place(const tiling *t, const sliced *operand, const region *r);
matrix xg_cpu_tile_in_buffer(const tiling *t, char *buffer, const region *r);

void xg_cpu_load_tile(tile_io *io, char *buffer, const sliced *operand, const region *r);
void xg_cpu_store_tile(tile_io *io, char *buffer, const sliced *operand, const region *r);

#endif
