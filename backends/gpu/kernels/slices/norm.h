/* The reduction that p_norm and its gradient share.
 *
 * The keys are |x| with the sign of p, so the reference is a slice's edge: its greatest magnitude, or for
 * negative p its least. The terms never leave the range:
 *
 *     p = 0      whether x is not 0          p = 2        (x * scale)^2
 *     p = 1      |x|                         p infinite   whether |x| is the edge
 *                                            any other    (|x| / edge)^p */
#include "backends/gpu/kernels/slices/tile.h"

typedef struct slice {
    uint32_t kind; /* XG_GPU_NORM_* */
    number p, p_minus_1;
    number edge;
    number scale; /* a power of two that brings the edge near 1 */
    bool has_fixed_edge;

    /* For the gradient. */
    number out_grad, factor;
} slice;

#include "backends/gpu/kernels/slices/reduce.h"

INLINE number constant_of(const place *at, int i)
{
    return widen(pack_of(at->arguments->constants[i], 0), NUMBER_DTYPE);
}

/* The power of two at or below a magnitude, kept to where its reciprocal is normal too. */
INLINE number binade_of(number size)
{
#if IS_DOUBLE
    return smaller(larger(DBL_MIN, float64_value(float64_bits(size) >> 52 << 52)), 0x1p1022);
#else
    return smaller(larger(FLT_MIN, float32_value(float32_bits(size) >> 23 << 23)), 0x1p126f);
#endif
}

/* The exact reciprocal of such a power, which is its exponent negated. */
INLINE number reciprocal_of(number binade)
{
#if IS_DOUBLE
    return float64_value(2 * float64_bits(1) - float64_bits(binade));
#else
    return float32_value(2 * float32_bits(1) - float32_bits(binade));
#endif
}

INLINE bool is_moderate(number size)
{
    return size > 0x1p-100f && size < 0x1p100f;
}

INLINE void set_reference(slice *s, number reference)
{
    s->edge = fabs(reference);
    s->scale = reciprocal_of(binade_of(s->edge));
}

/* log2(size / edge), even where the quotient is out of range. Equal sizes give 0, even infinite ones. */
INLINE number log2_of_ratio(const slice *s, number size)
{
    number ratio = quick_divide(size * s->scale, s->edge * s->scale);
    if (size == s->edge)
        return 0;
    return is_moderate(ratio) ? quick_log2(ratio) : quick_log2(size) - quick_log2(s->edge);
}

/* Whether size / edge can be raised to this power without such care: a ratio that is out of range then
 * gives a negligible result, and a rounding of it does not grow much. */
INLINE bool is_plain(const slice *s, number exponent)
{
    return s->kind == XG_GPU_NORM_P && exponent >= 1 && exponent <= 64 && is_moderate(s->edge);
}

INLINE number plain_log2_of_ratio(const slice *s, number size)
{
    return quick_log2(quick_divide(size, s->edge));
}

/* Moves the first `length` values one place down, and returns the one that was first. This lets a rolled
 * loop, for the rare kinds of norm, go through registers. */
INLINE number take_first(number *values, uint32_t length, number last)
{
    number first = values[0];
    FOR_EACH_ITEM(j, length)
        values[j] = j + 1 < length ? values[j + 1] : last;
    return first;
}

/* With a huge p, a rounding of the ratio would take the power out of range. */
INLINE number power_of_ratio(const slice *s, number size)
{
    number exponent = s->p * log2_of_ratio(s, size);
    return quick_exp2(exponent > 4 ? 4 : exponent);
}

INLINE slice slice_of(const place *at)
{
    slice s = {at->arguments->function, constant_of(at, 0), constant_of(at, 1)};
    return s;
}

INLINE number padding_of(const place *at, int slot)
{
    return constant_of(at, 0) < 0 ? INFINITY : 0;
}

INLINE number weight(const place *at, number from, number to)
{
    slice s = slice_of(at);
    set_reference(&s, to);
    if (s.kind == XG_GPU_NORM_2) {
        number ratio = binade_of(from) * s.scale;
        return ratio * ratio;
    }
    return s.kind == XG_GPU_NORM_P ? power_of_ratio(&s, fabs(from)) : from == to ? 1 : 0;
}

INLINE number run_max(const slice *s, const run *r, uint32_t length, number max)
{
    if (!s->has_fixed_edge)
        FOR_EACH_ITEM(j, length)
            max = larger(max, copysign(r->of[0][j], s->p));
    return max;
}

INLINE number run_sum(const slice *s, run *r, uint32_t length)
{
    const number *x = r->of[0];
    number sum = EMPTY_SUM;
    if (s->kind == XG_GPU_NORM_2) {
        FOR_EACH_ITEM(j, length)
            sum = multiply_add(x[j] * s->scale, x[j] * s->scale, sum);
    } else if (is_plain(s, s->p)) {
        FOR_EACH_ITEM(j, length)
            sum += quick_exp2(s->p * plain_log2_of_ratio(s, fabs(x[j])));
    } else if (s->kind == XG_GPU_NORM_INFINITY) {
        /* The gradient needs the number of ties, and the norm only to know of a NaN. */
        FOR_EACH_ITEM(j, length)
            sum += OUTPUTS > 0 ? (number)(fabs(x[j]) == s->edge) : is_nan(x[j]) ? x[j] : 0;
    } else if (OUTPUTS == 0 && s->kind == XG_GPU_NORM_1) {
        FOR_EACH_ITEM(j, length)
            sum += fabs(x[j]);
    } else {
        run rest = *r;
        ROLLED
        for (uint32_t j = 0; j < length; j++) {
            number size = fabs(take_first(rest.of[0], length, 0));
            sum += s->kind == XG_GPU_NORM_P ? power_of_ratio(s, size) : size != 0 ? 1 : 0;
        }
    }
    return sum;
}
