/* Holds the kernels' own exp, log and 16-bit conversions to much tighter bounds than the ops promise. */
#include "tests/unit/cpu_support.h"

#include <float.h>
#include <math.h>

enum { POINTS = 20000 };

static const struct precision {
    xg_dtype dtype;
    double unit;           /* the largest relative error of one rounding */
    double log_min_normal; /* the logarithm of the smallest normal number, rounded up */
} PRECISIONS[] = {{XG_FLOAT32, FLT_EPSILON / 2, -87}, {XG_FLOAT64, DBL_EPSILON / 2, -708}};

typedef xg_status pair_op(xg_context *context, const xg_tensor *pairs, const xg_tensor *out);

static double inputs[POINTS][2], outputs[POINTS][2];

/* Rounds `inputs` to `dtype`, and computes `outputs` by `op` in that dtype. */
static void evaluate(xg_context *context, xg_dtype dtype, pair_op *op)
{
    xg_tensor in = xg_host_tensor(inputs, XG_FLOAT64, SHAPE(POINTS, 2));
    xg_tensor out = xg_host_tensor(outputs, XG_FLOAT64, SHAPE(POINTS, 2)), pairs;
    assert_ok(xg_tensor_alloc(context, dtype, SHAPE(POINTS, 2), &pairs));
    assert_ok(xg_copy(context, &in, &pairs));
    assert_ok(xg_copy(context, &pairs, &in));
    assert_ok(op(context, &pairs, &pairs));
    assert_ok(xg_copy(context, &pairs, &out));
    xg_tensor_free(context, &pairs);
}

static xg_status softmax(xg_context *context, const xg_tensor *pairs, const xg_tensor *out)
{
    return xg_softmax(context, pairs, 1, out);
}

static xg_status scan(xg_context *context, const xg_tensor *pairs, const xg_tensor *out)
{
    return xg_logcumsumexp(context, pairs, 1, 0, out);
}

/* For x below -40, softmax of [0, x] divides by exactly 1, so its second output is the kernel's exp(x). */
START_TEST(exp_is_within_five_roundings_down_to_underflow)
{
    xg_context *context = open_isa(_i, 1, XG_KERNELS_FUSED);
    for (int p = 0; p < COUNT_OF(PRECISIONS); p++) {
        for (int i = 0; i < POINTS; i++)
            inputs[i][0] = 0, inputs[i][1] = -40 + (PRECISIONS[p].log_min_normal + 40) * i / POINTS;
        evaluate(context, PRECISIONS[p].dtype, softmax);
        long double worst = 0;
        for (int i = 0; i < POINTS; i++) {
            long double error = fabsl(outputs[i][1] / expl(inputs[i][1]) - 1);
            worst = error <= worst ? worst : isnan(error) ? INFINITY : error;
        }
        ck_assert_double_le((double)(worst / PRECISIONS[p].unit), 5);
    }
    xg_context_destroy(context);
}
END_TEST

/* The scan of [0, x] takes the logarithm of every sum from 1 to about 3000. */
START_TEST(log_of_one_plus_exp_is_within_five_roundings)
{
    xg_context *context = open_isa(_i, 1, XG_KERNELS_FUSED);
    for (int p = 0; p < COUNT_OF(PRECISIONS); p++) {
        for (int i = 0; i < POINTS; i++)
            inputs[i][0] = 0, inputs[i][1] = -8 + 16.0 * i / POINTS;
        evaluate(context, PRECISIONS[p].dtype, scan);
        long double worst = 0;
        for (int i = 0; i < POINTS; i++) {
            long double exact = log1pl(expl(inputs[i][1])),
                        error = fabsl(outputs[i][1] - exact) / fmaxl(1, exact);
            worst = error <= worst ? worst : isnan(error) ? INFINITY : error;
        }
        ck_assert_double_le((double)(worst / PRECISIONS[p].unit), 5);
    }
    xg_context_destroy(context);
}
END_TEST

enum { MAGNITUDES = 1 << 15 };

static const struct half_format {
    xg_dtype dtype;
    int fraction_bits, bias, infinity;
} HALVES[] = {{XG_FLOAT16, 10, 15, 0x7c00}, {XG_BFLOAT16, 7, 127, 0x7f80}};

/* Returns the value of the 16-bit float `bits`. Infinity counts as the power of two that follows the
 * largest finite value. */
static double magnitude_of(const struct half_format *format, int bits)
{
    int one = 1 << format->fraction_bits, exponent = bits / one;
    return ldexp(exponent ? one + bits % one : bits,
                 (exponent ? exponent : 1) - format->bias - format->fraction_bits);
}

/* This converts every finite value, the tie above it, and the nearest float32 on either side of the tie,
 * with both signs. */
START_TEST(every_half_converts_exactly_and_rounds_to_even)
{
    static float wide[MAGNITUDES][4];
    static uint16_t narrow[MAGNITUDES][4];
    xg_context *context = open_isa(_i, 1, XG_KERNELS_FUSED);
    for (int round = 0; round < 2 * COUNT_OF(HALVES); round++) {
        const struct half_format *format = &HALVES[round / 2];
        float sign = round % 2 ? -1 : 1;
        for (int bits = 0; bits < format->infinity; bits++) {
            float tie = (float)((magnitude_of(format, bits) + magnitude_of(format, bits + 1)) / 2);
            wide[bits][0] = sign * (float)magnitude_of(format, bits);
            wide[bits][1] = sign * nextafterf(tie, 0);
            wide[bits][2] = sign * tie;
            wide[bits][3] = sign * nextafterf(tie, INFINITY);
        }
        xg_tensor floats = xg_host_tensor(wide, XG_FLOAT32, SHAPE(format->infinity, 4));
        xg_tensor halves = xg_host_tensor(narrow, format->dtype, SHAPE(format->infinity, 4));
        assert_ok(xg_copy(context, &floats, &halves));
        assert_ok(xg_copy(context, &halves, &floats));
        int wrong = 0;
        for (int bits = 0; bits < format->infinity; bits++) {
            int own = bits + round % 2 * MAGNITUDES, expected[4] = {own, own, own + bits % 2, own + 1};
            for (int i = 0; i < 4; i++)
                wrong += narrow[bits][i] != expected[i];
            wrong += wide[bits][1] != sign * magnitude_of(format, bits);
        }
        ck_assert_int_eq(wrong, 0);
    }
    xg_context_destroy(context);
}
END_TEST

/* If the NaN 0x7fff were rounded up, the carry would turn it into a zero. */
START_TEST(every_bfloat16_nan_stays_nan)
{
    enum { NANS = 2 * 127, LENGTH = 70, ONE = 0x3f80, INFINITE = 0x7f80 };
    static uint16_t x[NANS][LENGTH], out[NANS][LENGTH];
    for (int i = 0; i < NANS * LENGTH; i++)
        x[i / LENGTH][i % LENGTH] = (uint16_t)(i / LENGTH % 2 * MAGNITUDES + INFINITE + 1 + i / LENGTH / 2);
    xg_tensor nans = xg_host_tensor(x, XG_BFLOAT16, SHAPE(NANS, LENGTH)), result = nans, ones = nans;
    result.data = out;
    ones.data = &(uint16_t){ONE};
    ones.strides[0] = ones.strides[1] = 0;
    xg_tensor weights = ones;
    weights.rank = 1;
    static const double orders[] = {1, 2, 3, 1.5, INFINITY};
    xg_context *c = open_isa(_i, 1, XG_KERNELS_FUSED);
    for (int call = 0; call < 4 + COUNT_OF(orders); call++) {
        assert_ok(call == 0   ? xg_softmax(c, &nans, 1, &result)
                  : call == 1 ? xg_softmax_grad(c, &ones, &nans, 1, &result)
                  : call == 2 ? xg_logcumsumexp(c, &nans, 1, 0, &result)
                  : call == 3 ? xg_logcumsumexp_grad(c, &ones, &nans, 1, 0, &result)
                              : xg_p_norm_grad(c, &nans, &weights, &weights, orders[call - 4], 1, &result));
        int numbers = 0;
        for (int i = 0; i < NANS * LENGTH; i++)
            numbers += out[i / LENGTH][i % LENGTH] % MAGNITUDES <= INFINITE;
        ck_assert_msg(numbers == 0, "call %d made %d numbers of NaN", call, numbers);
    }
    xg_context_destroy(c);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, exp_is_within_five_roundings_down_to_underflow, 0, COUNT_OF(ISAS));
    tcase_add_loop_test(tests, log_of_one_plus_exp_is_within_five_roundings, 0, COUNT_OF(ISAS));
    tcase_add_loop_test(tests, every_half_converts_exactly_and_rounds_to_even, 0, COUNT_OF(ISAS));
    tcase_add_loop_test(tests, every_bfloat16_nan_stays_nan, 0, COUNT_OF(ISAS));
}
