/* log_softmax's gradient, x_grad = out_grad - exp(out) * sum(out_grad). The slots are (out, out_grad,
 * x_grad). */
#include "backends/gpu/kernels/slices/listed.h"

#define DTYPE_OF(slot) ((slot) < INPUTS ? XG_VARIANT : DATA_DTYPE)
enum { LISTED_CONSTANTS(log_softmax_grad), SAVES_TERMS = false };
enum { OUT, OUT_GRAD };

#include "backends/gpu/kernels/slices/plain_sum.h"

INLINE compute_t run_sum(const slice *s, run *r, uint32_t length)
{
    compute_t sum = EMPTY_SUM;
    FOR_EACH_ITEM(j, length)
        sum += r->of[OUT_GRAD][j];
    return sum;
}

INLINE void apply(const slice *s, const run *r, uint32_t length, compute_t *results)
{
    FOR_EACH_ITEM(j, length)
        results[j] = multiply_add(-quick_exp(r->of[OUT][j]), s->sum, r->of[OUT_GRAD][j]);
}

SLICE_KERNEL(log_softmax_grad, reduce_slices, XG_LAYOUT == XG_GPU_COLUMNS && WIDTH == 2 ? 256 : 512)
