/* The reduction that p_norm, its gradient and total_norm share, as the functions of slices/reduce.h.
 *
 * The keys are |x| with the sign of p. So the maximum key gives the slice's scale, which is its greatest
 * magnitude, or its least if p is negative. Relative to that scale, the terms neither overflow nor all
 * vanish:
 *
 *     p = 0      whether x is not 0          p = 2        (x * inverse_binade)^2
 *     p = 1      |x|                         p infinite   whether |x| is the scale
 *                                            general p    (|x| / scale)^p
 *
 * It follows run.h and partial.h. The arguments of a `place` have the kind of norm in `function`, and p and
 * p - 1 in `constants`. */

typedef struct slice {
    uint32_t kind; /* XG_GPU_NORM_* */
    compute_t p, p_minus_1;
    compute_t scale;
    compute_t inverse_binade; /* the power of two that brings the scale into [1, 2) */
    bool has_fixed_scale;

    /* Only the gradient uses these. */
    compute_t out_grad, factor;
} slice;

/* Returns the power of two at or below `magnitude`, clamped so that it and its reciprocal are both
 * normal. */
INLINE compute_t binade_of(compute_t magnitude)
{
#if IS_DOUBLE
    return min_num(max_num(DBL_MIN, float64_value(float64_bits(magnitude) >> 52 << 52)), 0x1p1022);
#else
    return min_num(max_num(FLT_MIN, float32_value(float32_bits(magnitude) >> 23 << 23)), 0x1p126f);
#endif
}

/* Returns the exact reciprocal of a result of binade_of, by negating its exponent. */
INLINE compute_t reciprocal_of(compute_t binade)
{
#if IS_DOUBLE
    return float64_value(2 * float64_bits(1) - float64_bits(binade));
#else
    return float32_value(2 * float32_bits(1) - float32_bits(binade));
#endif
}

INLINE bool is_moderate(compute_t magnitude)
{
    return magnitude > 0x1p-100f && magnitude < 0x1p100f;
}

INLINE void set_max(slice *s, compute_t max)
{
    s->scale = fabs(max);
    s->inverse_binade = reciprocal_of(binade_of(s->scale));
}

/* Returns log2(magnitude / scale), even where that quotient is out of range. A magnitude that equals the
 * scale gives 0, even if it is infinite. */
INLINE compute_t log2_of_ratio(const slice *s, compute_t magnitude)
{
    compute_t ratio = quick_divide(magnitude * s->inverse_binade, s->scale * s->inverse_binade);
    if (magnitude == s->scale)
        return 0;
    return is_moderate(ratio) ? quick_log2(ratio) : quick_log2(magnitude) - quick_log2(s->scale);
}

/* Returns whether plain_log2_of_ratio is accurate enough for a ratio that is then raised to `exponent`. If
 * so, a ratio that underflows has a negligible power, and the ratio's rounding error grows little. */
INLINE bool is_plain(const slice *s, compute_t exponent)
{
    return s->kind == XG_GPU_NORM_P && exponent >= 1 && exponent <= 64 && is_moderate(s->scale);
}

INLINE compute_t plain_log2_of_ratio(const slice *s, compute_t magnitude)
{
    return quick_log2(quick_divide(magnitude, s->scale));
}

/* Moves the first `length` of `values` one place down, puts `last` at their end, and returns the one that
 * was first. This lets a rolled loop, as the rare kinds of norm use, work on registers. */
INLINE compute_t shift_values(compute_t *values, uint32_t length, compute_t last)
{
    compute_t first = values[0];
    FOR_EACH_ITEM(j, length)
        values[j] = j + 1 < length ? values[j + 1] : last;
    return first;
}

/* Returns (magnitude / scale)^p. The exponent is capped because, with a huge p, a rounding of the ratio
 * would make the power overflow. */
INLINE compute_t power_of_ratio(const slice *s, compute_t magnitude)
{
    compute_t exponent = s->p * log2_of_ratio(s, magnitude);
    return quick_exp2(exponent > 4 ? 4 : exponent);
}

INLINE slice slice_of(const place *at)
{
    slice s = {at->arguments->function, constant_value(at->arguments->constants[0]),
               constant_value(at->arguments->constants[1])};
    return s;
}

INLINE compute_t padding_of(const place *at, int slot)
{
    return slice_of(at).p < 0 ? INFINITY : 0;
}

INLINE compute_t weight(const place *at, compute_t from, compute_t to)
{
    slice s = slice_of(at);
    set_max(&s, to);
    if (s.kind == XG_GPU_NORM_2) {
        compute_t ratio = binade_of(from) * s.inverse_binade;
        return ratio * ratio;
    }
    return s.kind == XG_GPU_NORM_P ? power_of_ratio(&s, fabs(from)) : from == to ? 1 : 0;
}

INLINE compute_t run_max(const slice *s, const run *r, uint32_t length, compute_t max)
{
    if (!s->has_fixed_scale)
        FOR_EACH_ITEM(j, length)
            max = max_num(max, copysign(r->of[0][j], s->p));
    return max;
}

INLINE compute_t run_sum(const slice *s, run *r, uint32_t length)
{
    const compute_t *x = r->of[0];
    compute_t sum = EMPTY_SUM;
    if (s->kind == XG_GPU_NORM_2) {
        FOR_EACH_ITEM(j, length)
            sum = multiply_add(x[j] * s->inverse_binade, x[j] * s->inverse_binade, sum);
    } else if (is_plain(s, s->p)) {
        FOR_EACH_ITEM(j, length)
            sum += quick_exp2(s->p * plain_log2_of_ratio(s, fabs(x[j])));
    } else if (s->kind == XG_GPU_NORM_INFINITY) {
        /* The gradient needs the number of ties, while the norm only needs to learn of any NaN. */
        FOR_EACH_ITEM(j, length)
            sum += OUTPUTS > 0 ? (compute_t)(fabs(x[j]) == s->scale) : is_nan(x[j]) ? x[j] : 0;
    } else if (OUTPUTS == 0 && s->kind == XG_GPU_NORM_1) {
        FOR_EACH_ITEM(j, length)
            sum += fabs(x[j]);
    } else {
        run rest = *r;
        ROLLED
        for (uint32_t j = 0; j < length; j++) {
            compute_t magnitude = fabs(shift_values(rest.of[0], length, 0));
            sum += s->kind == XG_GPU_NORM_P ? power_of_ratio(s, magnitude) : magnitude != 0 ? 1 : 0;
        }
    }
    return sum;
}

/* Returns the first state for finding a norm, and sets *max to the key from which its maximum starts. */
INLINE slice begin_norm(const place *at, compute_t *max)
{
    slice s = slice_of(at);
    s.has_fixed_scale = s.kind <= XG_GPU_NORM_1;
    *max = s.p < 0 ? -INFINITY : 0;
    return s;
}

/* Returns the norm of a slice whose terms, relative to `scale`, add up to `sum`. */
INLINE compute_t norm_of(const slice *s, compute_t scale, compute_t sum)
{
    if (s->kind == XG_GPU_NORM_2)
        return sqrt(sum) * binade_of(scale);
    if (s->kind <= XG_GPU_NORM_1 || is_nan(sum))
        return sum;
    if (s->kind == XG_GPU_NORM_INFINITY || scale == 0 || isinf(scale))
        return scale;

    /* For a small p, sum^(1 / p) may be out of range even though the norm is not. Its cube root never
     * is. */
    compute_t third = quick_exp2(quick_divide(quick_log2(sum), 3 * s->p));
    return scale * third * third * third;
}
