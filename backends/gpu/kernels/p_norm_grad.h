/* p_norm's gradient. The slots are (x, x_grad, out?, out_grad).
 *
 * If out is given it serves as the scale, and only the ties of an infinite p are left to count. Otherwise
 * the norm is recomputed, and kept as a scale and a sum because it may overflow. */
#include "backends/gpu/kernels/slices/listed.h"

#define DTYPE_OF(slot) XG_VARIANT
enum { LISTED_CONSTANTS(p_norm_grad), HAS_MAX = true, SAVES_TERMS = false };
enum { OUT = INPUTS + OUTPUTS, OUT_GRAD };

#include "backends/gpu/kernels/slices/tile.h"
#include "backends/gpu/kernels/common/norm.h"
#include "backends/gpu/kernels/slices/reduce.h"

INLINE slice begin_slice(const place *at, uint32_t column, compute_t *max)
{
    slice s = slice_of(at);
    s.has_fixed_scale = at->operands[OUT].data != 0;
    s.out_grad = load_for_slice(at, OUT_GRAD, column);
    *max = s.has_fixed_scale ? load_for_slice(at, OUT, column) : s.p < 0 ? -INFINITY : 0;
    return s;
}

/* Sets s->factor, whose meaning depends on the kind of norm:
 *
 *     p = 2        It turns x * inverse_binade into x / norm.
 *     general p    It is log2(norm / scale).
 *     otherwise    It is the magnitude of the gradient, wherever that is not 0.
 */
INLINE void finish_slice(const place *at, uint32_t column, slice *s, partial total, compute_t own_weight)
{
    set_max(s, total.max);
    bool is_zero = s->kind == XG_GPU_NORM_0 || (s->kind != XG_GPU_NORM_1 && s->scale == 0);
    if (s->kind == XG_GPU_NORM_2) {
        compute_t scaled_norm = s->has_fixed_scale ? s->scale * s->inverse_binade : sqrt(total.sum);
        is_zero = scaled_norm == 0;
        s->factor = quick_divide((compute_t)1, scaled_norm);
    } else if (s->kind == XG_GPU_NORM_P) {
        s->factor = s->has_fixed_scale ? 0 : quick_log2(total.sum) / s->p;
    } else {
        s->factor = s->kind == XG_GPU_NORM_1 ? s->out_grad : s->out_grad / total.sum;
    }
    if (is_zero) {
        s->kind = XG_GPU_NORM_1;
        s->factor = 0;
    }
}

/* Returns out_grad * (|x| / norm)^(p - 1), where `log2_ratio` is log2(|x| / scale). It multiplies twice by
 * the power's square root, since the power itself may overflow. */
INLINE compute_t slope_at(const slice *s, compute_t log2_ratio)
{
    compute_t root = quick_exp2(s->p_minus_1 / 2 * (log2_ratio - s->factor));
    return s->out_grad * root * root;
}

INLINE void apply(const slice *s, const run *r, uint32_t length, compute_t *results)
{
    const compute_t *x = r->of[0];
    if (s->kind == XG_GPU_NORM_2) {
        FOR_EACH_ITEM(j, length)
            results[j] = x[j] == 0 ? 0 : x[j] * s->inverse_binade * s->factor * s->out_grad;
        return;
    }
    if (s->kind != XG_GPU_NORM_P) {
        FOR_EACH_ITEM(j, length)
            results[j] = s->kind == XG_GPU_NORM_1 || fabs(x[j]) == s->scale ? s->factor : 0;
    } else if (is_plain(s, s->p_minus_1)) {
        FOR_EACH_ITEM(j, length)
            results[j] = slope_at(s, plain_log2_of_ratio(s, fabs(x[j])));
    } else {
        FOR_EACH_ITEM(j, length)
            results[j] = fabs(x[j]);
        ROLLED
        for (uint32_t j = 0; j < length; j++)
            shift_values(results, length, slope_at(s, log2_of_ratio(s, results[0])));
    }

    /* The result takes the sign of x. An x that is 0 or NaN is its own gradient, unless p is 0. */
    FOR_EACH_ITEM(j, length)
        results[j] = fabs(x[j]) > 0 ? results[j] * copysign((compute_t)1, x[j])
                     : s->p == 0    ? 0
                                    : fabs(x[j]);
}

SLICE_KERNEL(p_norm_grad, reduce_slices, XG_LAYOUT == XG_GPU_COLUMNS || IS_DOUBLE ? 512 : 1024)
