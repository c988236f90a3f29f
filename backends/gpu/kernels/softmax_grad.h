/* softmax's gradient, of (out, out_grad, x_grad). One variant for each float dtype. */
#define DTYPE_OF(slot) XG_VARIANT
enum { INPUTS = 2, OUTPUTS = 1, SCANS = false, KEPT_INPUTS = 2, HAS_KEYS = false, SAVES_TERMS = false };
enum { OUT, OUT_GRAD };

#include "backends/gpu/kernels/slices/tile.h"

/* The sum of out * out_grad. */
typedef number slice;

#include "backends/gpu/kernels/slices/reduce.h"

INLINE number padding_of(const place *at, int slot)
{
    return 0;
}

INLINE number weight(const place *at, number from, number to)
{
    return 1;
}

INLINE slice begin_slice(const place *at, uint32_t column, number *reference)
{
    return *reference = 0;
}

INLINE number run_max(const slice *s, const run *r, uint32_t length, number max)
{
    return max;
}

INLINE void set_reference(slice *s, number reference)
{
}

INLINE number run_sum(const slice *s, run *r, uint32_t length)
{
    number sum = EMPTY_SUM;
    FOR_EACH_ITEM(j, length)
        sum = multiply_add(r->of[OUT][j], r->of[OUT_GRAD][j], sum);
    return sum;
}

INLINE void finish_slice(const place *at, uint32_t column, slice *s, partial total, number own_weight)
{
    *s = total.sum;
}

INLINE void apply(const slice *s, const run *r, uint32_t length, number *results)
{
    FOR_EACH_ITEM(j, length)
        results[j] = r->of[OUT][j] * (r->of[OUT_GRAD][j] - *s);
}

SLICE_KERNEL(softmax_grad, reduce_slices, XG_LAYOUT == XG_GPU_COLUMNS && WIDTH == 2 ? 256 : 512)
