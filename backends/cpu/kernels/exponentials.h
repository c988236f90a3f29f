/* Sums of exp(x), kept as a reference and the sum of exp(x - reference). */
#ifndef XG_CPU_KERNELS_EXPONENTIALS_H
#define XG_CPU_KERNELS_EXPONENTIALS_H

#include "backends/cpu/kernels/summary.h"

/* A reference is never below this, so that -inf always gives a term of 0. */
#define LEAST_REFERENCE (-REAL_MAX)

/* The square root of the factor that takes a sum from one reference to another, which lets the product
 * underflow gradually. It is 1 if they are equal, even if infinite. */
INLINE reals root_of_rebase(reals from, reals to)
{
    return exponential(only_if(from != to, from - to) * (real)0.5);
}

INLINE reals rebase(reals sum, reals from, reals to)
{
    reals root = root_of_rebase(from, to);
    return sum * root * root;
}

INLINE reals term_at(const sequence *s, step at, reals top, bool keep)
{
    reals term = exponential(take(s, 0, at, -INFINITY) - top);
    if (keep)
        spare(s, 0)[at.index] = term;
    return term;
}

/* The reference is the largest element. The sum is NaN if the slice holds +inf. With `keep`, the terms are
 * left in the first spare sequence. */
INLINE summary sum_exponentials(const sequence *s, bool keep)
{
    reals tops[2] = {splat(LEAST_REFERENCE), splat(LEAST_REFERENCE)};
    FOR_EACH_STEP(s, tops[at.slot % 2] = maximum(get(s, 0, at, -INFINITY), tops[at.slot % 2]));
    reals top = slice_maximum(s, maximum(tops[0], tops[1]));
    running_sum sum = {0};
    FOR_EACH_STEP(s, add_term(&sum, at, term_at(s, at, top, keep)));
    return (summary){top, total_of(s, sum)};
}

INLINE void summarize_sequence(const sequence *s, bool keep)
{
    summary own = sum_exponentials(s, keep);
    /* Beside +inf, all that matters is whether there is a NaN. */
    if (any(own.reference == INFINITY)) {
        reals sum = splat(1);
        for (int64_t i = 0; i < s->steps; i++)
            sum = nan_if(is_nan(get(s, 0, lone_step(s, i), 0)), sum);
        own.sum = choose(own.reference == INFINITY, slice_total(s, sum), own.sum);
    }
    put_own_summary(s, own);
}

static void summarize_exponentials(const xg_cpu_tile *tile)
{
    FOR_EACH_SEQUENCE(tile, summarize_sequence, false);
}

static summary merge_exponentials(const xg_cpu_tile *tile, summary a, summary b)
{
    (void)tile;
    if (!any(a.reference != b.reference))
        return (summary){a.reference, a.sum + b.sum};
    reals top = maximum(a.reference, b.reference);
    return (summary){top, rebase(a.sum, a.reference, top) + rebase(b.sum, b.reference, top)};
}

static void join_exponentials(const xg_cpu_tile *tile, tile_pass pass, int64_t first, int64_t end)
{
    join(tile, pass, merge_exponentials, first, end);
}

#endif
