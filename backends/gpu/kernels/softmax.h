/* softmax, of (x, out). One variant for each float dtype.
 *
 * A slice that is all -inf sums to 0, and one that holds +inf or NaN sums to NaN. Either way every result
 * is NaN. */
#define DTYPE_OF(slot) XG_VARIANT
enum { INPUTS = 1, OUTPUTS = 1, SCANS = false, KEPT_INPUTS = 1, HAS_KEYS = true, SAVES_TERMS = true };

#include "backends/gpu/kernels/slices/tile.h"

typedef struct slice {
    number reference, scale;
} slice;

#include "backends/gpu/kernels/slices/reduce.h"

INLINE number padding_of(const place *at, int slot)
{
    return -INFINITY;
}

INLINE number weight(const place *at, number from, number to)
{
    return quick_exp(from - to);
}

/* A finite reference gives -inf the term 0 even in a lane that holds nothing else. */
INLINE slice begin_slice(const place *at, uint32_t column, number *reference)
{
    slice s = {lowest_number(), 0};
    *reference = s.reference;
    return s;
}

INLINE number run_max(const slice *s, const run *r, uint32_t length, number max)
{
    FOR_EACH_ITEM(j, length)
        max = larger(max, r->of[0][j]);
    return max;
}

INLINE void set_reference(slice *s, number reference)
{
    s->reference = reference;
}

INLINE number run_sum(const slice *s, run *r, uint32_t length)
{
    number sum = EMPTY_SUM;
    FOR_EACH_ITEM(j, length)
        sum += r->of[0][j] = quick_exp(r->of[0][j] - s->reference);
    return sum;
}

INLINE void finish_slice(const place *at, uint32_t column, slice *s, partial total, number own_weight)
{
    s->scale = quick_divide(own_weight, total.sum);
}

INLINE void apply(const slice *s, const run *r, uint32_t length, number *results)
{
    FOR_EACH_ITEM(j, length)
        results[j] = r->of[0][j] * s->scale;
}

SLICE_KERNEL(softmax, reduce_slices, XG_LAYOUT == XG_GPU_COLUMNS || IS_DOUBLE ? 512 : 1024)
