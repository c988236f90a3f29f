/* Sums of exp(x), kept as a reference and the sum of exp(x - reference). */
#ifndef XG_CPU_KERNELS_SLICE_EXPONENTIALS_H
#define XG_CPU_KERNELS_SLICE_EXPONENTIALS_H

#include "backends/cpu/kernels/slice/partials.h"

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

/* The spare band that has exp(x - reference). */
enum { TERMS };

INLINE reals term_at(const band *b, step at, reals top, bool keep)
{
    reals term = exponential(take(b, 0, at, -INFINITY) - top);
    if (keep)
        *spare_at(b, TERMS, at) = term;
    return term;
}

INLINE void raise_top(reals *top, reals x)
{
    *top = maximum(x, *top);
}

/* The reference is the largest element. The sum is NaN if the slice holds +inf. With `keep`, the terms are
 * left in their spare band. */
INLINE void sum_exponentials(const band *b, bool keep, summary *own)
{
    reals tops[WIDEST_BAND][2];
    FOR_EACH_SEQUENCE(b, i)
        tops[i][0] = tops[i][1] = splat(LEAST_REFERENCE);
    FOR_EACH_STEP(b, raise_top(&tops[at.sequence][at.slot % 2], get(b, 0, at, -INFINITY)));
    FOR_EACH_SEQUENCE(b, i)
        own[i].reference = slice_maximum(b, maximum(tops[i][0], tops[i][1]));
    SUM_EACH_STEP(b, own[i].sum, term_at(b, at, own[at.sequence].reference, keep));
}

/* Beside +inf, all that matters is whether there is a NaN. */
INLINE summary allow_for_infinity(const band *b, int64_t sequence, summary own)
{
    if (any(own.reference == INFINITY)) {
        reals sum = splat(1);
        for (int64_t index = 0; index < b->steps; index++)
            sum = nan_if(is_nan(get(b, 0, lone_step(b, index, sequence), 0)), sum);
        own.sum = choose(own.reference == INFINITY, slice_total(b, sum), own.sum);
    }
    return own;
}

INLINE void summarize_band(const band *b)
{
    summary own[WIDEST_BAND];
    sum_exponentials(b, false, own);
    FOR_EACH_SEQUENCE(b, i)
        put_own_summary(b, i, allow_for_infinity(b, i, own[i]));
}

static void summarize_exponentials(const xg_cpu_tile *tile)
{
    FOR_EACH_BAND(tile, summarize_band(b));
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
