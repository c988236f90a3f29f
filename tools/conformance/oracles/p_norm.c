/* The oracles of p_norm, its gradient, and total_norm. */
#include "tools/conformance/oracle.h"

enum { X, OUT, OUT_GRAD, X_GRAD };

static const double orders[] = {2, 1, 3, INFINITY, 0.3, -1, 0, 2, 1.5, -INFINITY, 20, -2.1, 3.7};

/* This is several times faster than powl. Its error grows with the logarithm, but so does the bound, which
 * is far larger. */
static extended power(extended base, extended exponent)
{
    return exponent == 0   ? 1
           : exponent == 1 ? base
           : exponent == 2 ? base * base
                           : expl(exponent * logl(base));
}

/* Each slice is divided by its dominant magnitude, the largest for p > 0 and the smallest for p < 0, so
 * that no power overflows. */
static struct expected exact_norms(struct trial *trial, const struct array *x, xg_attributes attributes)
{
    struct slices slices = shape_slices(&x->shape, attributes.axis);
    struct expected result = expected_create(trial, slices.count);
    extended p = attributes.p;
    for (int64_t slice = 0; slice < slices.count; slice++) {
        int64_t start = slice_start(slices, slice), end = start + slices.length * slices.step, nonzero = 0;
        extended dominant = p < 0 ? INFINITY : 0;
        for (int64_t i = start; i < end; i += slices.step) {
            extended magnitude = fabsl(array_get(x, i));
            nonzero += magnitude != 0;
            if (isnan(magnitude) || (p < 0 ? magnitude < dominant : magnitude > dominant))
                dominant = magnitude;
        }
        result.values[slice] = p == 0 ? (extended)nonzero : dominant;
        result.scales[slice] = p == 0 ? (extended)nonzero : 0;
        if (p == 0 || isinf(p) || dominant == 0 || !isfinite(dominant))
            continue;
        struct sum total = {0};
        for (int64_t i = start; i < end; i += slices.step)
            sum_add(&total, power(fabsl(array_get(x, i)) / dominant, p));
        extended logarithm = logl(sum_total(total)) / p;
        result.values[slice] *= expl(logarithm);
        result.scales[slice] = result.values[slice] * (1 + 1 / fabsl(p)) * exp_widening(logarithm);
    }
    return result;
}

/* Generates the attributes and x, and returns the shape of out. Some cases have ties and zeros in x. Some
 * scale it until its squares overflow or underflow the dtype. */
static struct shape generate_x(struct generator *gen, bool with_subnormals)
{
    xg_dtype dtype = gen->test.dtype;
    double p = orders[next_variant(gen, COUNT_OF(orders))];
    gen->test.attributes = (xg_attributes){.axis = gen->axis, .p = p};
    struct array x = generate_values(gen, dtype, &gen->shape, 0);
    if (!gen->smooth) {
        double extreme = dtype == XG_FLOAT16 ? 200 : dtype == XG_FLOAT64 ? 1e200 : 1e19;
        double factors[] = {1, 1, extreme, 1 / extreme}, factor = RANDOM_PICK(gen->random, factors);
        bool ties = random_chance(gen->random, 0.3);
        for (int64_t i = 0; i < x.count; i++) {
            double value = (double)array_get(&x, i);
            array_set(&x, i, factor * (ties ? rint(2 * value) : fabs(value) < 1e-3 ? 1 : value));
        }
        /* A device may flush subnormals to zero. That stays within the bound only if p is at least 1. */
        generate_specials(gen, &x, NANS | INFINITIES | (with_subnormals && p >= 1 ? SUBNORMALS : 0));
    }
    generate_input(gen, X, x);
    return shape_reduce(&gen->shape, gen->axis, random_chance(gen->random, 0.5));
}

static void generate_norm(struct generator *gen)
{
    struct shape out = generate_x(gen, true);
    generate_output(gen, OUT, &out);
}

static void expect_norm(struct trial *trial, const struct test_case *test, struct expected *expected)
{
    expected[OUT] = exact_norms(trial, &test->operands[X].array, test->attributes);
}

/* clang-format off */
static const struct worked_case worked[] = {
    {"squares-do-not-overflow", F32 | F64, {"[3] 1 1e20 1", "1e20"}, {.p = 2}, .rounded = true},
    {"squares-do-not-underflow", BF16 | F32, {"[2] 0x3p-100 0x4p-100", "0x5p-100"}, {.p = 2},
     .rounded = true},
    {"high-powers-do-not-overflow", FLOATS, {"[2] 3 4", "4.0000000000000128288"}, {.p = 100},
     .rounded = true},
    {"float32-holds-what-float16-cannot", F16, {"[4] 60000", "float32 120000"}, {.p = 2}, .rounded = true},
    {"infinity-is-not-nan", FLOATS, {"[2] 3 -inf", "inf"}, .attributes = {.p = 2}},
    {"nan-reaches-order-1", FLOATS, {"[2, 2] nan 0 0 nan", "[2] nan"}, .attributes = {.p = 1}},
    {"nan-reaches-order-2", FLOATS, {"[2, 2] nan 0 0 nan", "[2] nan"}, .attributes = {.p = 2}},
    {"nan-reaches-order-3", FLOATS, {"[2, 2] nan 0 0 nan", "[2] nan"}, .attributes = {.p = 3}},
    {"nan-reaches-the-largest", FLOATS, {"[2, 2] nan 0 0 nan", "[2] nan"}, .attributes = {.p = INFINITY}},
    {"nan-reaches-the-smallest", FLOATS, {"[2, 2] nan 0 0 nan", "[2] nan"}, .attributes = {.p = -INFINITY}},
    {"order-0-counts", FLOATS, {"[5] nan -0 inf 0 -3", "3"}, .attributes = {.p = 0}},
    {"nothing-in-order-0", FLOATS, {"[0, 2]", "[2] 0"}, .attributes = {.p = 0}},
    {"nothing-in-order-2", FLOATS, {"[0, 2]", "[2] 0"}, .attributes = {.p = 2}},
    {"nothing-in-order-minus-1", FLOATS, {"[0, 2]", "[2] inf"}, .attributes = {.p = -1}},
    {"the-largest-of-nothing", FLOATS, {"[0, 2]", "[2] 0"}, .attributes = {.p = INFINITY}},
    {"the-smallest-of-nothing", FLOATS, {"[0, 2]", "[2] inf"}, .attributes = {.p = -INFINITY}},
    {0},
};
/* clang-format on */

static xg_value *record(xg_tape *tape, const struct formula_arguments *arguments)
{
    return xg_tape_p_norm(tape, arguments->x, arguments->attributes.p, arguments->attributes.axis);
}

static const struct formula formulas[] = {
    {"p_norm-minus-inf", record, .attributes.p = -INFINITY, .special = KINK_AT_ZERO},
    {"p_norm-minus-1.5", record, .attributes.p = -1.5, .special = KINK_AT_ZERO},
    {"p_norm-0", record, .attributes.p = 0, .special = KINK_AT_ZERO},
    {"p_norm-0.5", record, .attributes.p = 0.5, .special = KINK_AT_ZERO},
    {"p_norm-1", record, .attributes.p = 1, .special = KINK_AT_ZERO},
    {"p_norm-1.5", record, .attributes.p = 1.5, .special = KINK_AT_ZERO},
    {"p_norm-2", record, .attributes.p = 2, .special = SMOOTH_AT_ZERO},
    {"p_norm-3", record, .attributes.p = 3, .special = KINK_AT_ZERO},
    {"p_norm-4", record, .attributes.p = 4, .special = SMOOTH_AT_ZERO},
    {"p_norm-6.5", record, .attributes.p = 6.5, .special = SMOOTH_AT_ZERO},
    {"p_norm-inf", record, .attributes.p = INFINITY, .special = KINK_AT_ZERO},
    {0},
};

const struct oracle p_norm_oracle = {
    .generate = generate_norm,
    .expect = expect_norm,
    .variants = COUNT_OF(orders),
    .shapes = {[OUT] = SHAPE_REDUCED},
    .worked = worked,
    .formulas = formulas,
};

static void generate_total(struct generator *gen)
{
    gen->axis = XG_ALL_AXES;
    generate_x(gen, true);
    generate_list_count(gen);
    generate_output(gen, OUT, &(struct shape){0});
}

static void expect_total(struct trial *trial, const struct test_case *test, struct expected *expected)
{
    xg_attributes attributes = {.axis = XG_ALL_AXES, .p = test->attributes.p};
    expected[OUT] = exact_norms(trial, &test->operands[X].array, attributes);
}

/* clang-format off */
static const struct worked_case worked_total[] = {
    {"float32-holds-what-float16-cannot", F16, {"[4] 60000", "float32 120000"}, {.p = 2, .count = 2},
     .rounded = true},
    {"squares-do-not-overflow", BF16 | F32, {"[4] 0x1p100", "0x1p101"}, {.p = 2, .count = 3}, .rounded = true},
    {"counts-add-up", FLOATS, {"[4] 1 0 nan 2", "3"}, .attributes = {.p = 0, .count = 2}},
    {"an-empty-list", FLOATS, {"[0]", "0"}, .attributes = {.p = 2}},
    {"an-empty-list-in-order-minus-1", FLOATS, {"[0]", "inf"}, .attributes = {.p = -1}},
    {0},
};
/* clang-format on */

const struct oracle total_norm_oracle = {
    .generate = generate_total,
    .expect = expect_total,
    .variants = COUNT_OF(orders),
    .shapes = {[OUT] = SHAPE_SCALAR},
    .worked = worked_total,
};

static void generate_norm_grad(struct generator *gen)
{
    const struct test_case *test = &gen->test;
    struct shape shape = generate_x(gen, false);
    if (random_chance(gen->random, 0.5)) {
        struct expected out = exact_norms(gen->trial, &test->operands[X].array, test->attributes);
        struct array rounded = expected_round(gen->trial, &out, operand_dtype(test, OUT), &shape);
        /* Retry until the layout has no zero stride, which would give a slice the norm of another. */
        while (generate_input(gen, OUT, rounded)->bytes != rounded.bytes)
            continue;
    }
    generate_input(gen, OUT_GRAD, generate_values(gen, operand_dtype(test, OUT_GRAD), &shape, 0));
    generate_gradient(gen, X_GRAD, &gen->shape, random_chance(gen->random, 0.2));
}

static void expect_norm_grad(struct trial *trial, const struct test_case *test, struct expected *expected)
{
    const struct array *x = &test->operands[X].array, *out = &test->operands[OUT].array;
    struct expected norms =
        out->dtype ? expected_from(trial, out, 0) : exact_norms(trial, x, test->attributes);
    struct expected result = expected[X_GRAD] = expected_create(trial, x->count);
    struct slices slices = shape_slices(&x->shape, test->attributes.axis);
    extended p = test->attributes.p;
    for (int64_t slice = 0; slice < slices.count; slice++) {
        int64_t start = slice_start(slices, slice), end = start + slices.length * slices.step, ties = 0;
        extended norm = norms.values[slice], g = array_get(&test->operands[OUT_GRAD].array, slice);
        bool finite = isfinite(norm);
        for (int64_t i = start; i < end; i += slices.step) {
            extended magnitude = fabsl(array_get(x, i));
            ties += magnitude == norm;
            finite = finite && isfinite(magnitude);
        }
        for (int64_t i = start; i < end; i += slices.step) {
            extended value = array_get(x, i), weight, growth = 1;
            result.values[i] = p != 0 && isnan(value) ? NAN : 0;
            result.scales[i] = p == 0 || finite || isnan(value) ? EXACT : UNSPECIFIED;
            if (p == 0 || !finite || value == 0 || norm == 0)
                continue;
            if (isinf(p)) {
                weight = fabsl(value) == norm ? 1 / (extended)ties : 0;
            } else {
                extended logarithm = logl(fabsl(value) / norm);
                weight = expl((p - 1) * logarithm);
                growth = (1 + fabsl(p - 1) * (1 + norms.scales[slice] / norm)) * exp_widening(logarithm);
            }
            result.values[i] = value < 0 ? -g * weight : g * weight;
            result.scales[i] = fabsl(g) * weight * growth + underflow_scale(test->dtype, fabsl(g));
        }
    }
}

/* clang-format off */
static const struct worked_case worked_grad[] = {
    {"squares-do-not-overflow", F32 | F64, {"[3] 1 1e20 -1", NULL, "1", "[3] 1e-20 1 -1e-20"},
     {.p = 2}, .rounded = true},
    {"the-norm-itself-may-not-fit", F16, {"[4] 60000", NULL, "1", "[4] 0.5"}, {.p = 2}, .rounded = true},
    {"the-norm-itself-may-not-fit", BF16 | F32, {"[4] 3e38", NULL, "1", "[4] 0.5"}, {.p = 2},
     .rounded = true},
    {"cubes-do-not-overflow", F16 | F32 | F64,
     {"[2] 300 400", NULL, "1", "[2] 0.4448513517305355293 0.7908468475209520521"}, {.p = 3}, .rounded = true},
    {"there-is-no-epsilon", FLOATS,
     {"[2] 0x3p-23 0x4p-23", NULL, "1", "[2] 0.4448513517305355293 0.7908468475209520521"}, {.p = 3},
     .rounded = true},
    {"a-zero-norm-gives-zero", FLOATS,
     {"[2, 2] 0 3 0 -4", NULL, "[2] 5", "[2, 2] 0 3 0 -4"}, {.p = 2}, .rounded = true},
    {"a-zero-entry-gets-zero", FLOATS, {"[3] 4 0 -1", NULL, "2", "[3] 3 0 -6"}, {.p = 0.5},
     .rounded = true},
    {"the-largest-share", FLOATS, {"[4] -7 7 1 7", NULL, "3", "[4] -1 1 0 1"},
     {.p = INFINITY}, .rounded = true},
    {"the-smallest-share", FLOATS, {"[3] 7 -1 1", "1", "4", "[3] 0 -2 2"}, {.p = -INFINITY},
     .rounded = true},
    {0},
};
/* clang-format on */

const struct oracle p_norm_grad_oracle = {
    .generate = generate_norm_grad,
    .expect = expect_norm_grad,
    .variants = COUNT_OF(orders),
    .shapes = {[OUT] = SHAPE_REDUCED, [OUT_GRAD] = SHAPE_REDUCED},
    .worked = worked_grad,
};
