/* Partials, by which the segments of a long slice tell each other what they hold. Each segment has one for
 * each slice, for REDUCE. An op may ask for a second, for REDUCE_BACK; those follow all the first. */
#ifndef XG_CPU_KERNELS_SLICE_PARTIALS_H
#define XG_CPU_KERNELS_SLICE_PARTIALS_H

#include "backends/cpu/kernels/slice/running_sum.h"

/* `sum` is relative to `max`, in a way that the op defines. */
typedef struct partial {
    compute_vec max, sum;
} partial;

/* Returns the index in tile->partials of a partial's max, for a `part` of 0, or of its sum, for 1.
 * REDUCE_BACK numbers its segments from the last, so that both passes are combined alike. */
INLINE int64_t partial_index(const subtile *s, int64_t strip, int64_t segment, tile_pass pass, int part)
{
    segment += pass == REDUCE_BACK ? s->tile->segments : 0;
    int64_t first = (segment * s->tile->strips + s->first + strip) * PARTIAL_ELEMENTS;
    return (first + part) * (s->inner ? 1 : LANES);
}

INLINE partial load_partial(const subtile *s, int64_t strip, int64_t segment, tile_pass pass)
{
    return (partial){load_for_slice(s, s->tile->partials, partial_index(s, strip, segment, pass, 0)),
                     load_for_slice(s, s->tile->partials, partial_index(s, strip, segment, pass, 1))};
}

INLINE void store_partial(const subtile *s, int64_t strip, int64_t segment, tile_pass pass, partial value)
{
    store_for_slice(s, s->tile->partials, partial_index(s, strip, segment, pass, 0), value.max);
    store_for_slice(s, s->tile->partials, partial_index(s, strip, segment, pass, 1), value.sum);
}

/* Stores `value` as the result of REDUCE for `strip` in the tile's own segment. */
INLINE void store_own_partial(const subtile *s, int64_t strip, partial value)
{
    store_partial(s, strip, s->tile->segment, REDUCE, value);
}

/* Sets all[i] to the partial of the whole slices of strip i. Requires that those of REDUCE are combined. */
INLINE void load_combined_partials(const subtile *s, partial *all)
{
    FOR_EACH_STRIP(s, i)
        all[i] = load_partial(s, i, s->tile->segments - 1, REDUCE);
}

/* Returns the partial of two adjacent parts of a slice. */
typedef partial partial_combiner(const xg_cpu_tile *tile, partial earlier, partial later);

/* Combines partials that are plain sums, and have no max. */
static partial combine_totals(const xg_cpu_tile *tile, partial a, partial b)
{
    (void)tile;
    return (partial){.sum = a.sum + b.sum};
}

/* Combines the partials of segment `earlier` into those of segment `later`. */
static void combine_into(const xg_cpu_tile *tile, tile_pass pass, partial_combiner *combine,
                         int64_t earlier, int64_t later)
{
    const subtile *s = &(subtile){.tile = tile, .inner = tile->inner};
    for (int64_t i = 0; i < tile->strips; i++)
        store_partial(s, i, later, pass,
                      combine(tile, load_partial(s, i, earlier, pass), load_partial(s, i, later, pass)));
}

/* Combines the partials [first, end) of `pass` by Brent and Kung's scan, whose tree is logarithmically
 * deep. The first loop leaves a Fenwick tree: counting from 1, partial n covers the n & -n segments that
 * end with its own. REDUCE_BACK stops there, so that it can grow a segment at a time. For REDUCE, the
 * second loop makes each partial cover all the segments up to its own. */
static void combine_segments(const xg_cpu_tile *tile, tile_pass pass, partial_combiner *combine,
                             int64_t first, int64_t end)
{
    for (int64_t later = first; later < end; later++)
        for (int64_t distance = 1; later & distance; distance *= 2)
            combine_into(tile, pass, combine, later - distance, later);
    if (pass == REDUCE_BACK)
        return;
    for (int64_t distance = INT64_C(1) << (63 - __builtin_clzll((uint64_t)end)); distance > 0;
         distance /= 2)
        for (int64_t later = 3 * distance - 1; later < end; later += 2 * distance)
            combine_into(tile, pass, combine, later - distance, later);
}

/* Returns the combined backward partial of the slice's last `count` segments. Requires count >= 1. */
INLINE partial partial_from_end(const subtile *s, int64_t strip, int64_t count, partial_combiner *combine)
{
    partial all = load_partial(s, strip, count - 1, REDUCE_BACK);
    while ((count &= count - 1) > 0)
        all = combine(s->tile, load_partial(s, strip, count - 1, REDUCE_BACK), all);
    return all;
}

#endif
