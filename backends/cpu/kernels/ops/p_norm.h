/* p_norm and its gradient.
 *
 * A partial here is a scale, in its `max` field, and the sum of (|x| / scale)^p. The scale is the largest
 * magnitude, or the smallest if p is negative. For p of 1, 2 or 3 the scale is instead 1, as long as the
 * sum is of a safe size. For p = 0 the sum counts the non-zeros. For infinite p it counts the ties: the
 * elements whose magnitude is the scale. */
#include "backends/cpu/kernels/slice/results.h"
#include "backends/cpu/kernels/slice/slice_op.h"

/* Each of these classes of p gets its own copy of the kernels. */
typedef enum { ORDER_0, ORDER_1, ORDER_2, ORDER_3, ORDER_INFINITE, ORDER_OTHER } order;

static order order_of(double p)
{
    return p == 0 || p == 1 || p == 2 || p == 3 ? (order)(int)p : isinf(p) ? ORDER_INFINITE : ORDER_OTHER;
}

/* Returns `p` with its magnitude clamped, so that both it and its reciprocal fit in compute_t. Beyond the
 * bounds, p makes no more difference to a result. */
static double bounded(double p)
{
    const double limit = BY_TYPE(1e30, 1e300), magnitude = fabs(p);
    return copysign(magnitude > limit ? limit : magnitude < 1 / limit ? 1 / limit : magnitude, p);
}

INLINE compute_vec scale_of(partial part)
{
    return part.max;
}

/* Returns where `scale` is 0, infinite or NaN. Such a scale is the norm, whatever else the slice holds. */
INLINE condition is_degenerate(compute_vec scale)
{
    return ~((scale > 0) & (scale <= COMPUTE_MAX));
}

/* Returns (|x| / scale)^p, given its logarithm as `exponent`. The result is at most 1, even if rounding
 * made `exponent` positive. */
INLINE compute_vec power_from(compute_vec exponent)
{
    return exponential(minimum(splat(0), exponent));
}

INLINE compute_vec load_magnitude(const subtile *s, step at, double padding)
{
    return absolute(load_and_prefetch(s, 0, at, padding));
}

INLINE void update_scale(compute_vec *scale, condition *has_nan, compute_vec magnitude, bool largest)
{
    *scale = largest ? maximum(magnitude, *scale) : minimum(magnitude, *scale);
    *has_nan |= is_nan(magnitude);
}

INLINE void find_scales_of(const subtile *s, bool largest, partial *all)
{
    const double neutral = largest ? 0 : INFINITY;
    compute_vec scales[MAX_STRIPS][2];
    condition has_nan[MAX_STRIPS];
    FOR_EACH_STRIP(s, i) {
        scales[i][0] = scales[i][1] = splat(neutral);
        has_nan[i] = (condition){0};
    }
    FOR_EACH_STEP(s, update_scale(&scales[at.strip][at.slot % 2], &has_nan[at.strip],
                                  load_magnitude(s, at, neutral), largest));
    FOR_EACH_STRIP(s, i) {
        compute_vec scale = largest ? slice_maximum(s, maximum(scales[i][0], scales[i][1]))
                                    : slice_minimum(s, minimum(scales[i][0], scales[i][1]));
        all[i] = (partial){nan_if(is_nan(slice_total(s, (compute_vec)has_nan[i])), scale), splat(1)};
    }
}

/* Runs `statement` with `s` as the subtile of `strips` strips from `first` on. The loops that several
 * orders share are not inlined, and use this to rebuild their subtile. */
#define IN_SUBTILE(tile, first, strips, statement)                                                         \
    do {                                                                                                   \
        subtile own;                                                                                       \
        const subtile *s = &own;                                                                           \
        if ((tile)->inner) {                                                                               \
            find_subtile(&own, tile, true, first, 1);                                                      \
            statement;                                                                                     \
        } else {                                                                                           \
            find_subtile(&own, tile, false, first, strips);                                                \
            statement;                                                                                     \
        }                                                                                                  \
    } while (0)

/* Sets all[i] to the scale of strip i, with a sum of 1. The scale is NaN if the slice holds a NaN. */
static void find_scales(const xg_cpu_tile *tile, int64_t first, int64_t strips, partial *all)
{
    if (tile->call->p > 0)
        IN_SUBTILE(tile, first, strips, find_scales_of(s, true, all));
    else
        IN_SUBTILE(tile, first, strips, find_scales_of(s, false, all));
}

/* Returns log(norm / scale) for a partial's `sum`. */
INLINE compute_vec log_of_root(compute_vec sum, double p)
{
    return value_of(logarithm_of(sum)) / (compute_t)bounded(p);
}

/* This scratch vector holds the logarithm of a power of each element. */
enum { EXPONENTS };

INLINE void take_logarithms_of(const subtile *s, const partial *all, double power)
{
    const double neutral = s->tile->call->p > 0 ? 0 : INFINITY;
    logarithm log_scales[MAX_STRIPS];
    compute_vec shifts[MAX_STRIPS], factor = splat(bounded(power));
    FOR_EACH_STRIP(s, i) {
        log_scales[i] = logarithm_of(choose(scale_of(all[i]) == 0, splat(1), scale_of(all[i])));
        shifts[i] = log_of_root(all[i].sum, s->tile->call->p);
    }
    FOR_EACH_STEP(
        s, *scratch_at(s, EXPONENTS, at) =
               (log_of_ratio(load_magnitude(s, at, neutral), log_scales[at.strip]) - shifts[at.strip]) *
               factor);
}

/* Sets EXPONENTS to power * log(|x| / norm), where each strip's norm is that of its partial in `all`. */
static void take_logarithms(const xg_cpu_tile *tile, int64_t first, int64_t strips, const partial *all,
                            double power)
{
    IN_SUBTILE(tile, first, strips, take_logarithms_of(s, all, power));
}

INLINE void add_powers_of(const subtile *s, partial *all)
{
    SUM_EACH_STEP(s, all[i].sum, power_from(*scratch_at(s, EXPONENTS, at)));
    FOR_EACH_STRIP(s, i)
        all[i].sum = choose(is_degenerate(scale_of(all[i])), splat(1), all[i].sum);
}

/* Sets the sums in `all` from EXPONENTS. If this were inlined, its running sums would take stack space
 * beside those of the other loops. */
static __attribute__((noinline)) void add_powers(const xg_cpu_tile *tile, int64_t first, int64_t strips,
                                                 partial *all)
{
    IN_SUBTILE(tile, first, strips, add_powers_of(s, all));
}

/* Returns |x|^p, for an order up to 3. */
INLINE compute_vec small_power(compute_vec x, order o)
{
    return o == ORDER_0   ? only_if(x != 0, splat(1))
           : o == ORDER_1 ? absolute(x)
           : o == ORDER_2 ? x * x
                          : absolute(x) * x * x;
}

/* Returns where an unscaled `sum` can be trusted. In this range, no term that underflowed can matter, and
 * the sum of all segments can't overflow. */
INLINE condition is_safe(compute_vec sum)
{
    return (sum > (compute_t)0x1p-60) & (sum < (compute_t)0x1p60);
}

/* Sets all[i] to the partial of strip i, in the way that is safe for every finite p and magnitude. Lanes
 * that have a safe sum in `unscaled`, which may be NULL, are left unspecified. So slices of zeros cost
 * their neighbours no logarithms. */
static void sum_scaled_powers(const xg_cpu_tile *tile, int64_t first, int64_t strips,
                              const partial *unscaled, partial *all)
{
    find_scales(tile, first, strips, all);
    condition needs_sum = {0};
    for (int64_t i = 0; i < strips; i++)
        needs_sum |= ~is_degenerate(scale_of(all[i])) & ~is_safe(unscaled ? unscaled[i].sum : splat(0));
    if (any(needs_sum)) {
        take_logarithms(tile, first, strips, all, tile->call->p);
        add_powers(tile, first, strips, all);
    }
}

/* Sets all[i] to the partial of strip i, for finite p. Small orders try a scale of 1 first. */
INLINE void sum_powers(const subtile *s, order o, partial *all)
{
    if (o == ORDER_OTHER) {
        sum_scaled_powers(s->tile, s->first, s->strips, NULL, all);
        return;
    }
    SUM_EACH_STEP(s, all[i].sum, small_power(load_and_prefetch(s, 0, at, 0), o));
    condition unsafe = {0};
    FOR_EACH_STRIP(s, i) {
        all[i].max = splat(1);
        unsafe |= ~is_safe(all[i].sum);
    }
    if (o == ORDER_0 || __builtin_expect(!any(unsafe), true))
        return;
    /* An inner subtile is one slice, and its partial stays in registers if its address isn't taken. */
    partial scaled[MAX_STRIPS];
    sum_scaled_powers(s->tile, s->first, s->strips, s->inner ? NULL : all, scaled);
    FOR_EACH_STRIP(s, i) {
        condition safe = is_safe(all[i].sum);
        all[i] =
            (partial){choose(safe, splat(1), scale_of(scaled[i])), choose(safe, all[i].sum, scaled[i].sum)};
    }
}

/* Returns where `magnitude` equals `scale`. A NaN counts as a tie, so that it reaches the gradient. */
INLINE condition is_tie(compute_vec magnitude, compute_vec scale)
{
    return ~((magnitude < scale) | (magnitude > scale));
}

INLINE void count_ties(const subtile *s, partial *all)
{
    SUM_EACH_STEP(s, all[i].sum,
                  only_if(is_tie(load_magnitude(s, at, 0), scale_of(all[at.strip])),
                          at.whole ? splat(1) : only_if(s->fresh, splat(1))));
}

/* Returns the sum of `part` made relative to `scale`. For infinite p, ties with any other scale count for
 * nothing. */
static compute_vec rescale(partial part, compute_vec scale, double p)
{
    if (!any(scale_of(part) != scale))
        return part.sum;
    compute_vec factor =
        isinf(p) ? splat(0)
                 : power_from(log_of_ratio(scale_of(part), logarithm_of(scale)) * (compute_t)bounded(p));
    return part.sum * choose((scale_of(part) == scale) | is_degenerate(scale),
                             only_if(scale_of(part) == scale, splat(1)), factor);
}

static partial combine_powers(const xg_cpu_tile *tile, partial a, partial b)
{
    compute_vec scale = extreme(scale_of(a), scale_of(b), tile->call->p > 0);
    return (partial){scale, rescale(a, scale, tile->call->p) + rescale(b, scale, tile->call->p)};
}

/* Returns norm / scale for a partial's `sum` and an order up to 3. A cube root is refined by one step of
 * Newton's method. */
INLINE compute_vec small_root(compute_vec sum, order o)
{
    if (o != ORDER_3)
        return o == ORDER_2 ? square_root(sum) : sum;
    compute_vec root = exponential(log_of_root(sum, 3));
    return root - (root - sum / (root * root)) / 3;
}

INLINE compute_vec norm_of(partial all, order o, double p)
{
    if (o == ORDER_INFINITE)
        return scale_of(all);
    if (o != ORDER_OTHER)
        return scale_of(all) * small_root(all.sum, o);
    /* The root is applied in two halves, which together span the whole range of compute_t. */
    compute_vec half = log_of_root(all.sum, p) * (compute_t)0.5;
    return choose(is_degenerate(scale_of(all)), scale_of(all),
                  times_exponential(times_exponential(scale_of(all), half), half));
}

INLINE void p_norm_subtile(const subtile *s, tile_pass pass, order o)
{
    partial all[MAX_STRIPS];
    if (pass == APPLY)
        load_combined_partials(s, all);
    else if (o == ORDER_INFINITE)
        find_scales(s->tile, s->first, s->strips, all);
    else
        sum_powers(s, o, all);
    FOR_EACH_STRIP(s, i) {
        if (pass == REDUCE)
            store_own_partial(s, i, all[i]);
        else
            store_for_slice(s, s->tile->slice_out, slice_of(s, i), norm_of(all[i], o, s->tile->call->p));
    }
}

INLINE void p_norm_as(const xg_cpu_tile *tile, tile_pass pass, order o)
{
    FOR_EACH_SUBTILE(tile, p_norm_subtile(s, pass, o));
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
    order o = order_of(tile->call->p);
    WITH_ORDER(o, p_norm_as, tile, pass);
}

/* APPLY only takes the root of the combined partial, so it skips x. */
SLICE_OP(p_norm, (ELEMENT_IN, SLICE_OUT), combine_powers, reduce_once, 1, .skips[APPLY] = 1 << 0);

/* These index the gradient's slice_in: p_norm's `out`, which is optional, and its `out_grad`. */
enum { GIVEN_NORM, NORM_GRAD };

/* Sets all[i] to the partial that the gradient of strip i needs. A given norm is a scale with a sum of 1.
 * Orders 0 and 1 need no norm, so any will do. */
INLINE void reduce_for_gradient(const subtile *s, tile_pass pass, order o, partial *all)
{
    const char *norms = s->tile->slice_in[GIVEN_NORM];
    FOR_EACH_STRIP(s, i)
        all[i] = (partial){norms ? load_for_slice(s, norms, slice_of(s, i)) : splat(1), splat(1)};
    if (o != ORDER_INFINITE && (norms || o <= ORDER_1))
        return;
    if (pass == APPLY) {
        load_combined_partials(s, all);
    } else if (o == ORDER_INFINITE) {
        if (!norms)
            find_scales(s->tile, s->first, s->strips, all);
        count_ties(s, all);
    } else {
        sum_powers(s, o, all);
    }
}

/* All the elements of a slice share these factors. `g` is out_grad, divided among the ties for infinite p.
 * x / norm is x * lift * reciprocal, where `lift` is a power of two that keeps the reciprocal normal. For
 * orders 2 and 3, all the factors usually fit in one normal number, `slope`. */
typedef struct gradient_factors {
    compute_vec g, scale, lift, reciprocal, slope;
    condition has_slope;
} gradient_factors;

INLINE gradient_factors prepare_gradient(const subtile *s, int64_t strip, partial all, order o)
{
    compute_vec scale = scale_of(all),
                g = only_if(scale != 0,
                            load_for_slice(s, s->tile->slice_in[NORM_GRAD], slice_of(s, strip)));
    gradient_factors f = {.g = o == ORDER_INFINITE ? g / all.sum : g, .scale = scale};
    f.lift = choose(scale < (compute_t)0x1p-60, splat(0x1p64),
                    choose(scale > (compute_t)0x1p60, splat(0x1p-64), splat(1)));
    f.lift = only_if(scale != 0, f.lift);
    f.reciprocal =
        only_if(scale != 0,
                1 / (scale * f.lift * (s->tile->slice_in[GIVEN_NORM] ? splat(1) : small_root(all.sum, o))));
    f.slope = o == ORDER_3 ? f.g * f.reciprocal * f.reciprocal : f.g * f.reciprocal;
    f.has_slope =
        ((f.lift == 1) & (absolute(f.slope) >= COMPUTE_MIN) & (absolute(f.slope) <= COMPUTE_MAX)) |
        (f.g == 0);
    return f;
}

/* Returns |x|, but leaves a NaN as it is, so that a product with `x` has only one NaN to pass on. */
INLINE compute_vec cofactor(compute_vec x)
{
    return maximum(-x, x);
}

/* Returns the gradient for order 2 or 3. Adding zero turns -0 into +0. */
INLINE compute_vec gradient_by_slope(compute_vec x, compute_vec slope, order o)
{
    return multiply_add(o == ORDER_3 ? x * slope : slope, o == ORDER_3 ? cofactor(x) : x, splat(0));
}

INLINE compute_vec gradient_at(const subtile *s, step at, gradient_factors f, order o)
{
    compute_vec x = load_and_prefetch(s, 0, at, 0), ratio = x * f.lift * f.reciprocal;
    if (o == ORDER_0)
        return splat(0);
    if (o == ORDER_2 || o == ORDER_3)
        return choose(f.has_slope, gradient_by_slope(x, f.slope, o),
                      only_if(x != 0, o == ORDER_2 ? f.g * ratio : f.g * ratio * cofactor(ratio)));
    if (o == ORDER_OTHER)
        return only_if(x != 0, times_sign(times_exponential(f.g, load_scratch(s, EXPONENTS, at)), x));
    compute_vec nan_or_zero = minimum(splat(0), absolute(x));
    return only_if(o == ORDER_1 ? x != 0 : is_tie(absolute(x), f.scale), times_sign(f.g, x) + nan_or_zero);
}

/* For infinite p, returns whether this segment holds an element whose magnitude is the norm in `all`. If
 * not, its gradient is 0 and x need not be read. */
INLINE bool has_ties(const subtile *s, const partial *all)
{
    condition ties = {0};
    FOR_EACH_STRIP(s, i) {
        partial own = load_partial(s, i, s->tile->segment, REDUCE_BACK);
        ties |= is_tie(scale_of(own), scale_of(all[i])) & (own.sum != 0);
    }
    return any(ties);
}

INLINE void store_norm_gradient(const subtile *s, order o, const partial *all)
{
    gradient_factors f[MAX_STRIPS];
    condition lacks_slope = {0};
    FOR_EACH_STRIP(s, i) {
        f[i] = prepare_gradient(s, i, all[i], o);
        lacks_slope |= ~f[i].has_slope;
    }
    if ((o == ORDER_2 || o == ORDER_3) && !any(lacks_slope))
        STORE_GRADIENT(s, f[0].slope,
                       gradient_by_slope(load_and_prefetch(s, 0, at, 0), f[at.strip].slope, o));
    else
        STORE_GRADIENT(s, f[0].slope, gradient_at(s, at, f[at.strip], o));
}

INLINE void p_norm_grad_subtile(const subtile *s, tile_pass pass, order o)
{
    partial all[MAX_STRIPS];
    reduce_for_gradient(s, pass, o, all);
    if (pass == REDUCE) {
        FOR_EACH_STRIP(s, i) {
            store_own_partial(s, i, all[i]);
            /* Combining overwrites the first partial, so has_ties gets a copy in the second. */
            if (o == ORDER_INFINITE)
                store_partial(s, i, s->tile->segment, REDUCE_BACK, all[i]);
        }
        return;
    }
    if (pass == APPLY && o == ORDER_INFINITE && !has_ties(s, all)) {
        STORE_GRADIENT(s, splat(0), ((void)at, splat(0)));
        return;
    }
    if (o == ORDER_OTHER)
        take_logarithms(s->tile, s->first, s->strips, all, s->tile->call->p - 1);
    store_norm_gradient(s, o, all);
}

INLINE void p_norm_grad_as(const xg_cpu_tile *tile, tile_pass pass, order o)
{
    FOR_EACH_SUBTILE(tile, p_norm_grad_subtile(s, pass, o));
}

static void p_norm_grad(const xg_cpu_tile *tile, tile_pass pass)
{
    order o = order_of(tile->call->p);
    WITH_ORDER(o, p_norm_grad_as, tile, pass);
}

/* A finite p needs nothing but the norm, which the call may give and which orders 0 and 1 don't use. */
static tile_pass reduce_unless_norm_is_known(const xg_call *call)
{
    bool has_norm = call->operands[1].data;
    return !isinf(call->p) && (has_norm || call->p == 0 || call->p == 1) ? WHOLE : REDUCE;
}

static bool has_infinite_order(const xg_call *call)
{
    return isinf(call->p);
}

SLICE_OP(p_norm_grad, (ELEMENT_IN, SLICE_IN, SLICE_IN, ELEMENT_OUT), combine_powers,
         reduce_unless_norm_is_known, 1, .has_second_partials = has_infinite_order);
