/* How the segments of a long slice tell each other what they hold. */
#ifndef XG_CPU_KERNELS_SUMMARY_H
#define XG_CPU_KERNELS_SUMMARY_H

#include "backends/cpu/kernels/sequence.h"

/* A sum, relative to a reference whose meaning is the op's. */
typedef struct summary {
    reals reference, sum;
} summary;

/* The backward pass numbers its segments from the last, so that both kinds are joined alike. */
INLINE int64_t summary_index(const xg_cpu_tile *tile, int64_t index, int64_t segment, tile_pass pass)
{
    return (segment * tile->sequences + index) * SUMMARY_ELEMENTS + (pass == SUMMARIZE_BACK ? 2 : 0);
}

INLINE summary get_summary(const sequence *s, int64_t segment, tile_pass pass)
{
    int64_t at = summary_index(s->tile, s->index, segment, pass);
    return (summary){get_for_slice(s->lengthwise, s->tile->summaries, at),
                     get_for_slice(s->lengthwise, s->tile->summaries, at + 1)};
}

INLINE void put_summary(const sequence *s, int64_t segment, tile_pass pass, summary value)
{
    int64_t at = summary_index(s->tile, s->index, segment, pass);
    put_for_slice(s->lengthwise, s->tile->summaries, at, value.reference);
    put_for_slice(s->lengthwise, s->tile->summaries, at + 1, value.sum);
}

INLINE void put_own_summary(const sequence *s, summary value)
{
    put_summary(s, s->tile->segment, SUMMARIZE, value);
}

INLINE summary joined_summary(const sequence *s)
{
    return get_summary(s, s->tile->segments - 1, SUMMARIZE);
}

typedef summary summary_merger(const xg_cpu_tile *tile, summary earlier, summary later);

/* Brent and Kung's scan: twice as many merges as segments, in a tree that is logarithmically deep. */
static void join(const xg_cpu_tile *tile, tile_pass pass, summary_merger *merge)
{
    int levels = 64 - __builtin_clzll((uint64_t)tile->segments);
    for (int round = 0; round < 2 * levels; round++) {
        bool rising = round < levels;
        int64_t distance = INT64_C(1) << (rising ? round : 2 * levels - 1 - round);
        for (int64_t later = (rising ? 2 : 3) * distance - 1; later < tile->segments;
             later += 2 * distance) {
            for (int64_t index = 0; index < tile->sequences; index++) {
                const sequence *s =
                    &(sequence){.tile = tile, .lengthwise = tile->lengthwise, .index = index};
                summary both =
                    merge(tile, get_summary(s, later - distance, pass), get_summary(s, later, pass));
                put_summary(s, later, pass, both);
            }
        }
    }
}

#endif
