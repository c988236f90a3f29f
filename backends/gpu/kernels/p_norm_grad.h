/* p_norm's gradient, of (x, x_grad, out?, out_grad). One variant for each float dtype.
 *
 * A given out is the edge, and leaves only ties to count. A norm that is recomputed stays an edge and a
 * sum, since it may overflow. */
#define DTYPE_OF(slot) XG_VARIANT
enum { INPUTS = 1, OUTPUTS = 1, SCANS = false, KEPT_INPUTS = 1, HAS_KEYS = true, SAVES_TERMS = false };
enum { OUT = INPUTS + OUTPUTS, OUT_GRAD };

#include "backends/gpu/kernels/slices/norm.h"

INLINE slice begin_slice(const place *at, uint32_t column, number *reference)
{
    slice s = slice_of(at);
    s.has_fixed_edge = at->operands[OUT].data != 0;
    s.out_grad = load_for_slice(at, OUT_GRAD, column);
    *reference = s.has_fixed_edge ? load_for_slice(at, OUT, column) : s.p < 0 ? -INFINITY : 0;
    return s;
}

/* Sets the factor to what turns x * scale into x / norm, or to log2(norm / edge), or to the gradient's
 * size. */
INLINE void finish_slice(const place *at, uint32_t column, slice *s, partial total, number own_weight)
{
    set_reference(s, total.max);
    bool is_zero = s->kind == XG_GPU_NORM_0 || (s->kind != XG_GPU_NORM_1 && s->edge == 0);
    if (s->kind == XG_GPU_NORM_2) {
        number scaled_norm = s->has_fixed_edge ? s->edge * s->scale : sqrt(total.sum);
        is_zero = scaled_norm == 0;
        s->factor = quick_divide((number)1, scaled_norm);
    } else if (s->kind == XG_GPU_NORM_P) {
        s->factor = s->has_fixed_edge ? 0 : quick_log2(total.sum) / s->p;
    } else {
        s->factor = s->kind == XG_GPU_NORM_1 ? s->out_grad : s->out_grad / total.sum;
    }
    if (is_zero) {
        s->kind = XG_GPU_NORM_1;
        s->factor = 0;
    }
}

/* In two steps, since the power alone may overflow. */
INLINE number slope_at(const slice *s, number log2_of_size_over_edge)
{
    number root = quick_exp2(s->p_minus_1 / 2 * (log2_of_size_over_edge - s->factor));
    return s->out_grad * root * root;
}

INLINE void apply(const slice *s, const run *r, uint32_t length, number *results)
{
    const number *x = r->of[0];
    if (s->kind == XG_GPU_NORM_2) {
        FOR_EACH_ITEM(j, length)
            results[j] = x[j] == 0 ? 0 : x[j] * s->scale * s->factor * s->out_grad;
        return;
    }
    if (s->kind != XG_GPU_NORM_P) {
        FOR_EACH_ITEM(j, length)
            results[j] = s->kind == XG_GPU_NORM_1 || fabs(x[j]) == s->edge ? s->factor : 0;
    } else if (is_plain(s, s->p_minus_1)) {
        FOR_EACH_ITEM(j, length)
            results[j] = slope_at(s, plain_log2_of_ratio(s, fabs(x[j])));
    } else {
        FOR_EACH_ITEM(j, length)
            results[j] = fabs(x[j]);
        ROLLED
        for (uint32_t j = 0; j < length; j++)
            take_first(results, length, slope_at(s, log2_of_ratio(s, results[0])));
    }

    /* What is left is 0 or NaN. */
    FOR_EACH_ITEM(j, length)
        results[j] = fabs(x[j]) > 0 ? results[j] * copysign((number)1, x[j]) : s->p == 0 ? 0 : fabs(x[j]);
}

SLICE_KERNEL(p_norm_grad, reduce_slices, XG_LAYOUT == XG_GPU_COLUMNS || IS_DOUBLE ? 512 : 1024)
