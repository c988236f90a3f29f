/* p_norm and its gradient.
 *
 * A summary is a scale and the sum of (|x| / scale)^p. For p of 1, 2 or 3 the scale is 1 as long as that
 * sum is of a safe size. Otherwise it is the edge: the largest magnitude, or the smallest for negative p.
 * For infinite p the sum counts the ties, and for p = 0 the non-zeros. */
#include "backends/cpu/kernels/results.h"
#include "backends/cpu/kernels/summary.h"

typedef enum { ORDER_0, ORDER_1, ORDER_2, ORDER_3, ORDER_INFINITE, ORDER_OTHER } order;

static order order_of(double p)
{
    return p == 0 || p == 1 || p == 2 || p == 3 ? (order)(int)p : isinf(p) ? ORDER_INFINITE : ORDER_OTHER;
}

/* Beyond these bounds p makes no more difference, and it or its reciprocal might not be a real. */
static double bounded(double p)
{
    const double most = BY_TYPE(1e30, 1e300), size = fabs(p);
    return copysign(size > most ? most : size < 1 / most ? 1 / most : size, p);
}

/* Such an edge is the norm, whatever else the slice holds. */
INLINE condition is_degenerate(reals edge)
{
    return ~((edge > 0) & (edge <= REAL_MAX));
}

/* For the logarithm of a power of size / edge. That is at most 1, even if rounding says otherwise. */
INLINE reals power_from(reals exponent)
{
    return exponential(minimum(splat(0), exponent));
}

INLINE reals get_size(const sequence *s, step at, double padding)
{
    return absolute(take(s, 0, at, padding));
}

INLINE void widen_edge(reals *edge, condition *has_nan, reals size, bool largest)
{
    *edge = largest ? maximum(size, *edge) : minimum(size, *edge);
    *has_nan |= is_nan(size);
}

INLINE reals edge_of(const sequence *s, bool largest)
{
    const double neutral = largest ? 0 : INFINITY;
    reals edges[2] = {splat(neutral), splat(neutral)};
    condition has_nan = {0};
    FOR_EACH_STEP(s, widen_edge(&edges[at.slot % 2], &has_nan, get_size(s, at, neutral), largest));
    reals edge = largest ? slice_maximum(s, maximum(edges[0], edges[1]))
                         : slice_minimum(s, minimum(edges[0], edges[1]));
    return nan_if(is_nan(slice_total(s, (reals)has_nan)), edge);
}

/* The loops that several orders share are out of line, and take the tile and the sequence's index. */
static reals find_edge(const xg_cpu_tile *tile, int64_t index)
{
    sequence own;
    const sequence *s = find_sequence(&own, tile, index, tile->lengthwise);
    return tile->p > 0 ? edge_of(s, true) : edge_of(s, false);
}

/* Leaves (log(|x| / scale) - shift) * factor in the spare sequence. */
static void take_logarithms(const xg_cpu_tile *tile, int64_t index, reals scale, reals shift, reals factor)
{
    sequence own;
    const sequence *s = find_sequence(&own, tile, index, tile->lengthwise);
    const double neutral = tile->p > 0 ? 0 : INFINITY;
    logarithm log_scale = logarithm_of(scale);
    reals *exponents = spare(s, 0);
    FOR_EACH_STEP(s, exponents[at.index] =
                         (log_of_ratio(get_size(s, at, neutral), log_scale) - shift) * factor);
}

static summary sum_scaled_powers(const xg_cpu_tile *tile, int64_t index)
{
    sequence own;
    const sequence *s = find_sequence(&own, tile, index, tile->lengthwise);
    reals edge = find_edge(tile, index), *exponents = spare(s, 0);
    if (!any(~is_degenerate(edge)))
        return (summary){edge, splat(1)};
    take_logarithms(tile, index, edge, splat(0), splat(bounded(tile->p)));
    running_sum sum = {0};
    FOR_EACH_STEP(s, add_term(&sum, at, power_from(exponents[at.index])));
    return (summary){edge, choose(is_degenerate(edge), splat(1), total_of(s, sum))};
}

INLINE reals small_power(reals x, order o)
{
    return o == ORDER_0   ? only_if(x != 0, splat(1))
           : o == ORDER_1 ? absolute(x)
           : o == ORDER_2 ? x * x
                          : absolute(x) * x * x;
}

INLINE summary sum_powers(const sequence *s, order o)
{
    if (o == ORDER_OTHER)
        return sum_scaled_powers(s->tile, s->index);
    running_sum sum = {0};
    FOR_EACH_STEP(s, add_term(&sum, at, small_power(take(s, 0, at, 0), o)));
    summary plain = {splat(1), total_of(s, sum)};
    /* Within this range no term that underflowed can matter, and sums of such sums can't overflow. */
    condition safe = (plain.sum > (real)0x1p-60) & (plain.sum < (real)0x1p60);
    if (o == ORDER_0 || __builtin_expect(!any(~safe), true))
        return plain;
    summary scaled = sum_scaled_powers(s->tile, s->index);
    return (summary){choose(safe, plain.reference, scaled.reference), choose(safe, plain.sum, scaled.sum)};
}

/* A NaN counts too, so that it is not passed over. */
INLINE condition is_tie(reals size, reals edge)
{
    return ~((size < edge) | (size > edge));
}

INLINE summary count_ties(const sequence *s, reals edge)
{
    running_sum ties = {0};
    FOR_EACH_STEP(s, add_term(&ties, at,
                              only_if(is_tie(get_size(s, at, 0), edge),
                                      at.whole ? splat(1) : only_if(s->fresh, splat(1)))));
    return (summary){edge, total_of(s, ties)};
}

/* The sum of powers against another scale, or the ties against another edge. */
static reals rescale(summary part, reals scale, double p)
{
    if (!any(part.reference != scale))
        return part.sum;
    reals factor = isinf(p)
                       ? splat(0)
                       : power_from(log_of_ratio(part.reference, logarithm_of(scale)) * (real)bounded(p));
    return part.sum * choose((part.reference == scale) | is_degenerate(scale),
                             only_if(part.reference == scale, splat(1)), factor);
}

static summary merge_powers(const xg_cpu_tile *tile, summary a, summary b)
{
    reals scale = extreme(a.reference, b.reference, tile->p > 0);
    return (summary){scale, rescale(a, scale, tile->p) + rescale(b, scale, tile->p)};
}

static void join_powers(const xg_cpu_tile *tile, tile_pass pass, int64_t first, int64_t end)
{
    join(tile, pass, merge_powers, first, end);
}

/* log(norm / scale) */
INLINE reals log_of_root(reals sum, double p)
{
    return value_of(logarithm_of(sum)) / (real)bounded(p);
}

/* norm / scale, for an order up to 3. */
INLINE reals small_root(reals sum, order o)
{
    if (o != ORDER_3)
        return o == ORDER_2 ? square_root(sum) : sum;
    reals root = exponential(log_of_root(sum, 3));
    return root - (root - sum / (root * root)) / 3;
}

INLINE reals norm_of(summary all, order o, double p)
{
    if (o == ORDER_INFINITE)
        return all.reference;
    if (o != ORDER_OTHER)
        return all.reference * small_root(all.sum, o);
    /* In two steps, which together span the whole range of a real. */
    reals half = log_of_root(all.sum, p) * (real)0.5;
    return choose(is_degenerate(all.reference), all.reference,
                  times_exponential(times_exponential(all.reference, half), half));
}

INLINE void p_norm_sequence(const sequence *s, tile_pass pass, order o)
{
    summary all = pass == FINISH        ? joined_summary(s)
                  : o == ORDER_INFINITE ? (summary){.reference = find_edge(s->tile, s->index)}
                                        : sum_powers(s, o);
    if (pass == SUMMARIZE)
        put_own_summary(s, all);
    else
        put_for_slice(s->lengthwise, s->tile->norms, s->index, norm_of(all, o, s->tile->p));
}

INLINE void p_norm_as(const xg_cpu_tile *tile, tile_pass pass, order o)
{
    FOR_EACH_SEQUENCE(tile, p_norm_sequence, pass, o);
}

#define WITH_ORDER(o, function, ...)                                                                       \
    ((o) == ORDER_2          ? function(__VA_ARGS__, ORDER_2)                                              \
     : (o) == ORDER_1        ? function(__VA_ARGS__, ORDER_1)                                              \
     : (o) == ORDER_3        ? function(__VA_ARGS__, ORDER_3)                                              \
     : (o) == ORDER_0        ? function(__VA_ARGS__, ORDER_0)                                              \
     : (o) == ORDER_INFINITE ? function(__VA_ARGS__, ORDER_INFINITE)                                       \
                             : function(__VA_ARGS__, ORDER_OTHER))

static void p_norm(const xg_cpu_tile *tile, tile_pass pass)
{
    order o = order_of(tile->p);
    WITH_ORDER(o, p_norm_as, tile, pass);
}

/* A given norm is a scale with a sum of 1. Orders 0 and 1 need no norm, so any will do. */
INLINE summary summary_for_gradient(const sequence *s, tile_pass pass, order o)
{
    const char *norms = s->tile->norms;
    reals given = norms ? get_for_slice(s->lengthwise, norms, s->index) : splat(1);
    if (o != ORDER_INFINITE && (norms || o <= ORDER_1))
        return (summary){given, splat(1)};
    if (pass == FINISH)
        return joined_summary(s);
    return o == ORDER_INFINITE ? count_ties(s, norms ? given : find_edge(s->tile, s->index))
                               : sum_powers(s, o);
}

/* What a slice's elements share. x / norm is x * lift * reciprocal, where lift is a power of two that
 * keeps the reciprocal normal. For orders 2 and 3, all the factors together usually fit in one slope. */
typedef struct gradient_factors {
    reals g, scale, lift, reciprocal, slope;
    condition has_slope;
} gradient_factors;

INLINE gradient_factors prepare_gradient(const sequence *s, summary all, order o)
{
    reals scale = all.reference,
          g = only_if(scale != 0, get_for_slice(s->lengthwise, s->tile->weights, s->index));
    gradient_factors f = {.g = o == ORDER_INFINITE ? g / all.sum : g, .scale = scale};
    if (o == ORDER_OTHER)
        take_logarithms(s->tile, s->index, choose(scale == 0, splat(1), scale),
                        log_of_root(all.sum, s->tile->p), splat(bounded(s->tile->p - 1)));
    f.lift = choose(scale < (real)0x1p-60, splat(0x1p64),
                    choose(scale > (real)0x1p60, splat(0x1p-64), splat(1)));
    f.lift = only_if(scale != 0, f.lift);
    f.reciprocal =
        only_if(scale != 0, 1 / (scale * f.lift * (s->tile->norms ? splat(1) : small_root(all.sum, o))));
    f.slope = o == ORDER_3 ? f.g * f.reciprocal * f.reciprocal : f.g * f.reciprocal;
    f.has_slope =
        ((f.lift == 1) & (absolute(f.slope) >= REAL_MIN) & (absolute(f.slope) <= REAL_MAX)) | (f.g == 0);
    return f;
}

/* |x|, but a NaN stays as it is, so that its product with x has only one to pass on. */
INLINE reals cofactor(reals x)
{
    return maximum(-x, x);
}

/* Adding zero makes a zero positive. */
INLINE reals gradient_by_slope(reals x, reals slope, order o)
{
    return multiply_add(o == ORDER_3 ? x * slope : slope, o == ORDER_3 ? cofactor(x) : x, splat(0));
}

INLINE reals gradient_at(const sequence *s, step at, gradient_factors f, const reals *exponents, order o)
{
    reals x = take(s, 0, at, 0), ratio = x * f.lift * f.reciprocal;
    if (o == ORDER_0)
        return splat(0);
    if (o == ORDER_2 || o == ORDER_3)
        return choose(f.has_slope, gradient_by_slope(x, f.slope, o),
                      only_if(x != 0, o == ORDER_2 ? f.g * ratio : f.g * ratio * cofactor(ratio)));
    if (o == ORDER_OTHER)
        return only_if(x != 0, times_sign(times_exponential(f.g, get_spare(exponents, at)), x));
    reals nan_or_zero = minimum(splat(0), absolute(x));
    return only_if(o == ORDER_1 ? x != 0 : is_tie(absolute(x), f.scale), times_sign(f.g, x) + nan_or_zero);
}

/* By the segment's own summary, of which a copy is kept where no join reaches. Most have none, and need not
 * be read again. */
INLINE bool has_ties(const sequence *s, reals edge)
{
    summary own = get_summary(s, s->tile->segment, SUMMARIZE_BACK);
    return any(is_tie(own.reference, edge) & (own.sum != 0));
}

INLINE void p_norm_grad_sequence(const sequence *s, tile_pass pass, order o)
{
    summary all = summary_for_gradient(s, pass, o);
    if (pass == SUMMARIZE) {
        put_own_summary(s, all);
        put_summary(s, s->tile->segment, SUMMARIZE_BACK, all);
        return;
    }
    if (pass == FINISH && o == ORDER_INFINITE && !has_ties(s, all.reference)) {
        PUT_EACH_STEP(s, splat(0), ((void)at, splat(0)));
        return;
    }
    gradient_factors f = prepare_gradient(s, all, o);
    const reals *exponents = spare(s, 0);
    if ((o == ORDER_2 || o == ORDER_3) && !any(~f.has_slope))
        PUT_EACH_STEP(s, f.slope, gradient_by_slope(take(s, 0, at, 0), f.slope, o));
    else
        PUT_EACH_STEP(s, f.slope, gradient_at(s, at, f, exponents, o));
}

INLINE void p_norm_grad_as(const xg_cpu_tile *tile, tile_pass pass, order o)
{
    FOR_EACH_SEQUENCE(tile, p_norm_grad_sequence, pass, o);
}

static void p_norm_grad(const xg_cpu_tile *tile, tile_pass pass)
{
    order o = order_of(tile->p);
    WITH_ORDER(o, p_norm_grad_as, tile, pass);
}
