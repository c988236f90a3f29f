/* p_norm and its gradient.
 *
 * A summary is a scale and the sum of (|x| / scale)^p. For p of 1, 2 or 3 the scale is 1 as long as that
 * sum is of a safe size. Otherwise it is the edge: the largest magnitude, or the smallest for negative p.
 * For infinite p the sum counts the ties, and for p = 0 the non-zeros. */
#include "backends/cpu/kernels/sequence.h"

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

/* (size / edge)^p, which is at most 1 even if rounding in the logarithms says otherwise. */
INLINE reals power_of_ratio(reals size, logarithm edge, reals p)
{
    return exponential(minimum(splat(0), log_of_ratio(size, edge) * p));
}

INLINE reals edge_of(sequence s, bool largest)
{
    const double neutral = largest ? 0 : INFINITY;
    reals edge = splat(neutral);
    for (int64_t i = 0; i < s.steps; i++) {
        prefetch(s, 0, i);
        edge = extreme(absolute(get(s, s.in[0], i, neutral)), edge, largest);
    }
    return slice_extreme(s, edge, largest);
}

INLINE reals find_edge(sequence s)
{
    return s.tile->p > 0 ? edge_of(s, true) : edge_of(s, false);
}

INLINE summary count_ties(sequence s, reals edge)
{
    running_sum ties = {0};
    for (int64_t i = 0; i < s.steps; i++) {
        prefetch(s, 0, i);
        add_term(&ties, only_if(absolute(get(s, s.in[0], i, NAN)) == edge, splat(1)), i);
    }
    return (summary){edge, total_of(s, ties)};
}

INLINE summary sum_scaled_powers(sequence s)
{
    reals edge = find_edge(s), p = splat(bounded(s.tile->p));
    if (!any(~is_degenerate(edge)))
        return (summary){edge, splat(1)};
    const double neutral = s.tile->p > 0 ? 0 : INFINITY;
    logarithm log_edge = logarithm_of(edge);
    running_sum sum = {0};
    for (int64_t i = 0; i < s.steps; i++)
        add_term(&sum, power_of_ratio(absolute(get(s, s.in[0], i, neutral)), log_edge, p), i);
    return (summary){edge, choose(is_degenerate(edge), splat(1), total_of(s, sum))};
}

/* Out of line, because five orders use it and three of them rarely. */
static summary scaled_summary(const xg_cpu_tile *tile, int64_t index)
{
    return tile->lengthwise ? sum_scaled_powers(sequence_of(tile, index, true))
                            : sum_scaled_powers(sequence_of(tile, index, false));
}

INLINE summary summarize_powers(sequence s, order o)
{
    if (o == ORDER_OTHER)
        return scaled_summary(s.tile, s.index);
    running_sum sum = {0};
    for (int64_t i = 0; i < s.steps; i++) {
        prefetch(s, 0, i);
        reals x = get(s, s.in[0], i, 0);
        add_term(&sum,
                 o == ORDER_0   ? only_if(x != 0, splat(1))
                 : o == ORDER_1 ? absolute(x)
                 : o == ORDER_2 ? x * x
                                : absolute(x) * x * x,
                 i);
    }
    summary plain = {splat(1), total_of(s, sum)};
    /* Within this range no term that underflowed can matter, and sums of such sums can't overflow. */
    condition safe = (plain.sum > (real)0x1p-60) & (plain.sum < (real)0x1p60);
    if (o == ORDER_0 || __builtin_expect(!any(~safe), true))
        return plain;
    summary scaled = scaled_summary(s.tile, s.index);
    return (summary){choose(safe, plain.reference, scaled.reference), choose(safe, plain.sum, scaled.sum)};
}

/* The sum of powers against another scale, or the ties against another edge. */
static reals rescale(summary part, reals scale, double p)
{
    if (!any(part.reference != scale))
        return part.sum;
    reals factor =
        isinf(p) ? splat(0) : power_of_ratio(part.reference, logarithm_of(scale), splat(bounded(p)));
    return part.sum * choose((part.reference == scale) | is_degenerate(scale),
                             only_if(part.reference == scale, splat(1)), factor);
}

static summary merge_powers(const xg_cpu_tile *tile, summary a, summary b)
{
    reals scale = extreme(a.reference, b.reference, tile->p > 0);
    return (summary){scale, rescale(a, scale, tile->p) + rescale(b, scale, tile->p)};
}

static void join_powers(const xg_cpu_tile *tile, tile_pass pass)
{
    join(tile, pass, merge_powers);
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

INLINE void p_norm_sequence(sequence s, tile_pass pass, order o)
{
    summary all = pass == FINISH        ? joined_summary(s)
                  : o == ORDER_INFINITE ? (summary){.reference = find_edge(s)}
                                        : summarize_powers(s, o);
    if (pass == SUMMARIZE)
        *own_summary(s) = all;
    else
        put_for_slice(s, s.tile->norms, norm_of(all, o, s.tile->p));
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
INLINE summary summary_for_gradient(sequence s, tile_pass pass, order o)
{
    const char *norms = s.tile->norms;
    if (o == ORDER_INFINITE)
        return pass == FINISH ? joined_summary(s)
                              : count_ties(s, norms ? get_for_slice(s, norms) : find_edge(s));
    if (norms || o <= ORDER_1)
        return (summary){norms ? get_for_slice(s, norms) : splat(1), splat(1)};
    return pass == FINISH ? joined_summary(s) : summarize_powers(s, o);
}

INLINE void p_norm_grad_sequence(sequence s, tile_pass pass, order o)
{
    summary all = summary_for_gradient(s, pass, o);
    if (pass == SUMMARIZE) {
        *own_summary(s) = all;
        return;
    }
    reals scale = all.reference, g = get_for_slice(s, s.tile->weights);
    condition has_norm = scale != 0;

    /* x / norm is x * lift * reciprocal, where lift is a power of two that keeps the reciprocal normal. */
    reals lift = choose(scale < (real)0x1p-60, splat(0x1p64),
                        choose(scale > (real)0x1p60, splat(0x1p-64), splat(1)));
    reals reciprocal = 1 / (scale * lift * small_root(all.sum, o));
    logarithm log_scale = logarithm_of(scale);
    reals log_root = log_of_root(all.sum, s.tile->p), exponent = splat(bounded(s.tile->p - 1));

    for (int64_t i = 0; i < s.steps; i++) {
        prefetch(s, 0, i);
        reals x = get(s, s.in[0], i, 0), size = absolute(x), ratio = size * lift * reciprocal;
        reals slope = o == ORDER_2          ? g * ratio
                      : o == ORDER_3        ? g * ratio * ratio
                      : o == ORDER_INFINITE ? only_if(size == scale, g / all.sum)
                      : o == ORDER_OTHER
                          ? times_exponential(g, (log_of_ratio(size, log_scale) - log_root) * exponent)
                          : g;
        put(s, i,
            o == ORDER_0 ? splat(0)
                         : nan_if(is_nan(x), only_if(has_norm & (x != 0), times_sign(slope, x))));
    }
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
