/* p_norm and its gradient.
 *
 * A summary is a scale and the sum of (|x| / scale)^p. For p of 1, 2 or 3 the scale is 1 as long as that
 * sum is of a safe size. Otherwise it is the edge: the largest magnitude, or the smallest for negative p.
 * For infinite p the sum counts the ties, and for p = 0 the non-zeros. */
#include "backends/cpu/kernels/slice/partials.h"
#include "backends/cpu/kernels/slice/results.h"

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

INLINE reals get_size(const band *b, step at, double padding)
{
    return absolute(take(b, 0, at, padding));
}

INLINE void widen_edge(reals *edge, condition *has_nan, reals size, bool largest)
{
    *edge = largest ? maximum(size, *edge) : minimum(size, *edge);
    *has_nan |= is_nan(size);
}

INLINE void find_edges_of(const band *b, bool largest, summary *all)
{
    const double neutral = largest ? 0 : INFINITY;
    reals edges[WIDEST_BAND][2];
    condition has_nan[WIDEST_BAND];
    FOR_EACH_SEQUENCE(b, i) {
        edges[i][0] = edges[i][1] = splat(neutral);
        has_nan[i] = (condition){0};
    }
    FOR_EACH_STEP(b, widen_edge(&edges[at.sequence][at.slot % 2], &has_nan[at.sequence],
                                get_size(b, at, neutral), largest));
    FOR_EACH_SEQUENCE(b, i) {
        reals edge = largest ? slice_maximum(b, maximum(edges[i][0], edges[i][1]))
                             : slice_minimum(b, minimum(edges[i][0], edges[i][1]));
        all[i] = (summary){nan_if(is_nan(slice_total(b, (reals)has_nan[i])), edge), splat(1)};
    }
}

/* The loops that several orders share are out of line, and find their band again. */
#define IN_BAND(tile, first, sequences, statement)                                                         \
    do {                                                                                                   \
        band own;                                                                                          \
        const band *b = &own;                                                                              \
        if ((tile)->lengthwise) {                                                                          \
            find_band(&own, tile, true, first, 1);                                                         \
            statement;                                                                                     \
        } else {                                                                                           \
            find_band(&own, tile, false, first, sequences);                                                \
            statement;                                                                                     \
        }                                                                                                  \
    } while (0)

/* Each with a sum of 1. */
static void find_edges(const xg_cpu_tile *tile, int64_t first, int64_t sequences, summary *all)
{
    if (tile->p > 0)
        IN_BAND(tile, first, sequences, find_edges_of(b, true, all));
    else
        IN_BAND(tile, first, sequences, find_edges_of(b, false, all));
}

/* log(norm / scale) */
INLINE reals log_of_root(reals sum, double p)
{
    return value_of(logarithm_of(sum)) / (real)bounded(p);
}

/* The spare band that has the logarithms of powers. */
enum { EXPONENTS };

INLINE void take_logarithms_of(const band *b, const summary *all, double power)
{
    const double neutral = b->tile->p > 0 ? 0 : INFINITY;
    logarithm log_scales[WIDEST_BAND];
    reals shifts[WIDEST_BAND], factor = splat(bounded(power));
    FOR_EACH_SEQUENCE(b, i) {
        log_scales[i] = logarithm_of(choose(all[i].reference == 0, splat(1), all[i].reference));
        shifts[i] = log_of_root(all[i].sum, b->tile->p);
    }
    FOR_EACH_STEP(
        b, *spare_at(b, EXPONENTS, at) =
               (log_of_ratio(get_size(b, at, neutral), log_scales[at.sequence]) - shifts[at.sequence]) *
               factor);
}

/* Of |x| over the norm that a summary stands for, to some power. */
static void take_logarithms(const xg_cpu_tile *tile, int64_t first, int64_t sequences, const summary *all,
                            double power)
{
    IN_BAND(tile, first, sequences, take_logarithms_of(b, all, power));
}

INLINE void add_powers_of(const band *b, summary *all)
{
    SUM_EACH_STEP(b, all[i].sum, power_from(*spare_at(b, EXPONENTS, at)));
    FOR_EACH_SEQUENCE(b, i)
        all[i].sum = choose(is_degenerate(all[i].reference), splat(1), all[i].sum);
}

/* Inlined, its sums would be on the stack beside those of the other loops. */
static __attribute__((noinline)) void add_powers(const xg_cpu_tile *tile, int64_t first, int64_t sequences,
                                                 summary *all)
{
    IN_BAND(tile, first, sequences, add_powers_of(b, all));
}

static void sum_scaled_powers(const xg_cpu_tile *tile, int64_t first, int64_t sequences, summary *all)
{
    find_edges(tile, first, sequences, all);
    condition needs_sum = {0};
    for (int64_t i = 0; i < sequences; i++)
        needs_sum |= ~is_degenerate(all[i].reference);
    if (any(needs_sum)) {
        take_logarithms(tile, first, sequences, all, tile->p);
        add_powers(tile, first, sequences, all);
    }
}

INLINE reals small_power(reals x, order o)
{
    return o == ORDER_0   ? only_if(x != 0, splat(1))
           : o == ORDER_1 ? absolute(x)
           : o == ORDER_2 ? x * x
                          : absolute(x) * x * x;
}

/* Within this range no term that underflowed can matter, and sums of such sums can't overflow. */
INLINE condition is_safe(reals sum)
{
    return (sum > (real)0x1p-60) & (sum < (real)0x1p60);
}

INLINE void sum_powers(const band *b, order o, summary *all)
{
    if (o == ORDER_OTHER) {
        sum_scaled_powers(b->tile, b->first, b->sequences, all);
        return;
    }
    SUM_EACH_STEP(b, all[i].sum, small_power(take(b, 0, at, 0), o));
    condition unsafe = {0};
    FOR_EACH_SEQUENCE(b, i) {
        all[i].reference = splat(1);
        unsafe |= ~is_safe(all[i].sum);
    }
    if (o == ORDER_0 || __builtin_expect(!any(unsafe), true))
        return;
    summary scaled[WIDEST_BAND];
    sum_scaled_powers(b->tile, b->first, b->sequences, scaled);
    FOR_EACH_SEQUENCE(b, i) {
        condition safe = is_safe(all[i].sum);
        all[i] =
            (summary){choose(safe, splat(1), scaled[i].reference), choose(safe, all[i].sum, scaled[i].sum)};
    }
}

/* A NaN counts too, so that it is not passed over. */
INLINE condition is_tie(reals size, reals edge)
{
    return ~((size < edge) | (size > edge));
}

INLINE void count_ties(const band *b, summary *all)
{
    SUM_EACH_STEP(b, all[i].sum,
                  only_if(is_tie(get_size(b, at, 0), all[at.sequence].reference),
                          at.whole ? splat(1) : only_if(b->fresh, splat(1))));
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

INLINE void p_norm_band(const band *b, tile_pass pass, order o)
{
    summary all[WIDEST_BAND];
    if (pass == FINISH)
        get_joined_summaries(b, all);
    else if (o == ORDER_INFINITE)
        find_edges(b->tile, b->first, b->sequences, all);
    else
        sum_powers(b, o, all);
    FOR_EACH_SEQUENCE(b, i) {
        if (pass == SUMMARIZE)
            put_own_summary(b, i, all[i]);
        else
            put_for_slice(b, b->tile->norms, slice_of(b, i), norm_of(all[i], o, b->tile->p));
    }
}

INLINE void p_norm_as(const xg_cpu_tile *tile, tile_pass pass, order o)
{
    FOR_EACH_BAND(tile, p_norm_band(b, pass, o));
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
INLINE void summarize_for_gradient(const band *b, tile_pass pass, order o, summary *all)
{
    const char *norms = b->tile->norms;
    FOR_EACH_SEQUENCE(b, i)
        all[i] = (summary){norms ? get_for_slice(b, norms, slice_of(b, i)) : splat(1), splat(1)};
    if (o != ORDER_INFINITE && (norms || o <= ORDER_1))
        return;
    if (pass == FINISH) {
        get_joined_summaries(b, all);
    } else if (o == ORDER_INFINITE) {
        if (!norms)
            find_edges(b->tile, b->first, b->sequences, all);
        count_ties(b, all);
    } else {
        sum_powers(b, o, all);
    }
}

/* What a slice's elements share. x / norm is x * lift * reciprocal, where lift is a power of two that
 * keeps the reciprocal normal. For orders 2 and 3, all the factors together usually fit in one slope. */
typedef struct gradient_factors {
    reals g, scale, lift, reciprocal, slope;
    condition has_slope;
} gradient_factors;

INLINE gradient_factors prepare_gradient(const band *b, int64_t sequence, summary all, order o)
{
    reals scale = all.reference,
          g = only_if(scale != 0, get_for_slice(b, b->tile->weights, slice_of(b, sequence)));
    gradient_factors f = {.g = o == ORDER_INFINITE ? g / all.sum : g, .scale = scale};
    f.lift = choose(scale < (real)0x1p-60, splat(0x1p64),
                    choose(scale > (real)0x1p60, splat(0x1p-64), splat(1)));
    f.lift = only_if(scale != 0, f.lift);
    f.reciprocal =
        only_if(scale != 0, 1 / (scale * f.lift * (b->tile->norms ? splat(1) : small_root(all.sum, o))));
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

INLINE reals gradient_at(const band *b, step at, gradient_factors f, order o)
{
    reals x = take(b, 0, at, 0), ratio = x * f.lift * f.reciprocal;
    if (o == ORDER_0)
        return splat(0);
    if (o == ORDER_2 || o == ORDER_3)
        return choose(f.has_slope, gradient_by_slope(x, f.slope, o),
                      only_if(x != 0, o == ORDER_2 ? f.g * ratio : f.g * ratio * cofactor(ratio)));
    if (o == ORDER_OTHER)
        return only_if(x != 0, times_sign(times_exponential(f.g, get_spare(b, EXPONENTS, at)), x));
    reals nan_or_zero = minimum(splat(0), absolute(x));
    return only_if(o == ORDER_1 ? x != 0 : is_tie(absolute(x), f.scale), times_sign(f.g, x) + nan_or_zero);
}

/* By the segment's own summary, of which a copy is kept where no join reaches. Most have none, and need not
 * be read again. */
INLINE bool has_ties(const band *b, const summary *all)
{
    condition ties = {0};
    FOR_EACH_SEQUENCE(b, i) {
        summary own = get_summary(b, i, b->tile->segment, SUMMARIZE_BACK);
        ties |= is_tie(own.reference, all[i].reference) & (own.sum != 0);
    }
    return any(ties);
}

INLINE void p_norm_grad_band(const band *b, tile_pass pass, order o)
{
    summary all[WIDEST_BAND];
    summarize_for_gradient(b, pass, o, all);
    if (pass == SUMMARIZE) {
        FOR_EACH_SEQUENCE(b, i) {
            put_own_summary(b, i, all[i]);
            put_summary(b, i, b->tile->segment, SUMMARIZE_BACK, all[i]);
        }
        return;
    }
    if (pass == FINISH && o == ORDER_INFINITE && !has_ties(b, all)) {
        PUT_EACH_STEP(b, splat(0), ((void)at, splat(0)));
        return;
    }
    if (o == ORDER_OTHER)
        take_logarithms(b->tile, b->first, b->sequences, all, b->tile->p - 1);
    gradient_factors f[WIDEST_BAND];
    condition lacks_slope = {0};
    FOR_EACH_SEQUENCE(b, i) {
        f[i] = prepare_gradient(b, i, all[i], o);
        lacks_slope |= ~f[i].has_slope;
    }
    if ((o == ORDER_2 || o == ORDER_3) && !any(lacks_slope))
        PUT_EACH_STEP(b, f[0].slope, gradient_by_slope(take(b, 0, at, 0), f[at.sequence].slope, o));
    else
        PUT_EACH_STEP(b, f[0].slope, gradient_at(b, at, f[at.sequence], o));
}

INLINE void p_norm_grad_as(const xg_cpu_tile *tile, tile_pass pass, order o)
{
    FOR_EACH_BAND(tile, p_norm_grad_band(b, pass, o));
}

static void p_norm_grad(const xg_cpu_tile *tile, tile_pass pass)
{
    order o = order_of(tile->p);
    WITH_ORDER(o, p_norm_grad_as, tile, pass);
}
