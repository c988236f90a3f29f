/* Takes tiles between an operand's memory and the form that kernels want. */
#ifndef XG_CPU_TILE_IO_H
#define XG_CPU_TILE_IO_H

#include "backends/cpu/blocks.h"
#include "backends/cpu/tiling.h"

typedef struct sliced {
    layout starts;   /* of the slices, in the direction of the scan */
    int64_t step;    /* bytes from one element of a slice to the next */
    bool is_gapless; /* the slices are dense, and each follows the last */
} sliced;

/* One thread's means of doing so. */
typedef struct tile_io {
    const tiling *tiling;
    bool streams;
    line_stream stream; /* its lookahead serves all the thread's loops */
    _Alignas(LINE_BYTES) char stored[SLAB_BYTES + LINE_BYTES], widened[SLAB_BYTES + LINE_BYTES];
} tile_io;

char *xg_cpu_dense_region(const tiling *t, const sliced *operand, const region *r);

/* The operand's memory, if the region is one dense run in it, in the geometry's order; else NULL. */
static inline char *dense_region(const tiling *t, const sliced *operand, const region *r)
{
    if (operand->is_gapless && t->geometry != COLUMNS)
        return operand->starts.data + (r->first_slice * t->length + r->start) * t->width;
    return xg_cpu_dense_region(t, operand, r);
}

/* Whether such a run is a tile as it stands. */
static inline bool works_in_place(const tiling *t)
{
    return t->geometry == LONG_ROWS && t->dtype == t->real_dtype;
}

void xg_cpu_load_tile(tile_io *io, char *tile, const sliced *operand, const region *r);
void xg_cpu_store_tile(tile_io *io, const char *tile, const sliced *operand, const region *r);

#endif
