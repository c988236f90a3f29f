/* The oracles of map, reduce, scan, gather and scatter. */
#include "tools/conformance/primitive.h"

/* backend.h allows these errors, which leave room for any implementation of OpenCL. */
enum { POW_ULPS = 16, OTHER_ULPS = 4 };

static extended apply(xg_function function, extended a, extended b)
{
    switch (function) {
    case XG_FUNCTION_ADD:
        return a + b;
    case XG_FUNCTION_SUBTRACT:
        return a - b;
    case XG_FUNCTION_MULTIPLY:
        return a * b;
    case XG_FUNCTION_DIVIDE:
        return a / b;
    case XG_FUNCTION_POW:
        return powl(a, b);
    case XG_FUNCTION_EXP:
        return expl(a);
    case XG_FUNCTION_LOG:
        return logl(a);
    case XG_FUNCTION_ABS:
        return fabsl(a);
    case XG_FUNCTION_SIGN:
        return isnan(a) ? a : (a > 0) - (a < 0);
    case XG_FUNCTION_LESS:
        return a < b;
    case XG_FUNCTION_EQUAL:
        return a == b;
    default:
        return isnan(a) || (function == XG_FUNCTION_MAXIMUM ? a > b : a < b) ? a : b;
    }
}

/* Returns the low 64 bits of the result. */
static uint64_t apply_wrapping(xg_function function, int64_t a, int64_t b)
{
    switch (function) {
    case XG_FUNCTION_ADD:
        return (uint64_t)a + (uint64_t)b;
    case XG_FUNCTION_SUBTRACT:
        return (uint64_t)a - (uint64_t)b;
    case XG_FUNCTION_MULTIPLY:
        return (uint64_t)a * (uint64_t)b;
    case XG_FUNCTION_ABS:
        return a < 0 ? 0 - (uint64_t)a : (uint64_t)a;
    default:
        return (uint64_t)(int64_t)apply(function, (extended)a, (extended)b);
    }
}

/* C gives a zero its sign, but has no sign function to say what that of -0 is. */
static extended map_scale(xg_function function, extended exact)
{
    if (function == XG_FUNCTION_SIGN || function == XG_FUNCTION_LESS || function == XG_FUNCTION_EQUAL)
        return EXACT;
    if (exact == 0 || function == XG_FUNCTION_ABS)
        return EXACT_SIGN;
    /* Every bound starts with one unit. */
    return ulp_scale(exact, (function == XG_FUNCTION_POW ? POW_ULPS : OTHER_ULPS) - 1);
}

static struct expected expect_map(struct trial *trial, const struct primitive *call)
{
    enum { A, B, C, OUT };
    const struct array *operands = call->operands;
    struct array a = array_broadcast(trial, &operands[A], &call->shape);
    struct array b = operands[B].dtype ? array_broadcast(trial, &operands[B], &call->shape) : a;
    if (call->function == XG_FUNCTION_SELECT) {
        for (int64_t i = 0; i < a.count; i++)
            if (b.bytes[i])
                memcpy(array_at(&a, i), array_at(&operands[C], i), a.width);
        return (struct expected){.bits = a};
    }
    if (is_integer(a.dtype)) {
        struct array out = array_create(trial, operands[OUT].dtype, &call->shape);
        for (int64_t i = 0; i < out.count; i++)
            number_store_bits(
                out.dtype, out.bytes, i,
                apply_wrapping(call->function, (int64_t)array_get(&a, i), (int64_t)array_get(&b, i)));
        return expected_from(trial, &out, EXACT);
    }
    struct expected expected = expected_create(trial, a.count);
    for (int64_t i = 0; i < a.count; i++) {
        expected.values[i] = apply(call->function, array_get(&a, i), array_get(&b, i));
        expected.scales[i] = map_scale(call->function, expected.values[i]);
    }
    return expected;
}

static struct expected expect_reduce(struct trial *trial, const struct primitive *call)
{
    const struct array *a = &call->operands[0], *out = &call->operands[1];
    if (call->function == XG_FUNCTION_ADD)
        return expected_sum(trial, a, &out->shape);
    struct expected expected = expected_from(trial, out, EXACT);
    for (int64_t i = 0; i < out->count; i++)
        expected.values[i] = call->function == XG_FUNCTION_MAXIMUM ? -INFINITY : INFINITY;
    const int64_t *into = broadcast_indices(trial, &out->shape, &a->shape);
    for (int64_t i = 0; i < a->count; i++)
        expected.values[into[i]] = apply(call->function, expected.values[into[i]], array_get(a, i));
    return expected;
}

enum { TERMS, KEYS, SUMS, MAXIMA };

static struct expected expect_integer_scan(struct trial *trial, const struct array *terms,
                                           struct slices slices)
{
    struct array sums = array_create(trial, terms->dtype, &terms->shape);
    for (int64_t slice = 0; slice < slices.count; slice++) {
        uint64_t sum = 0;
        for (int64_t n = 0, i = slice_start(slices, slice); n < slices.length; n++, i += slices.step)
            number_store_bits(sums.dtype, sums.bytes, i, sum += (uint64_t)(int64_t)array_get(terms, i));
    }
    return expected_from(trial, &sums, EXACT);
}

static extended scan_factor(extended key, extended max)
{
    return key == max ? 1 : exp_or_zero(key - max);
}

static void expect_scan(struct trial *trial, const struct primitive *call, struct expected *expected)
{
    const struct array *terms = &call->operands[TERMS], *keys = &call->operands[KEYS];
    struct slices slices = shape_slices(&call->shape, __builtin_ctz(call->along));
    if (!keys->dtype) {
        expected[SUMS] = expect_integer_scan(trial, terms, slices);
        return;
    }
    expected[SUMS] = expected_create(trial, terms->count);
    expected[MAXIMA] = expected_from(trial, keys, EXACT);
    for (int64_t slice = 0; slice < slices.count; slice++) {
        struct sum sum = {0};
        extended max = -INFINITY, magnitude = 0;
        for (int64_t n = 0, i = slice_start(slices, slice); n < slices.length; n++, i += slices.step) {
            extended key = array_get(keys, i), next = apply(XG_FUNCTION_MAXIMUM, max, key);
            extended shrink = scan_factor(max, next), term = array_get(terms, i) * scan_factor(key, next);
            sum = (struct sum){sum.high * shrink, sum.low * shrink};
            sum_add(&sum, term);
            magnitude = magnitude * shrink + fabsl(term);
            expected[MAXIMA].values[i] = max = next;
            expected[SUMS].values[i] = sum_total(sum);
            expected[SUMS].scales[i] =
                isnan(max) ? UNSPECIFIED : magnitude + underflow_scale(terms->dtype, 1);
        }
    }
}

static struct expected expect_indexed(struct trial *trial, const struct primitive *call)
{
    const struct array *from = &call->operands[0], *indices = &call->operands[1],
                       *before = &call->operands[2];
    bool gathers = call->op == XG_OP_GATHER;
    struct array to = gathers ? array_create(trial, before->dtype, &before->shape)
                              : array_broadcast(trial, before, &before->shape);
    for (int64_t i = 0; i < indices->count; i++) {
        int64_t index = (int64_t)array_get(indices, i);
        if (index >= 0 && index < (gathers ? from : before)->count)
            memcpy(array_at(&to, gathers ? i : index), array_at(from, gathers ? index : i), to.width);
    }
    return (struct expected){.bits = to};
}

void primitive_expect(struct trial *trial, const struct primitive *call, struct expected *expected)
{
    if (call->op == XG_OP_MAP)
        expected[3] = expect_map(trial, call);
    else if (call->op == XG_OP_REDUCE)
        expected[1] = expect_reduce(trial, call);
    else if (call->op == XG_OP_SCAN)
        expect_scan(trial, call, expected);
    else
        expected[2] = expect_indexed(trial, call);
}
