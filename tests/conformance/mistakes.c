/* Mistakes that the author of a kernel might really make. */
#include "tests/conformance/mutant.h"

static extended less_or_equal(extended a, extended b)
{
    return a <= b;
}

static extended not_greater_or_equal(extended a, extended b)
{
    return !(a >= b);
}

static extended less_as_doubles(extended a, extended b)
{
    return (double)a < (double)b;
}

static extended equal_as_doubles(extended a, extended b)
{
    return (double)a == (double)b;
}

static extended equal_in_32_bits(extended a, extended b)
{
    return (uint32_t)(int64_t)a == (uint32_t)(int64_t)b;
}

static extended product_in_32_bits(extended a, extended b)
{
    return (int32_t)((uint32_t)(int64_t)a * (uint32_t)(int64_t)b);
}

static extended sum_that_saturates(extended a, extended b)
{
    return a + b;
}

static extended unchanged(extended a, extended b)
{
    (void)b;
    return a;
}

static extended abs_by_comparison(extended a, extended b)
{
    (void)b;
    return a < 0 ? -a : a;
}

static extended sign_by_comparison(extended a, extended b)
{
    (void)b;
    return (a > 0) - (a < 0);
}

static extended pow_of_positive_bases(extended a, extended b)
{
    return a < 0 && isfinite(a) ? NAN : powl(a, b);
}

static extended exp_by_exp2(extended a, extended b)
{
    (void)b;
    return exp2f((float)a * (float)M_LOG2E);
}

static extended log_in_float32(extended a, extended b)
{
    (void)b;
    return (float)logl(a);
}

static extended times_the_reciprocal(extended a, extended b)
{
    float reciprocal = 1 / (float)b;
    return a * (fabsf(reciprocal) < FLT_MIN ? 0 * reciprocal : reciprocal);
}

static void map_wrongly(const struct mutant *mutant, const xg_call *call)
{
    for (struct place place = {.call = call}; is_inside(place); advance(&place))
        set(place, 3, mutant->compute(get(place, 0), get(place, 1)));
}

/* This rounds to the call's dtype at each step. */
static void reduce_in_turn(const struct mutant *mutant, const xg_call *call)
{
    for (struct place place = {.call = call}; is_inside(place); advance(&place))
        set(place, 1, place.step ? mutant->compute(get(place, 1), get(place, 0)) : get(place, 0));
}

static void start_from_zero(const struct mutant *mutant, const xg_call *call)
{
    for (struct place place = {.call = call}; is_inside(place); advance(&place))
        if (!isnan(get(place, 1)))
            set(place, 1, mutant->compute(0, get(place, 1)));
}

static void scan_in_turn(const struct mutant *mutant, const xg_call *call)
{
    (void)mutant;
    for (struct place place = {.call = call}; is_inside(place); advance(&place)) {
        struct place before = {call, place.slice, place.step - 1};
        if (place.step && at(place, 3) && get(place, 1) == get(before, 3))
            set(place, 2, get(before, 2) + get(place, 0));
    }
}

static void subtract_infinite_keys(const struct mutant *mutant, const xg_call *call)
{
    (void)mutant;
    for (struct place place = {.call = call}; is_inside(place); advance(&place))
        if (isinf(get(place, 3)))
            set(place, 2, NAN);
}

static void select_by_the_low_bit(const struct mutant *mutant, const xg_call *call)
{
    (void)mutant;
    for (struct place place = {.call = call}; is_inside(place); advance(&place))
        memcpy(at(place, 3), at(place, *(uint8_t *)at(place, 1) & 1 ? 2 : 0), call->operands[3].width);
}

/* Passing through a number changes a signalling NaN, and a bool above 1. */
static void move_as_numbers(const struct mutant *mutant, const xg_call *call)
{
    (void)mutant;
    int output = call->op == XG_OP_COPY ? 1 : call->op == XG_OP_MAP ? 3 : 2;
    for (struct place place = {.call = call}; is_inside(place); advance(&place))
        if (at(place, output))
            set(place, output, get(place, output) * (volatile extended){1});
}

static void convert_wrongly(const struct mutant *mutant, const xg_call *call)
{
    for (struct place place = {.call = call}; is_inside(place); advance(&place))
        if (call->operands[0].dtype != call->dtype)
            set(place, 1, mutant->compute(get(place, 0), get(place, 1)));
}

static extended through_float32(extended source, extended converted)
{
    (void)converted;
    return (float)source;
}

static extended through_float64(extended source, extended converted)
{
    (void)converted;
    return (double)source;
}

static extended rounded_to_nearest(extended source, extended converted)
{
    return source == truncl(source) ? converted : rintl(source);
}

static void index_wrongly(const struct mutant *mutant, const xg_call *call)
{
    bool gathers = call->op == XG_OP_GATHER;
    const xg_operand *table = &call->operands[gathers ? 0 : 2];
    for (struct place place = {.call = call}; is_inside(place); advance(&place)) {
        extended index = mutant->compute(get(place, 1), (extended)call->length);
        if (index < 0 || index >= (extended)call->length)
            continue;
        char *entry = first_element(table) + (int64_t)index * table->width;
        memcpy(gathers ? at(place, 2) : entry, gathers ? entry : at(place, 0), table->width);
    }
}

static extended index_in_32_bits(extended index, extended length)
{
    (void)length;
    return (int32_t)(int64_t)index;
}

static extended index_from_the_end(extended index, extended length)
{
    return index < 0 ? index + length : index;
}

static extended index_held_to_the_end(extended index, extended length)
{
    return fminl(index, length - 1);
}

const struct mistake mistakes[] = {
    /* clang-format off */
    {"is true of equal values", XG_OP_MAP, FUNCTION(LESS), XG_COMPUTE_DTYPES, map_wrongly, less_or_equal},
    {"is true of NaN", XG_OP_MAP, FUNCTION(LESS), F32 | F64, map_wrongly, not_greater_or_equal},
    {"compares doubles", XG_OP_MAP, FUNCTION(LESS), BIT(XG_INT64), map_wrongly, less_as_doubles},
    {"compares doubles", XG_OP_MAP, FUNCTION(EQUAL), BIT(XG_INT64), map_wrongly, equal_as_doubles},
    {"has 32 bits", XG_OP_MAP, FUNCTION(EQUAL), BIT(XG_INT64), map_wrongly, equal_in_32_bits},
    {"has 32 bits", XG_OP_MAP, FUNCTION(MULTIPLY), BIT(XG_INT64), map_wrongly, product_in_32_bits},
    {"saturates", XG_OP_MAP, FUNCTION(ADD), BIT(XG_INT64), map_wrongly, sum_that_saturates},
    {"does nothing", XG_OP_MAP, FUNCTION(ABS), XG_COMPUTE_DTYPES, map_wrongly, unchanged},
    {"keeps -0", XG_OP_MAP, FUNCTION(ABS), F32 | F64, map_wrongly, abs_by_comparison},
    {"loses NaN", XG_OP_MAP, FUNCTION(SIGN), F32 | F64, map_wrongly, sign_by_comparison},
    {"needs a positive base", XG_OP_MAP, FUNCTION(POW), F32 | F64, map_wrongly, pow_of_positive_bases},
    {"is a fast approximation", XG_OP_MAP, FUNCTION(EXP), F32 | F64, map_wrongly, exp_by_exp2},
    {"has float32's digits", XG_OP_MAP, FUNCTION(LOG), F64, map_wrongly, log_in_float32},
    {"takes a reciprocal", XG_OP_MAP, FUNCTION(DIVIDE), F32, map_wrongly, times_the_reciprocal},
    {"tests the low bit", XG_OP_MAP, FUNCTION(SELECT), XG_EVERY_DTYPE, select_by_the_low_bit, NULL},
    {"moves numbers", XG_OP_MAP, FUNCTION(SELECT), BIT(XG_BOOL) | FLOATS | COMPLEXES, move_as_numbers, NULL},
    {"is one running sum", XG_OP_REDUCE, FUNCTION(ADD), XG_COMPUTE_DTYPES, reduce_in_turn, sum_that_saturates},
    {"loses NaN", XG_OP_REDUCE, FUNCTION(MAXIMUM), F32 | F64, reduce_in_turn, fmaxl},
    {"loses NaN", XG_OP_REDUCE, FUNCTION(MINIMUM), F32 | F64, reduce_in_turn, fminl},
    {"starts from 0", XG_OP_REDUCE, FUNCTION(MAXIMUM), XG_COMPUTE_DTYPES, start_from_zero, fmaxl},
    {"starts from 0", XG_OP_REDUCE, FUNCTION(MINIMUM), XG_COMPUTE_DTYPES, start_from_zero, fminl},
    {"scan is one running sum", XG_OP_SCAN, NO_FUNCTION, F32 | F64, scan_in_turn, NULL},
    {"scan takes inf - inf", XG_OP_SCAN, NO_FUNCTION, F32 | F64, subtract_infinite_keys, NULL},
    {"gather has 32 bits", XG_OP_GATHER, NO_FUNCTION, XG_EVERY_DTYPE, index_wrongly, index_in_32_bits},
    {"gather counts from the end", XG_OP_GATHER, NO_FUNCTION, XG_EVERY_DTYPE, index_wrongly, index_from_the_end},
    {"gather clamps", XG_OP_GATHER, NO_FUNCTION, XG_EVERY_DTYPE, index_wrongly, index_held_to_the_end},
    {"gather moves numbers", XG_OP_GATHER, NO_FUNCTION, BIT(XG_BOOL) | FLOATS | COMPLEXES, move_as_numbers, NULL},
    {"scatter has 32 bits", XG_OP_SCATTER, NO_FUNCTION, XG_EVERY_DTYPE, index_wrongly, index_in_32_bits},
    {"scatter counts from the end", XG_OP_SCATTER, NO_FUNCTION, XG_EVERY_DTYPE, index_wrongly, index_from_the_end},
    {"scatter clamps", XG_OP_SCATTER, NO_FUNCTION, XG_EVERY_DTYPE, index_wrongly, index_held_to_the_end},
    {"scatter moves numbers", XG_OP_SCATTER, NO_FUNCTION, FLOATS | COMPLEXES, move_as_numbers, NULL},
    {"copy moves numbers", XG_OP_COPY, NO_FUNCTION, BIT(XG_BOOL) | FLOATS | COMPLEXES, move_as_numbers, NULL},
    {"copy rounds twice", XG_OP_COPY, NO_FUNCTION, F16 | BF16, convert_wrongly, through_float32},
    {"copy rounds twice", XG_OP_COPY, NO_FUNCTION, BF16 | F32 | BIT(XG_COMPLEX64), convert_wrongly, through_float64},
    {"copy rounds to integers", XG_OP_COPY, NO_FUNCTION, REALS & ~FLOATS, convert_wrongly, rounded_to_nearest},
    {"copy saturates integers", XG_OP_COPY, NO_FUNCTION, REALS & ~FLOATS & ~BIT(XG_INT64), convert_wrongly, unchanged},
    {0},
    /* clang-format on */
};
