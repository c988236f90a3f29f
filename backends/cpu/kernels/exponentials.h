/* Sums of exp(x), kept as a reference and the sum of exp(x - reference). */
#ifndef XG_CPU_KERNELS_EXPONENTIALS_H
#define XG_CPU_KERNELS_EXPONENTIALS_H

#include "backends/cpu/kernels/sequence.h"

/* A reference is never below this, so that -inf always gives a term of 0. */
#define LEAST_REFERENCE (-REAL_MAX)

/* The same sum against another reference. It is unchanged if they are equal, even if infinite. */
INLINE reals rebase(reals sum, reals from, reals to)
{
    return times_exponential(sum, only_if(from != to, from - to));
}

/* The reference is the largest element. With `keep`, the terms are left in the output. */
INLINE summary sum_exponentials(sequence s, bool keep)
{
    reals top = splat(LEAST_REFERENCE);
    for (int64_t i = 0; i < s.steps; i++)
        top = extreme(get(s, s.in[0], i, -INFINITY), top, true);
    top = slice_extreme(s, top, true);

    running_sum sum = {0};
    for (int64_t i = 0; i < s.steps; i++) {
        prefetch(s, 0, i);
        reals term = exponential(get(s, s.in[0], i, -INFINITY) - top);
        if (keep)
            put(s, i, term);
        add_term(&sum, term, i);
    }
    return (summary){top, choose(top == INFINITY, splat(1), total_of(s, sum))};
}

INLINE void summarize_sequence(sequence s, bool keep)
{
    *own_summary(s) = sum_exponentials(s, keep);
}

static void summarize_exponentials(const xg_cpu_tile *tile)
{
    FOR_EACH_SEQUENCE(tile, summarize_sequence, false);
}

static summary merge_exponentials(const xg_cpu_tile *tile, summary a, summary b)
{
    (void)tile;
    reals top = maximum(a.reference, b.reference);
    return (summary){top, rebase(a.sum, a.reference, top) + rebase(b.sum, b.reference, top)};
}

static void join_exponentials(const xg_cpu_tile *tile, tile_pass pass)
{
    join(tile, pass, merge_exponentials);
}

#endif
