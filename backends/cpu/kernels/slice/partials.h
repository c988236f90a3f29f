/* How the segments of a long slice tell each other what they hold. */
#ifndef XG_CPU_KERNELS_SLICE_PARTIALS_H
#define XG_CPU_KERNELS_SLICE_PARTIALS_H

#include "backends/cpu/kernels/slice/running_sum.h"

/* A sum, relative to a reference whose meaning is the op's. */
typedef struct summary {
    reals reference, sum;
} summary;

/* The backward pass numbers its segments from the last, so that both kinds are joined alike. */
INLINE int64_t summary_index(const band *b, int64_t sequence, int64_t segment, tile_pass pass, int part)
{
    int64_t first = (segment * b->tile->sequences + b->first + sequence) * SUMMARY_ELEMENTS;
    return (first + (pass == SUMMARIZE_BACK ? 2 : 0) + part) * (b->lengthwise ? 1 : LANES);
}

INLINE summary get_summary(const band *b, int64_t sequence, int64_t segment, tile_pass pass)
{
    return (summary){get_for_slice(b, b->tile->summaries, summary_index(b, sequence, segment, pass, 0)),
                     get_for_slice(b, b->tile->summaries, summary_index(b, sequence, segment, pass, 1))};
}

INLINE void put_summary(const band *b, int64_t sequence, int64_t segment, tile_pass pass, summary value)
{
    put_for_slice(b, b->tile->summaries, summary_index(b, sequence, segment, pass, 0), value.reference);
    put_for_slice(b, b->tile->summaries, summary_index(b, sequence, segment, pass, 1), value.sum);
}

INLINE void put_own_summary(const band *b, int64_t sequence, summary value)
{
    put_summary(b, sequence, b->tile->segment, SUMMARIZE, value);
}

INLINE void get_joined_summaries(const band *b, summary *all)
{
    FOR_EACH_SEQUENCE(b, i)
        all[i] = get_summary(b, i, b->tile->segments - 1, SUMMARIZE);
}

typedef summary summary_merger(const xg_cpu_tile *tile, summary earlier, summary later);

static void merge_into(const xg_cpu_tile *tile, tile_pass pass, summary_merger *merge, int64_t earlier,
                       int64_t later)
{
    const band *b = &(band){.tile = tile, .lengthwise = tile->lengthwise};
    for (int64_t i = 0; i < tile->sequences; i++)
        put_summary(b, i, later, pass,
                    merge(tile, get_summary(b, i, earlier, pass), get_summary(b, i, later, pass)));
}

/* Brent and Kung's scan, whose tree is logarithmically deep. Its rising half leaves a Fenwick tree: the nth
 * summary covers as many segments as n's lowest bit says. That is all for SUMMARIZE_BACK, which may have to
 * grow by one segment at a time. */
static void join(const xg_cpu_tile *tile, tile_pass pass, summary_merger *merge, int64_t first, int64_t end)
{
    for (int64_t later = first; later < end; later++)
        for (int64_t distance = 1; later & distance; distance *= 2)
            merge_into(tile, pass, merge, later - distance, later);
    if (pass == SUMMARIZE_BACK)
        return;
    for (int64_t distance = INT64_C(1) << (63 - __builtin_clzll((uint64_t)end)); distance > 0;
         distance /= 2)
        for (int64_t later = 3 * distance - 1; later < end; later += 2 * distance)
            merge_into(tile, pass, merge, later - distance, later);
}

/* Of the last so many segments, which are at least one. */
INLINE summary summary_from_end(const band *b, int64_t sequence, int64_t count, summary_merger *merge)
{
    summary all = get_summary(b, sequence, count - 1, SUMMARIZE_BACK);
    while ((count &= count - 1) > 0)
        all = merge(b->tile, get_summary(b, sequence, count - 1, SUMMARIZE_BACK), all);
    return all;
}

#endif
