/* The oracles of cross_entropy and its gradient. */
#include "tools/conformance/oracle.h"

enum { X, LABELS, LOSS_GRAD, LOSS, X_GRAD };
enum { FORWARD_LOSS = 2 };

enum { FLAG_SETS = 4, SMOOTHINGS = 3 };

static bool is_ignored(const struct test_case *test, int64_t slice)
{
    return test->attributes.flags & XG_LOSS_IGNORE &&
           array_get(&test->operands[LABELS].array, slice) == (extended)test->attributes.ignore;
}

static extended divisor_of(const struct test_case *test)
{
    int64_t count = 0;
    for (int64_t slice = 0; slice < test->operands[LABELS].array.count; slice++)
        count += !is_ignored(test, slice);
    return test->attributes.flags & XG_LOSS_MEAN && count > 0 ? (extended)count : 1;
}

/* Returns the share of class `index` in the target of a slice of `classes` elements. */
static extended target_of(const struct test_case *test, int64_t slice, int64_t index, int64_t classes)
{
    extended smoothing = test->attributes.smoothing;
    bool is_label = array_get(&test->operands[LABELS].array, slice) == (extended)index;
    return (is_label ? 1 - smoothing : 0) + smoothing / (extended)classes;
}

static const extended *exact_log_softmax(struct trial *trial, const struct test_case *test)
{
    struct expected expected[XG_MAX_OPERANDS];
    log_softmax_oracle.expect(trial, test, expected);
    return expected[xg_first_output(xg_signature_of(XG_OP_LOG_SOFTMAX))].values;
}

/* Expects the loss of each slice, or their sum if `loss` has rank 0. */
static struct expected exact_loss(struct trial *trial, const struct test_case *test,
                                  const extended *logarithms, const struct array *loss)
{
    struct expected result = expected_create(trial, loss->count);
    struct slices slices = shape_slices(&test->operands[X].array.shape, test->attributes.axis);
    extended divisor = divisor_of(test);
    for (int64_t slice = 0; slice < slices.count; slice++) {
        if (is_ignored(test, slice))
            continue;
        struct sum total = {0};
        for (int64_t n = 0, i = slice_start(slices, slice); n < slices.length; n++, i += slices.step) {
            extended target = target_of(test, slice, n, slices.length);
            if (target != 0)
                sum_add(&total, -target * logarithms[i]);
        }
        int64_t into = loss->shape.rank > 0 ? slice : 0;
        result.values[into] += sum_total(total) / divisor;
        result.scales[into] += (1 + fabsl(sum_total(total))) / divisor;
    }
    return result;
}

/* Generates the attributes, x and labels, and returns the shape of labels. */
static struct shape generate_inputs(struct generator *gen)
{
    static const double smoothings[SMOOTHINGS] = {0, 0.1, 0}, shares_ignored[] = {0.05, 0.3, 0.85, 1};
    xg_attributes *attributes = &gen->test.attributes;
    *attributes = (xg_attributes){.axis = gen->axis, .flags = (uint32_t)next_variant(gen, FLAG_SETS)};
    attributes->smoothing = smoothings[next_variant(gen, SMOOTHINGS)];
    if (attributes->smoothing > 0 && random_chance(gen->random, 0.2))
        attributes->smoothing = 1;
    attributes->ignore = random_chance(gen->random, 0.7) ? -100 : 0;

    /* An empty axis has no valid label. */
    int64_t classes = shape_slices(&gen->shape, gen->axis).length;
    if (classes == 0)
        attributes->flags |= XG_LOSS_IGNORE;
    double ignored = attributes->flags & XG_LOSS_IGNORE ? RANDOM_PICK(gen->random, shares_ignored) : 0;
    struct shape shape = shape_reduce(&gen->shape, gen->axis, random_chance(gen->random, 0.3));
    bool narrow = !random_chance(gen->random, 0.6) && trial_has_dtype(gen->trial, XG_INT32);
    struct array labels = array_create(gen->trial, narrow ? XG_INT32 : XG_INT64, &shape);
    for (int64_t i = 0; i < labels.count; i++) {
        int64_t label = attributes->ignore;
        if (classes > 0 && !random_chance(gen->random, ignored)) {
            /* The ends of a slice often take other paths than its middle. */
            int64_t choices[] = {0, classes - 1, random_below(gen->random, classes)};
            label = choices[random_chance(gen->random, 0.6) ? 2 : random_below(gen->random, 2)];
        }
        array_set(&labels, i, (extended)label);
    }
    generate_input(gen, X, generate_logits(gen));
    generate_input(gen, LABELS, labels);
    return shape;
}

static void generate_loss(struct generator *gen, int index, const struct shape *labels)
{
    generate_output(gen, index, random_chance(gen->random, 0.6) ? labels : &(struct shape){0});
}

static void generate_cross_entropy(struct generator *gen)
{
    struct shape labels = generate_inputs(gen);
    generate_loss(gen, FORWARD_LOSS, &labels);
}

static void expect_cross_entropy(struct trial *trial, const struct test_case *test,
                                 struct expected *expected)
{
    expected[FORWARD_LOSS] =
        exact_loss(trial, test, exact_log_softmax(trial, test), &test->operands[FORWARD_LOSS].array);
}

/* clang-format off */
static const struct worked_case worked[] = {
    {"a-wide-gap-is-finite", FLOATS, .operands = {"[2] 0 90", "0", "90"}, .rounded = true},
    {"a-large-offset-cancels", BF16 | F32 | F64, {"[2] 0x1p100", "1", "0.69314718055994530942"},
     {.smoothing = 0.5}, .rounded = true},
    {"a-masked-class-is-harmless", FLOATS, .operands = {"[2] 3 -inf", "0", "0"}},
    {"a-masked-class-cannot-be-smoothed", FLOATS, {"[2] 3 -inf", "0", "inf"}, .attributes = {.smoothing = 0.1}},
    {"the-mean-skips-the-ignored", FLOATS, {"[3, 2] 0 64 nan nan 128 0", "[3] 0 -100 1", "96"},
     {.axis = 1, .flags = XG_LOSS_MEAN | XG_LOSS_IGNORE, .ignore = -100}, .rounded = true},
    {"the-mean-of-nothing-is-zero", FLOATS, {"[2, 2] nan", "int32 [2] 7", "0"},
     .attributes = {.flags = XG_LOSS_MEAN | XG_LOSS_IGNORE, .ignore = 7}},
    {"float32-holds-what-float16-cannot", F16, {"[2] -60000 60000", "0", "float32 120000"}, .rounded = true},
    {0},
};
/* clang-format on */

static xg_value *record(xg_tape *tape, const struct formula_arguments *arguments)
{
    const xg_attributes *attributes = &arguments->attributes;
    xg_loss_options options = {sizeof options, attributes->flags, attributes->ignore,
                               attributes->smoothing};
    return xg_tape_cross_entropy(tape, arguments->x, arguments->labels, attributes->axis, &options);
}

static const struct formula formulas[] = {
    {"cross_entropy", .record = record},
    {"smoothed-mean-cross_entropy", record,
     .attributes = {.flags = XG_LOSS_MEAN | XG_LOSS_IGNORE, .ignore = 1, .smoothing = 0.2}},
    {0},
};

const struct oracle cross_entropy_oracle = {
    .generate = generate_cross_entropy,
    .expect = expect_cross_entropy,
    .variants = FLAG_SETS * SMOOTHINGS,
    .shapes = {[LABELS] = SHAPE_REDUCED, [FORWARD_LOSS] = SHAPE_REDUCED},
    .worked = worked,
    .formulas = formulas,
};

static void generate_cross_entropy_grad(struct generator *gen)
{
    struct shape labels = generate_inputs(gen);
    if (random_chance(gen->random, 0.7)) {
        struct shape shape = labels;
        if (random_chance(gen->random, 0.3))
            shape.rank = 0;
        else if (shape.rank > 0 && random_chance(gen->random, 0.2))
            shape.extents[0] = 1;
        generate_input(gen, LOSS_GRAD,
                       generate_values(gen, operand_dtype(&gen->test, LOSS_GRAD), &shape, NANS));
    }
    if (random_chance(gen->random, 0.6))
        generate_loss(gen, LOSS, &labels);
    generate_gradient(gen, X_GRAD, &gen->shape, random_chance(gen->random, 0.2));
}

/* The gradient is loss_grad * (softmax(x) - target). Its scale is the same with every term taken
 * positive. */
static void expect_cross_entropy_grad(struct trial *trial, const struct test_case *test,
                                      struct expected *expected)
{
    const struct operand *operands = test->operands;
    const extended *logarithms = exact_log_softmax(trial, test);
    if (operands[LOSS].array.dtype)
        expected[LOSS] = exact_loss(trial, test, logarithms, &operands[LOSS].array);

    struct array loss_grad = operands[LOSS_GRAD].array;
    if (loss_grad.dtype)
        loss_grad = array_broadcast(trial, &loss_grad, &operands[LABELS].array.shape);
    struct expected result = expected[X_GRAD] = expected_create(trial, operands[X].array.count);
    struct slices slices = shape_slices(&operands[X].array.shape, test->attributes.axis);
    extended divisor = divisor_of(test);
    for (int64_t slice = 0; slice < slices.count; slice++) {
        extended weight = (loss_grad.dtype ? array_get(&loss_grad, slice) : 1) / divisor;
        bool ignored = is_ignored(test, slice);
        for (int64_t n = 0, i = slice_start(slices, slice); n < slices.length; n++, i += slices.step) {
            extended probability = exp_or_zero(logarithms[i]),
                     target = target_of(test, slice, n, slices.length);
            result.values[i] = ignored ? 0 : weight * (probability - target);
            result.scales[i] = ignored
                                   ? EXACT
                                   : fabsl(weight) * (probability * exp_widening(logarithms[i]) + target) +
                                         underflow_scale(test->dtype, fabsl(weight));
        }
    }
}

/* clang-format off */
static const struct worked_case worked_grad[] = {
    {"four-equal-classes", FLOATS, {"[4] 7", "2", "4", "1.3862943611198906188", "[4] 1 1 -3 1"}, .rounded = true},
    {"a-smoothed-target", FLOATS, {"[4] 7", "2", "8", NULL, "[4] 1 1 -3 1"}, {.smoothing = 0.5}, .rounded = true},
    {"an-ignored-slice-gets-zeros", FLOATS, {"[2, 2] nan inf 1 1", "[2] -1 0", "[2] nan 2", NULL, "[2, 2] 0 0 -1 1"},
     {.axis = 1, .flags = XG_LOSS_MEAN | XG_LOSS_IGNORE, .ignore = -1}, .rounded = true},
    {0},
};
/* clang-format on */

const struct oracle cross_entropy_grad_oracle = {
    .generate = generate_cross_entropy_grad,
    .expect = expect_cross_entropy_grad,
    .variants = FLAG_SETS * SMOOTHINGS,
    .shapes = {[LABELS] = SHAPE_REDUCED, [LOSS_GRAD] = SHAPE_REDUCED, [LOSS] = SHAPE_REDUCED},
    .worked = worked_grad,
};
