/* The reduction of a slice to its maximum and its sum of exp(x - max). The family adds finish_slice and
 * apply.
 *
 * A slice that is all -inf sums to 0, and one that holds +inf or NaN sums to NaN. */
enum { HAS_MAX = true };

#include "backends/gpu/kernels/slices/tile.h"

typedef struct slice {
    compute_t max;
    compute_t normalizer; /* set by finish_slice, for apply */
} slice;

#include "backends/gpu/kernels/slices/reduce.h"

INLINE compute_t padding_of(const place *at, int slot)
{
    return -INFINITY;
}

INLINE compute_t weight(const place *at, compute_t from, compute_t to)
{
    return quick_exp(from - to);
}

/* Starting from a finite maximum gives -inf the term 0, even in a lane that holds nothing else. */
INLINE slice begin_slice(const place *at, uint32_t column, compute_t *max)
{
    slice s = {lowest_value(), 0};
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

INLINE compute_t run_sum(const slice *s, run *r, uint32_t length)
{
    compute_t sum = EMPTY_SUM;
    FOR_EACH_ITEM(j, length)
        sum += r->of[0][j] = quick_exp(r->of[0][j] - s->max);
    return sum;
}
