/* The gradients of softmax and masked_softmax. The slots are (out, out_grad, x_grad, row), where the last
 * has only offsets.
 *
 *     x_grad = out * (out_grad - sum(out * out_grad))
 *
 * Under XG_GPU_MASKED that is times the scale, and an entry whose out is 0 adds nothing and gets 0. */
#include "backends/gpu/kernels/slices/listed.h"

#define DTYPE_OF(slot) ((slot) < INPUTS ? XG_VARIANT : DATA_DTYPE)
#define TRIMS true
enum { LISTED_CONSTANTS(softmax_grad), SAVES_TERMS = false };
enum { OUT, OUT_GRAD, X_GRAD, ROW };

#include "backends/gpu/kernels/slices/plain_sum.h"

INLINE compute_t run_sum(const slice *s, run *r, uint32_t length)
{
    const compute_t *out = r->of[OUT];
    compute_t *out_grad = r->of[OUT_GRAD], sum = EMPTY_SUM;
    if (s->is_masked) {
        KEEP_BRANCH();
        FOR_EACH_ITEM(j, length)
            out_grad[j] = out[j] == 0 ? 0 : out_grad[j];
    }
    FOR_EACH_ITEM(j, length)
        sum = multiply_add(out[j], out_grad[j], sum);
    return sum;
}

INLINE void apply(const slice *s, const run *r, uint32_t length, compute_t *results)
{
    const compute_t *out = r->of[OUT];
    FOR_EACH_ITEM(j, length)
        results[j] = out[j] * (r->of[OUT_GRAD][j] - s->sum);
    if (s->is_masked) {
        KEEP_BRANCH();
        FOR_EACH_ITEM(j, length)
            results[j] = out[j] == 0 ? 0 : results[j] * s->scale;
    }
}

INLINE void differentiate_visible(place *at)
{
    trim_future(at, ROW);
    reduce_slices(at);
}

SLICE_KERNEL(softmax_grad, differentiate_visible, XG_LAYOUT == XG_GPU_COLUMNS && WIDTH == 2 ? 256 : 512)
