/* The oracles of masked_softmax and its gradient. */
#include "tools/conformance/oracle.h"

enum { X, MASK, OUT };
enum { GRAD_OUT, OUT_GRAD, X_GRAD };

/* Returns whether XG_SOFTMAX_CAUSAL hides element `index` of an array of `shape`. */
static bool is_in_the_future(const struct shape *shape, const xg_attributes *attributes, int64_t index)
{
    if (!(attributes->flags & XG_SOFTMAX_CAUSAL))
        return false;
    int64_t columns = shape->extents[shape->rank - 1], rows = shape->extents[shape->rank - 2];
    return index % columns - index / columns % rows > attributes->diagonal;
}

/* The dtype of `mask` is 0 if there is none. */
static struct expected exact_masked_softmax(struct trial *trial, const struct array *logits,
                                            const struct array *mask, const xg_attributes *attributes)
{
    struct array x = array_broadcast(trial, logits, &logits->shape);
    struct array flags = mask->dtype ? array_broadcast(trial, mask, &x.shape) : *mask;
    for (int64_t i = 0; i < x.count; i++)
        if ((flags.dtype && flags.bytes[i]) || is_in_the_future(&x.shape, attributes, i))
            array_set(&x, i, -INFINITY);

    struct expected result = expected_create(trial, x.count);
    struct slices slices = shape_slices(&x.shape, attributes->axis);
    for (int64_t slice = 0; slice < slices.count; slice++) {
        int64_t start = slice_start(slices, slice), end = start + slices.length * slices.step;
        extended max = slice_max(&x, slices, slice);
        struct sum total = {0};
        for (int64_t i = start; i < end && isfinite(max); i += slices.step)
            sum_add(&total, result.values[i] = exp_or_zero(attributes->scale * (array_get(&x, i) - max)));
        for (int64_t i = start; i < end; i += slices.step) {
            extended value = array_get(&x, i);
            bool hidden = value == -INFINITY;
            result.values[i] = hidden ? 0 : isfinite(max) ? result.values[i] / sum_total(total) : NAN;
            result.scales[i] =
                hidden ? EXACT : result.values[i] * exp_widening(attributes->scale * (max - value));
        }
    }
    return result;
}

static void generate_attributes(struct generator *gen)
{
    static const double scales[] = {1, 0.125, 0.08838834764831845, 3};
    static const int64_t diagonals[] = {0, 0, 0, 1, -1, 17, -5, 4000, INT64_MAX, INT64_MIN};
    xg_attributes *attributes = &gen->test.attributes;
    *attributes = (xg_attributes){.axis = gen->axis, .scale = RANDOM_PICK(gen->random, scales)};
    int last = gen->shape.rank - 1;
    if (next_variant(gen, 2) && last > 0 && (gen->axis == last || gen->axis == -1)) {
        attributes->flags = XG_SOFTMAX_CAUSAL;
        attributes->diagonal = RANDOM_PICK(gen->random, diagonals);
        /* With a cache of keys, the last row sees them all. */
        if (random_chance(gen->random, 0.3))
            attributes->diagonal = gen->shape.extents[last] - gen->shape.extents[last - 1];
    }
}

static void generate_masked_softmax(struct generator *gen)
{
    generate_attributes(gen);
    generate_input(gen, X, generate_logits(gen));
    if (next_variant(gen, 3) || gen->mask) {
        struct shape mask = generate_mask_shape(gen, 0.5);
        generate_input(gen, MASK, generate_mask(gen, &mask));
    }
    generate_output(gen, OUT, &gen->shape);
}

static void expect_masked_softmax(struct trial *trial, const struct test_case *test,
                                  struct expected *expected)
{
    expected[OUT] = exact_masked_softmax(trial, &test->operands[X].array, &test->operands[MASK].array,
                                         &test->attributes);
}

/* clang-format off */
static const struct worked_case worked[] = {
    {"a-hidden-row-is-zeros", FLOATS, {"[127] 1 -inf", "[127] 1 0", "[127] 0"}, .attributes = {.scale = 1}},
    {"what-is-hidden-does-not-count", FLOATS, {"[4] nan 5 inf 5", "[4] 1 0 1 0", "[4] 0 0.5 0 0.5"},
     .attributes = {.scale = 1}},
    {"nan-spoils-only-the-visible", FLOATS, {"[4] nan 5 -inf 5", "[4] 0 0 0 1", "[4] nan nan 0 0"},
     .attributes = {.scale = 1}},
    {"a-cache-of-keys", FLOATS, {"[2, 4] 1 1 nan nan 1 1 -inf nan", NULL, "[2, 4] 0.5 0.5 0 0"},
     .attributes = {.axis = 1, .flags = XG_SOFTMAX_CAUSAL, .scale = 1, .diagonal = 1}},
    {"scaling-does-not-overflow", BF16 | F32, {"[2] 3e38 1e38", NULL, "[2] 1 0"}, .attributes = {.scale = 8}},
    {0},
};
/* clang-format on */

static xg_value *record(xg_tape *tape, const struct formula_arguments *arguments)
{
    return xg_tape_masked_softmax(tape, arguments->x, arguments->mask, 0.7, arguments->attributes.axis,
                                  NULL);
}

static xg_value *record_causal(xg_tape *tape, xg_value *x)
{
    xg_softmax_options options = {sizeof options, XG_SOFTMAX_CAUSAL, 1};
    xg_value *matrix = xg_tape_reshape(tape, x, 2, (int64_t[]){xg_tape_tensor(tape, x).shape[0], -1});
    return xg_tape_masked_softmax(tape, matrix, NULL, 1.5, -1, &options);
}

static const struct formula formulas[] = {
    {"masked_softmax", record, .special = PADDING},
    {"causal-softmax", .unary = record_causal, .special = PADDING},
    {0},
};

const struct oracle masked_softmax_oracle = {
    .generate = generate_masked_softmax,
    .expect = expect_masked_softmax,
    .variants = 2 * 3,
    .worked = worked,
    .formulas = formulas,
};

/* Where the op must ignore an input, some cases put a NaN in it. */
static void generate_masked_softmax_grad(struct generator *gen)
{
    const xg_attributes *attributes = &gen->test.attributes;
    xg_dtype dtype = operand_dtype(&gen->test, GRAD_OUT);
    generate_attributes(gen);
    struct array x = generate_logits(gen), mask = generate_mask(gen, &gen->shape);
    struct expected exact = exact_masked_softmax(gen->trial, &x, &mask, attributes);
    struct array out = expected_round(gen->trial, &exact, dtype, &gen->shape);
    struct array out_grad = generate_values(gen, dtype, &gen->shape, NANS | SUBNORMALS);
    bool with_nans = !gen->smooth && random_chance(gen->random, 0.5);
    for (int64_t i = 0; i < out.count && with_nans; i++) {
        if (exact.scales[i] == EXACT)
            array_set(&out_grad, i, NAN);
        if (is_in_the_future(&gen->shape, attributes, i))
            array_set(&out, i, NAN);
    }
    generate_input(gen, GRAD_OUT, out);
    generate_input(gen, OUT_GRAD, out_grad);
    generate_gradient(gen, X_GRAD, &gen->shape, next_variant(gen, 5) == 0);
}

/* The gradient is scale times softmax's, over the entries that are visible and not 0. */
static void expect_masked_softmax_grad(struct trial *trial, const struct test_case *test,
                                       struct expected *expected)
{
    struct test_case visible = *test;
    struct array *out = &visible.operands[GRAD_OUT].array, *out_grad = &visible.operands[OUT_GRAD].array;
    *out = array_broadcast(trial, out, &out->shape);
    *out_grad = array_broadcast(trial, out_grad, &out->shape);
    for (int64_t i = 0; i < out->count; i++) {
        if (array_get(out, i) == 0 || is_in_the_future(&out->shape, &test->attributes, i)) {
            array_set(out, i, 0);
            array_set(out_grad, i, 0);
        }
    }
    softmax_grad_oracle.expect(trial, &visible, expected);
    struct expected result = expected[X_GRAD];
    extended scale = test->attributes.scale;
    for (int64_t i = 0; i < out->count; i++) {
        bool hidden = array_get(out, i) == 0;
        result.values[i] = hidden ? 0 : result.values[i] * scale;
        result.scales[i] = hidden ? EXACT : (result.scales[i] + underflow_scale(test->dtype, 1)) * scale;
    }
}

/* clang-format off */
static const struct worked_case worked_grad[] = {
    {"a-zero-ignores-its-gradient", FLOATS, {"[3] 0.25 0 0.75", "[3] 4 nan 8", "[3] -1.5 0 1.5"},
     .attributes = {.scale = 2}},
    {"the-future-is-ignored", FLOATS, {"[2, 2] 1 nan 0.25 0.75", "[2, 2] 3 inf 4 8", "[2, 2] 0 0 -0.75 0.75"},
     .attributes = {.axis = 1, .flags = XG_SOFTMAX_CAUSAL, .scale = 1}},
    {0},
};
/* clang-format on */

const struct oracle masked_softmax_grad_oracle = {
    .generate = generate_masked_softmax_grad,
    .expect = expect_masked_softmax_grad,
    .variants = 2 * 5,
    .worked = worked_grad,
};
