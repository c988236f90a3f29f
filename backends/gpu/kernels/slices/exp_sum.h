/* The reduction of a slice to its maximum and its sum of exp(x - max). The family adds finish_slice and
 * apply. With MASKS the terms are exp(scale * (x - max)), and constant 1 is scale * log2(e).
 *
 * A slice that is all -inf sums to 0, and one that holds +inf or NaN sums to NaN. */
enum { HAS_MAX = true };

#include "backends/gpu/kernels/slices/tile.h"

typedef struct slice {
    compute_t max;
    compute_t normalizer; /* set by finish_slice, for apply */

    /* Only masked_softmax uses this. */
    compute_t log2_scale;

    /* Only cross_entropy uses these. */
    compute_t offset;
    bool is_ignored;
} slice;

#include "backends/gpu/kernels/slices/reduce.h"

INLINE compute_t padding_of(const place *at, int slot)
{
    return -INFINITY;
}

INLINE compute_t weight(const place *at, compute_t from, compute_t to)
{
    return MASKS ? quick_exp2((from - to) * constant_of(at, 1)) : quick_exp(from - to);
}

/* Starting from a finite maximum gives -inf the term 0, even in a lane that holds nothing else. */
INLINE slice begin_slice(const place *at, uint32_t column, compute_t *max)
{
    slice s = {lowest_value(), 0, constant_of(at, 1)};
    *max = s.max;
    return s;
}

INLINE compute_t run_max(const slice *s, const run *r, uint32_t length, compute_t max)
{
    FOR_EACH_ITEM(j, length)
        max = max_num(max, r->of[0][j]);
    return max;
}

INLINE void set_max(slice *s, compute_t max)
{
    s->max = max;
}

INLINE compute_t term_of(const slice *s, compute_t x)
{
    return MASKS ? quick_exp2((x - s->max) * s->log2_scale) : quick_exp(x - s->max);
}

INLINE compute_t run_sum(const slice *s, run *r, uint32_t length)
{
    compute_t sum = EMPTY_SUM;
    FOR_EACH_ITEM(j, length)
        sum += r->of[0][j] = term_of(s, r->of[0][j]);
    return sum;
}
