/* Sums of exp(x). To avoid overflow, each is kept as a partial: a max, and the sum of exp(x - max). */
#ifndef XG_CPU_KERNELS_SLICE_EXPONENTIALS_H
#define XG_CPU_KERNELS_SLICE_EXPONENTIALS_H

#include "backends/cpu/kernels/slice/partials.h"

/* A max is never below this, so that an x of -inf always gives a term of 0 and not NaN. */
#define MIN_OF_MAX (-COMPUTE_MAX)

/* Returns the square root of exp(from - to), or 1 if the two are equal, even if infinite. Multiplying by it
 * twice lets a product underflow gradually, which `exponential` itself does not. */
INLINE compute_vec root_of_rebase(compute_vec from, compute_vec to)
{
    return exponential(only_if(from != to, from - to) * (compute_t)0.5);
}

/* Returns `sum`, which is relative to the max `from`, made relative to the max `to`. */
INLINE compute_vec rebase(compute_vec sum, compute_vec from, compute_vec to)
{
    compute_vec root = root_of_rebase(from, to);
    return sum * root * root;
}

/* This scratch vector holds exp(x - max). */
enum { TERMS };

/* Returns exp(x - max) at step `at` of the first input. With `keep`, it also leaves that in TERMS. */
INLINE compute_vec term_at(const subtile *s, step at, compute_vec max, bool keep)
{
    compute_vec term = exponential(load_and_prefetch(s, 0, at, -INFINITY) - max);
    if (keep)
        *scratch_at(s, TERMS, at) = term;
    return term;
}

INLINE void raise_max(compute_vec *max, compute_vec x)
{
    *max = maximum(x, *max);
}

/* Sets own[i] to the partial of strip i. Its sum is NaN if the slice holds +inf. With `keep`, the terms are
 * left in TERMS. */
INLINE void sum_exponentials(const subtile *s, bool keep, partial *own)
{
    /* Alternate steps have a running maximum each, which halves the chain of dependent operations. */
    compute_vec maxima[MAX_STRIPS][2];
    FOR_EACH_STRIP(s, i)
        maxima[i][0] = maxima[i][1] = splat(MIN_OF_MAX);
    FOR_EACH_STEP(s, raise_max(&maxima[at.strip][at.slot % 2], load(s, 0, at, -INFINITY)));
    FOR_EACH_STRIP(s, i)
        own[i].max = slice_maximum(s, maximum(maxima[i][0], maxima[i][1]));
    SUM_EACH_STEP(s, own[i].sum, term_at(s, at, own[at.strip].max, keep));
}

/* Returns `own`, the partial of `strip`, with a usable sum where the max is +inf. That sum is NaN if the
 * slice holds a NaN, and is otherwise positive, which is all that matters beside +inf. */
INLINE partial allow_for_infinity(const subtile *s, int64_t strip, partial own)
{
    if (any(own.max == INFINITY)) {
        compute_vec sum = splat(1);
        for (int64_t index = 0; index < s->steps; index++)
            sum = nan_if(is_nan(load(s, 0, lone_step(s, index, strip), 0)), sum);
        own.sum = choose(own.max == INFINITY, slice_total(s, sum), own.sum);
    }
    return own;
}

INLINE void reduce_exponentials_subtile(const subtile *s)
{
    partial own[MAX_STRIPS];
    sum_exponentials(s, false, own);
    FOR_EACH_STRIP(s, i)
        store_own_partial(s, i, allow_for_infinity(s, i, own[i]));
}

/* This is the REDUCE pass of every op that sums exp(x) over its first input. */
static void reduce_exponentials(const xg_cpu_tile *tile)
{
    FOR_EACH_SUBTILE(tile, reduce_exponentials_subtile(s));
}

static partial combine_exponentials(const xg_cpu_tile *tile, partial a, partial b)
{
    (void)tile;
    if (!any(a.max != b.max))
        return (partial){a.max, a.sum + b.sum};
    compute_vec max = maximum(a.max, b.max);
    return (partial){max, rebase(a.sum, a.max, max) + rebase(b.sum, b.max, max)};
}

#endif
