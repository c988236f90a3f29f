/* The oracles of softmax and its gradient. */
#include "tools/conformance/oracle.h"

enum { X, OUT };
enum { GRAD_OUT, OUT_GRAD, X_GRAD };

static struct expected exact_softmax(struct trial *trial, const struct array *x, int axis)
{
    struct expected result = expected_create(trial, x->count);
    struct slices slices = shape_slices(&x->shape, axis);
    for (int64_t slice = 0; slice < slices.count; slice++) {
        int64_t start = slice_start(slices, slice), end = start + slices.length * slices.step;
        extended max = slice_max(x, slices, slice);
        if (!isfinite(max)) {
            for (int64_t i = start; i < end; i += slices.step)
                result.values[i] = NAN;
            continue;
        }
        struct sum total = {0};
        for (int64_t i = start; i < end; i += slices.step)
            sum_add(&total, result.values[i] = exp_or_zero(array_get(x, i) - max));
        for (int64_t i = start; i < end; i += slices.step) {
            extended value = array_get(x, i);
            result.values[i] /= sum_total(total);
            result.scales[i] = isinf(value) ? EXACT : result.values[i] * exp_widening(max - value);
        }
    }
    return result;
}

static void generate_softmax(struct generator *gen)
{
    gen->test.attributes.axis = gen->axis;
    generate_input(gen, X, generate_logits(gen));
    generate_output(gen, OUT, &gen->shape);
}

static void expect_softmax(struct trial *trial, const struct test_case *test, struct expected *expected)
{
    expected[OUT] = exact_softmax(trial, &test->operands[X].array, test->attributes.axis);
}

/* clang-format off */
static const struct worked_case worked[] = {
    {"the-denominator-does-not-stall", F16 | BF16, .operands = {"[4096] 0", "[4096] 0x1p-12"}},
    {"the-denominator-does-not-drift", F32 | F64,
     .operands = {"[8192] 0 -2", "[8192]"}},
    {"small-values-are-not-clamped", BF16 | F32 | F64,
     .operands = {"[3] -80 -inf 0", "[3] 1.8048513878454151723e-35 0 1"}, .rounded = true},
    {"a-common-offset-cancels", FLOATS, .operands = {"[4] -1024", "[4] 0.25"}},
    {"a-masked-element-is-nan", FLOATS, .operands = {"[1] -inf", "[1] nan"}},
    {"a-masked-row-of-127-is-nan", F32, .operands = {"[127] -inf", "[127] nan"}},
    {"a-masked-row-of-128-is-nan", F32, .operands = {"[128] -inf", "[128] nan"}},
    {"a-masked-row-of-5000-is-nan", F32, .operands = {"[5000] -inf", "[5000] nan"}},
    {"a-bad-column-spoils-only-itself", FLOATS,
     .operands = {"[2, 3] inf 1 0 0 1 nan", "[2, 3] nan 0.5 nan"}},
    {0},
};
/* clang-format on */

static xg_value *record(xg_tape *tape, const struct formula_arguments *arguments)
{
    return xg_tape_softmax(tape, arguments->x, arguments->attributes.axis);
}

static const struct formula formulas[] = {
    {"softmax", record, .special = PADDING},
    {0},
};

const struct oracle softmax_oracle = {
    .generate = generate_softmax,
    .expect = expect_softmax,
    .worked = worked,
    .formulas = formulas,
};

static void generate_softmax_grad(struct generator *gen)
{
    xg_dtype dtype = operand_dtype(&gen->test, GRAD_OUT);
    struct array x = generate_logits(gen);
    struct expected out = exact_softmax(gen->trial, &x, gen->axis);
    gen->test.attributes.axis = gen->axis;
    generate_input(gen, GRAD_OUT, expected_round(gen->trial, &out, dtype, &gen->shape));
    generate_input(gen, OUT_GRAD, generate_values(gen, dtype, &gen->shape, NANS | SUBNORMALS));
    generate_gradient(gen, X_GRAD, &gen->shape, next_variant(gen, 5) == 0);
}

/* The gradient is out * (out_grad - sum(out * out_grad)). Its scale is the same with every term taken
 * positive. */
static void expect_softmax_grad(struct trial *trial, const struct test_case *test,
                                struct expected *expected)
{
    const struct array *out = &test->operands[GRAD_OUT].array, *out_grad = &test->operands[OUT_GRAD].array;
    struct expected result = expected[X_GRAD] = expected_create(trial, out->count);
    struct slices slices = shape_slices(&out->shape, test->attributes.axis);
    extended underflow = underflow_scale(test->dtype, 1);
    for (int64_t slice = 0; slice < slices.count; slice++) {
        int64_t start = slice_start(slices, slice), end = start + slices.length * slices.step;
        struct sum total = {0};
        extended magnitude = 0;
        for (int64_t i = start; i < end; i += slices.step) {
            extended term = array_get(out, i) * array_get(out_grad, i);
            sum_add(&total, term);
            magnitude += fabsl(term);
        }
        for (int64_t i = start; i < end; i += slices.step) {
            extended y = array_get(out, i), g = array_get(out_grad, i);
            result.values[i] = y * (g - sum_total(total));
            result.scales[i] = (fabsl(y) + underflow) * (fabsl(g) + magnitude);
        }
    }
}

/* clang-format off */
static const struct worked_case worked_grad[] = {
    {"a-scalar-has-none", FLOATS, .operands = {"1", "7", "0"}},
    {"the-sum-does-not-drift", F32 | F64, .operands = {"[8192] 0x1p-13", "[8192] 0.1", "[8192] 0"}, .rounded = true},
    {"two-classes", FLOATS, .operands = {"[2] 0.25 0.75", "[2] 4 8", "[2] -0.75 0.75"}},
    {0},
};
/* clang-format on */

const struct oracle softmax_grad_oracle = {
    .generate = generate_softmax_grad,
    .expect = expect_softmax_grad,
    .variants = 5,
    .worked = worked_grad,
};
