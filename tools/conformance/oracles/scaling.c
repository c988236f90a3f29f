/* The oracles of clip_by_norm and scale_add. */
#include "tools/conformance/oracle.h"

enum { X, NORM, OUT };
enum { Y = 1 };

/* These are the norms that cases take, as multiples of the limit. */
static const double excesses[] = {3.3, 0.5, 1.01, 1, 700, 0, NAN, INFINITY};

static void generate_clip(struct generator *gen)
{
    static const double limits[] = {1, 0.25, 5};
    struct test_case *test = &gen->test;
    test->attributes.limit = RANDOM_PICK(gen->random, limits);
    generate_list_count(gen);
    struct array norm = array_create(gen->trial, operand_dtype(test, NORM), &(struct shape){0});
    array_set(&norm, 0, test->attributes.limit * excesses[next_variant(gen, COUNT_OF(excesses))]);
    generate_input(gen, X, generate_values(gen, test->dtype, &gen->shape, ANY_SPECIAL));
    generate_input(gen, NORM, norm);
    generate_output(gen, OUT, &gen->shape);
}

static void expect_clip(struct trial *trial, const struct test_case *test, struct expected *expected)
{
    const struct array *x = &test->operands[X].array;
    extended norm = array_get(&test->operands[NORM].array, 0), limit = test->attributes.limit;
    if (norm <= limit) {
        expected[OUT] = (struct expected){.bits = *x};
        return;
    }
    struct expected result = expected[OUT] = expected_from(trial, x, 0);
    for (int64_t i = 0; i < x->count; i++) {
        result.values[i] *= limit / norm;
        result.scales[i] = fabsl(result.values[i]);
    }
}

/* clang-format off */
static const struct worked_case worked_clip[] = {
    {"there-is-no-epsilon", FLOATS, {"[2] 6 8", "10", "[2] 3 4"}, .attributes = {.limit = 5, .count = 2}},
    {"a-zero-norm-is-within", FLOATS, {"[2] 0", "0", "[2] 0"}, .attributes = {.limit = 1, .count = 1}},
    {"an-infinite-limit-clips-nothing", FLOATS, {"[2] inf 3", "inf", "[2] inf 3"},
     .attributes = {.limit = INFINITY, .count = 1}},
    {"a-nan-norm-gives-nan", FLOATS, {"[2] 0 3", "nan", "[2] nan"}, .attributes = {.limit = 1, .count = 1}},
    {"a-norm-beyond-float16", F16, {"[2] 32768", "float32 131072", "[2] 1"},
     .attributes = {.limit = 4, .count = 1}},
    {0},
};
/* clang-format on */

const struct oracle clip_by_norm_oracle = {
    .generate = generate_clip,
    .expect = expect_clip,
    .variants = COUNT_OF(excesses),
    .shapes = {[NORM] = SHAPE_SCALAR},
    .worked = worked_clip,
};

static void generate_scale_add(struct generator *gen)
{
    static const double factors[] = {1, 1, 0, -0.001, 0.999, 3e-5, -7};
    struct test_case *test = &gen->test;
    test->attributes.a = RANDOM_PICK(gen->random, factors);
    test->attributes.b = RANDOM_PICK(gen->random, factors);
    for (int i = X; i <= Y; i++) {
        struct shape shape = generate_narrower(gen, 0.2);
        generate_input(gen, i, generate_values(gen, operand_dtype(test, i), &shape, ANY_SPECIAL));
    }
    generate_output(gen, OUT, &gen->shape);
}

static void expect_scale_add(struct trial *trial, const struct test_case *test, struct expected *expected)
{
    const struct shape *shape = &test->operands[OUT].array.shape;
    struct array x = array_broadcast(trial, &test->operands[X].array, shape);
    struct array y = array_broadcast(trial, &test->operands[Y].array, shape);
    struct expected result = expected[OUT] = expected_create(trial, x.count);
    extended a = test->attributes.a, b = test->attributes.b;
    for (int64_t i = 0; i < x.count; i++) {
        extended first = a * array_get(&x, i), second = b * array_get(&y, i);
        result.values[i] = first + second;
        result.scales[i] = fabsl(first) + fabsl(second) + underflow_scale(test->dtype, fabsl(a) + fabsl(b));
    }
}

/* clang-format off */
static const struct worked_case worked_scale_add[] = {
    {"zero-does-not-hide-nan", FLOATS, {"[2] nan 1", "[2] 1 inf", "[2] nan"}, .attributes = {.a = 0, .b = 0}},
    {"the-factors-keep-their-bits", F16 | BF16, {"4096", "4096", "1"}, .attributes = {.a = 1 + 0x1p-12, .b = -1}},
    {"a-small-step-reaches-float32", F16 | BF16, {"1", "float32 1", "float32 0x1.00001p0"},
     .attributes = {.a = 0x1p-20, .b = 1}},
    {0},
};
/* clang-format on */

const struct oracle scale_add_oracle = {
    .generate = generate_scale_add,
    .expect = expect_scale_add,
    .worked = worked_scale_add,
};
