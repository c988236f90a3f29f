/* The oracles of log_softmax and its gradient. */
#include "tools/conformance/oracle.h"

enum { X, OUT };
enum { GRAD_OUT, OUT_GRAD, X_GRAD };

static struct expected exact_log_softmax(struct trial *trial, const struct array *x, int axis)
{
    struct expected result = expected_create(trial, x->count);
    struct slices slices = shape_slices(&x->shape, axis);
    for (int64_t slice = 0; slice < slices.count; slice++) {
        int64_t start = slice_start(slices, slice), end = start + slices.length * slices.step;
        extended max = slice_max(x, slices, slice);
        struct sum total = {0};
        for (int64_t i = start; i < end && isfinite(max); i += slices.step)
            sum_add(&total, exp_or_zero(array_get(x, i) - max));
        for (int64_t i = start; i < end; i += slices.step) {
            extended value = isfinite(max) ? array_get(x, i) - max - logl(sum_total(total)) : NAN;
            result.values[i] = value;
            result.scales[i] = isfinite(value) ? 1 + fabsl(value) : EXACT;
        }
    }
    return result;
}

static void generate_log_softmax(struct generator *gen)
{
    gen->test.attributes.axis = gen->axis;
    generate_input(gen, X, generate_logits(gen));
    generate_output(gen, OUT, &gen->shape);
}

static void expect_log_softmax(struct trial *trial, const struct test_case *test, struct expected *expected)
{
    expected[OUT] = exact_log_softmax(trial, &test->operands[X].array, test->attributes.axis);
}

/* clang-format off */
static const struct worked_case worked[] = {
    {"it-goes-on-where-softmax-underflows", FLOATS, .operands = {"[3] -1024 -inf 0", "[3] -1024 -inf 0"},
     .rounded = true},
    {"a-large-offset-cancels", BF16 | F32 | F64, .operands = {"[2] 0x1p100", "[2] -0.69314718055994530942"},
     .rounded = true},
    {"a-masked-row-is-nan", FLOATS, .operands = {"[127] -inf", "[127] nan"}},
    {"an-infinity-spoils-its-row", FLOATS, .operands = {"[2] inf 0", "[2] nan"}},
    {0},
};
/* clang-format on */

static xg_value *record(xg_tape *tape, const struct formula_arguments *arguments)
{
    return xg_tape_log_softmax(tape, arguments->x, arguments->attributes.axis);
}

static const struct formula formulas[] = {
    {"log_softmax", .record = record},
    {0},
};

const struct oracle log_softmax_oracle = {
    .generate = generate_log_softmax,
    .expect = expect_log_softmax,
    .worked = worked,
    .formulas = formulas,
};

static void generate_log_softmax_grad(struct generator *gen)
{
    xg_dtype dtype = operand_dtype(&gen->test, GRAD_OUT);
    struct array x = generate_logits(gen);
    struct expected out = exact_log_softmax(gen->trial, &x, gen->axis);
    gen->test.attributes.axis = gen->axis;
    generate_input(gen, GRAD_OUT, expected_round(gen->trial, &out, dtype, &gen->shape));
    generate_input(gen, OUT_GRAD, generate_values(gen, dtype, &gen->shape, NANS | SUBNORMALS));
    generate_gradient(gen, X_GRAD, &gen->shape, next_variant(gen, 5) == 0);
}

/* The gradient is out_grad - exp(out) * sum(out_grad). Its scale is the same with every term taken
 * positive. */
static void expect_log_softmax_grad(struct trial *trial, const struct test_case *test,
                                    struct expected *expected)
{
    const struct array *out = &test->operands[GRAD_OUT].array, *out_grad = &test->operands[OUT_GRAD].array;
    struct expected result = expected[X_GRAD] = expected_create(trial, out->count);
    struct slices slices = shape_slices(&out->shape, test->attributes.axis);
    for (int64_t slice = 0; slice < slices.count; slice++) {
        int64_t start = slice_start(slices, slice), end = start + slices.length * slices.step;
        struct sum total = {0};
        extended magnitude = 0;
        for (int64_t i = start; i < end; i += slices.step) {
            sum_add(&total, array_get(out_grad, i));
            magnitude += fabsl(array_get(out_grad, i));
        }
        for (int64_t i = start; i < end; i += slices.step) {
            extended y = array_get(out, i), g = array_get(out_grad, i), probability = exp_or_zero(y);
            result.values[i] = g - probability * sum_total(total);
            result.scales[i] = fabsl(g) + probability * exp_widening(y) * magnitude +
                               underflow_scale(test->dtype, magnitude);
        }
    }
}

/* clang-format off */
static const struct worked_case worked_grad[] = {
    {"a-scalar-has-none", FLOATS, .operands = {"0", "7", "0"}},
    {"the-sum-does-not-drift", F32 | F64, .operands = {"[8192] 0", "[8192] 0.1", "[8192] -819.1"}, .rounded = true},
    {"a-masked-class-keeps-its-own", FLOATS, .operands = {"[2] 0 -inf", "[2] 4 8", "[2] -8 8"}},
    {0},
};
/* clang-format on */

const struct oracle log_softmax_grad_oracle = {
    .generate = generate_log_softmax_grad,
    .expect = expect_log_softmax_grad,
    .variants = 5,
    .worked = worked_grad,
};
