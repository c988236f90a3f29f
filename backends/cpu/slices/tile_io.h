/* Moves tiles between an operand's memory and the form that kernels take. */
#ifndef XG_CPU_SLICES_TILE_IO_H
#define XG_CPU_SLICES_TILE_IO_H

#include "backends/cpu/slices/tiling.h"
#include "backends/cpu/strided/blocks.h"

/* An operand is viewed as a list of slices. */
typedef struct sliced {
    layout starts; /* each slice's first element, which is its last in a reversed call */
    int64_t step;  /* bytes from one element of a slice to the next */
    xg_dtype dtype;
} sliced;

static inline bool has_dense_columns(const sliced *operand)
{
    return operand->starts.steps[0] == operand->starts.width;
}

/* Returns the memory of `r`, with a row for each slice, from the slice at `start` on. Only the first
 * start->left rows are valid, since the later slices are not evenly spaced with them. */
static inline matrix slices_at(const sliced *operand, const region *r, const cursor *start)
{
    return (matrix){cursor_address(start) + r->start * operand->step, operand->starts.steps[0],
                    operand->step};
}

/* Sets `start` to the first slice of `r`, and returns the slices there. */
static inline matrix locate_region(const sliced *operand, const region *r, cursor *start)
{
    cursor_start(start, &operand->starts, r->first_slice);
    return slices_at(operand, r, start);
}

/* Each worker has one of these. */
typedef struct tile_io {
    const tiling *tiling;
    bool nontemporal; /* the output is written with non-temporal stores */
    bool in_place;    /* the open output tile is the operand's own memory */
    char *memory;     /* where the open output tile belongs, if it has pending results */
    pending_results pending;
    nontemporal_writer nontemporal_writer;
    _Alignas(
        LINE_BYTES) char rows[ROW_TILE_BYTES]; /* elements on their way to be transposed or converted */
} tile_io;

/* Points `tile` at region `r` of an input. Returns true if that is the operand's own memory, and false if
 * the region had to be copied into `buffer`. */
bool xg_cpu_load_tile(tile_io *io, matrix *tile, char *buffer, const sliced *operand, const region *r);

/* Does likewise for a mask, which in an outer tile always has the form of columns. */
void xg_cpu_load_mask(tile_io *io, matrix *tile, char *buffer, const sliced *operand, const region *r);

/* Call these before and after a kernel that writes region `r` of an output. The first points tile->out at
 * the operand's memory or at `buffer`, which it loads if the tile accumulates. The second stores whatever
 * the kernel left in the buffer. */
void xg_cpu_open_output(tile_io *io, xg_cpu_tile *tile, char *buffer, const sliced *operand,
                        const region *r);
void xg_cpu_close_output(tile_io *io, const xg_cpu_tile *tile, const sliced *operand, const region *r);

#endif
