/* Lets a kernel compare an element's place along its slice with the slice's entry of tile->indices. A
 * position counts from the start of a segment, and so is small enough to be exact in compute_t. */
#ifndef XG_CPU_KERNELS_SLICE_POSITIONS_H
#define XG_CPU_KERNELS_SLICE_POSITIONS_H

#include "backends/cpu/kernels/slice/subtile.h"

/* Returns the element at which vector `at` of an inner strip begins. */
INLINE int64_t first_element(const subtile *s, step at)
{
    return at.whole ? at.index * LANES + at.shift : s->last;
}

/* Returns the position of each lane's element in the tile's segment. */
INLINE compute_vec position_at(const subtile *s, step at)
{
    if (!s->inner)
        return splat((double)at.index);
    compute_vec lanes;
#pragma GCC unroll 16
    for (int lane = 0; lane < LANES; lane++)
        lanes[lane] = (compute_t)lane;
    return lanes + (compute_t)first_element(s, at);
}

/* Returns the position of element `index` in a segment of `length` elements that begins at element `start`.
 * It is -1 before the segment, and `length` after it. */
static int64_t position_in(int64_t index, int64_t start, int64_t length)
{
    return index < start ? -1 : index >= start + length ? length : index - start;
}

/* Gives each lane of `strip` the position_in of its slice's index. */
INLINE compute_vec index_positions(const subtile *s, int64_t strip, int64_t start, int64_t length)
{
    const int64_t *indices = s->tile->indices + slice_of(s, strip);
    if (s->inner)
        return splat((double)position_in(indices[0], start, length));
    compute_t positions[LANES];
    for (int lane = 0; lane < LANES; lane++)
        positions[lane] = (compute_t)position_in(indices[lane], start, length);
    return load_vec(positions);
}

#endif
