/* The oracles of masked_fill and its gradient. */
#include "tools/conformance/oracle.h"

enum { X, MASK, VALUE, OUT };
enum { GRAD_MASK, OUT_GRAD, X_GRAD, VALUE_GRAD };

enum { DEVICE_SCALAR, HOST_SCALAR, CONVERTED_SCALAR, TENSOR, VALUE_KINDS };

static xg_dtype pick_convertible_dtype(struct random *random, xg_dtype target)
{
    xg_dtype sources[XG_DTYPE_END];
    int count = 0;
    for (xg_dtype source = 1; source < XG_DTYPE_END; source++)
        if (is_convertible(source, target))
            sources[count++] = source;
    return sources[random_below(random, count)];
}

static void generate_fill(struct generator *gen)
{
    xg_dtype dtype = gen->test.dtype, value_dtype = dtype;
    int kind = next_variant(gen, VALUE_KINDS);
    if (kind == CONVERTED_SCALAR && !gen->smooth)
        value_dtype = pick_convertible_dtype(gen->random, dtype);

    struct shape x = generate_narrower(gen, 0.2), mask = generate_mask_shape(gen, 0.5);
    struct shape value = kind == TENSOR ? generate_narrower(gen, 0.7) : (struct shape){0};
    generate_input(gen, X, generate_values(gen, dtype, &x, ANY_SPECIAL));
    generate_input(gen, MASK, generate_mask(gen, &mask));

    /* A value that is converted is never a NaN: the output is compared bit for bit, and the bits of a
     * converted NaN are unspecified. */
    generate_input(
        gen, VALUE,
        generate_values(gen, value_dtype, &value, value_dtype == dtype ? ANY_SPECIAL : INFINITIES));
    if (kind == HOST_SCALAR || kind == CONVERTED_SCALAR)
        gen->test.operands[VALUE].layout.on_host = true;

    struct shape out = shape_broadcast(&x, &mask);
    out = shape_broadcast(&out, &value);
    generate_output(gen, OUT, &out);
}

static void expect_fill(struct trial *trial, const struct test_case *test, struct expected *expected)
{
    const struct operand *operands = test->operands;
    const struct shape *shape = &operands[OUT].array.shape;
    struct array out = array_broadcast(trial, &operands[X].array, shape);
    struct array mask = array_broadcast(trial, &operands[MASK].array, shape);
    struct array value = array_convert(trial, &operands[VALUE].array, out.dtype);
    value = array_broadcast(trial, &value, shape);
    for (int64_t i = 0; i < out.count; i++)
        if (mask.bytes[i])
            memcpy(array_at(&out, i), array_at(&value, i), out.width);
    expected[OUT] = (struct expected){.bits = out};
}

/* clang-format off */
static const struct worked_case worked[] = {
    {"the-value-keeps-every-bit", BIT(XG_INT64),
     .operands = {"[2] 5", "[2] 0 1", "0x7fffffffffffffff", "[2] 5 0x7fffffffffffffff"}},
    {"a-host-value-keeps-every-bit", BIT(XG_INT64),
     .operands = {"[2] 5", "[2] 0 1", "host 0x20000000000001", "[2] 5 0x20000000000001"}},
    {"a-host-value-converts", F16, .operands = {"[2] 4 6", "[2] 0 1", "float32 host -1e9", "[2] 4 -inf"}},
    {"a-host-value-fills", XG_EVERY_DTYPE, .operands = {"[3] 0", "[3] 1 128 2", "host 1", "[3] 1"}},
    {"x-is-smaller-than-the-mask", REALS,
     .operands = {"[2] 4 6", "[3, 2] 0 1 0 0 1 0", "7", "[3, 2] 4 7 4 6 7 6"}},
    {0},
};
/* clang-format on */

static xg_value *record(xg_tape *tape, const struct formula_arguments *arguments)
{
    return xg_tape_masked_fill(tape, arguments->x, arguments->mask, arguments->y);
}

static const struct formula formulas[] = {
    {"masked_fill", record, .special = SMOOTH_AT_ZERO},
    {0},
};

const struct oracle masked_fill_oracle = {
    .generate = generate_fill,
    .expect = expect_fill,
    .variants = VALUE_KINDS,
    .worked = worked,
    .formulas = formulas,
};

enum use { OMITTED, WRITTEN, ACCUMULATED };

/* Each row says what a call does with x_grad and with value_grad. The commonest call appears three
 * times. */
static const enum use uses[][2] = {
    {WRITTEN, WRITTEN}, {WRITTEN, OMITTED},     {OMITTED, WRITTEN},     {ACCUMULATED, ACCUMULATED},
    {WRITTEN, WRITTEN}, {ACCUMULATED, OMITTED}, {WRITTEN, ACCUMULATED}, {OMITTED, OMITTED},
    {WRITTEN, WRITTEN}, {OMITTED, ACCUMULATED}, {ACCUMULATED, WRITTEN},
};

static void generate_fill_grad(struct generator *gen)
{
    const enum use *use = uses[next_variant(gen, COUNT_OF(uses))];
    struct shape mask = generate_mask_shape(gen, 0.5), x = generate_narrower(gen, 0.25);
    struct shape value = random_chance(gen->random, 0.5) ? generate_narrower(gen, 0.85) : (struct shape){0};
    generate_input(gen, GRAD_MASK, generate_mask(gen, &mask));
    generate_input(gen, OUT_GRAD, generate_values(gen, gen->test.dtype, &gen->shape, ANY_SPECIAL));
    if (use[0] != OMITTED)
        generate_gradient(gen, X_GRAD, &x, use[0] == ACCUMULATED);
    if (use[1] != OMITTED)
        generate_gradient(gen, VALUE_GRAD, &value, use[1] == ACCUMULATED);
}

static void expect_fill_grad(struct trial *trial, const struct test_case *test, struct expected *expected)
{
    const struct array *out_grad = &test->operands[OUT_GRAD].array;
    struct array mask = array_broadcast(trial, &test->operands[GRAD_MASK].array, &out_grad->shape);
    for (int output = X_GRAD; output <= VALUE_GRAD; output++) {
        if (!test->operands[output].array.dtype)
            continue;
        struct array terms = array_create(trial, out_grad->dtype, &out_grad->shape);
        for (int64_t i = 0; i < terms.count; i++)
            if ((mask.bytes[i] != 0) == (output == VALUE_GRAD))
                memcpy(array_at(&terms, i), array_at(out_grad, i), terms.width);
        const struct array *result = &test->operands[output].array;
        expected[output] = expected_sum(trial, &terms, &result->shape);
        /* Elements that are widened keep their values, but a NaN need not keep its bits. */
        if (expected[output].bits.dtype && result->dtype != terms.dtype)
            expected[output] = expected_from(trial, &terms, EXACT_SIGN);
    }
}

/* clang-format off */
static const struct worked_case worked_grad[] = {
    {"x-is-smaller-than-the-mask", REALS,
     .operands = {"[3, 2] 0 1 0 0 1 0", "[3, 2] 1 2 4 8 16 32", "[2] 5 40", "18"}},
    {"a-broadcast-mask-counts-every-row", REALS,
     .operands = {"[3] 1 1 0", "[2, 3] 1 2 4 8 16 32", "[2, 3] 0 0 4 0 0 32", "27"}},
    {"x-is-summed-and-the-value-is-not", REALS, .operands = {"[3] 1 0 0", "[3] 1 2 4", "6", "[3] 1 0 0"}},
    {"each-part-is-summed", COMPLEXES, .operands = {"[3] 1 1 0", "[3] 1 2 4 8 16 32", "[3] 0 0 0 0 16 32", "5 10"}},
    {"each-bool-goes-one-way", BIT(XG_BOOL), .operands = {"[3] 1 0 0", "[3] 0 1 1", "[3] 0 1 1", "0"}},
    {"nan-stays-out-of-x", FLOATS, .operands = {"[3] 1 0 1", "[3] inf 3 nan", "[3] 0 3 0", "nan"}},
    {"nan-stays-out-of-the-value", FLOATS, .operands = {"[3] 0 1 0", "[3] inf 3 nan", NULL, "3"}},
    {"nothing-sums-to-zero", XG_EVERY_DTYPE, .operands = {"[3, 0, 2]", "[3, 0, 2]", "[3, 1, 2] 0", "0"}},
    {"integer-sums-wrap", BIT(XG_INT8), .operands = {"1", "[3] 100", NULL, "44"}},
    {"bool-sums-are-or", BIT(XG_BOOL), .operands = {"1", "[256] 1", NULL, "1"}},
    {"short-sums-do-not-stall", F16 | BF16, .operands = {"[1] 1", "[8192] 1", "[8192] 0", "8192"}},
    {"float32-holds-what-float16-cannot", F16, .operands = {"1", "[4] 60000", NULL, "float32 240000"}},
    {"sums-do-not-drift", F32 | F64 | COMPLEXES,
     .operands = {"[1] 1", "[8192] 0.1", NULL, "819.2"}, .rounded = true},
    {"long-sums-do-not-drift", F32,
     .operands = {"[1] 1", "[4194304] {0} 0.1", "[1] 0", "419430.40625"}, .rounded = true, .slow = true},
    {0},
};
/* clang-format on */

const struct oracle masked_fill_grad_oracle = {
    .generate = generate_fill_grad,
    .expect = expect_fill_grad,
    .variants = COUNT_OF(uses),
    .worked = worked_grad,
};
