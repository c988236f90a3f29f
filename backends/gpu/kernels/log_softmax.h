/* log_softmax. The slots are (x, out). Where exp_sum.h gives a slice the sum 0 or NaN, every result is NaN.
 */
#include "backends/gpu/kernels/slices/listed.h"

#define DTYPE_OF(slot) ((slot) < INPUTS ? DATA_DTYPE : XG_VARIANT)
enum { LISTED_CONSTANTS(log_softmax), SAVES_TERMS = false };

#include "backends/gpu/kernels/slices/exp_sum.h"

INLINE void finish_slice(const place *at, uint32_t column, slice *s, partial total, compute_t own_weight)
{
    s->max = total.max;
    s->normalizer = quick_log(total.sum);
}

INLINE void apply(const slice *s, const run *r, uint32_t length, compute_t *results)
{
    FOR_EACH_ITEM(j, length)
        results[j] = (r->of[0][j] - s->max) - s->normalizer;
}

SLICE_KERNEL(log_softmax, reduce_slices, XG_LAYOUT == XG_GPU_COLUMNS || IS_DOUBLE ? 512 : 1024)
