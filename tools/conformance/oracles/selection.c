/* The oracles of masked_select, of its inverse masked_scatter, and of their gradients. */
#include "tools/conformance/oracle.h"

enum { X, MASK, OUT, COUNT };
enum { GRAD_MASK, OUT_GRAD, X_GRAD, SOURCE_GRAD };
enum { SOURCE = 2, SCATTERED, SCATTER_COUNT };

/* The variants differ in the length of the compressed operand. It is exact in
 * those called UNCOUNTED and COUNTED, and only the UNCOUNTED ones have no count. NO_OUTPUT comes last so
 * that a case that needs the operand can choose among those before it. */
enum { UNCOUNTED, COUNTED, TOO_SHORT, UNCOUNTED_AGAIN, TOO_LONG, NO_OUTPUT, VARIANTS };

static int64_t count_selected(const struct array *mask, const struct shape *x)
{
    struct shape full = shape_broadcast(&mask->shape, x);
    int64_t count = 0;
    for (int64_t i = 0; i < mask->count; i++)
        count += mask->bytes[i] != 0;
    return count == 0 ? 0 : count * (shape_count(&full) / mask->count);
}

/* Generates the count if `variant` has one, and returns the shape of the compressed operand for a mask that
 * selects `selected` elements. */
static struct shape generate_compressed_shape(struct generator *gen, int variant, int64_t selected)
{
    static const int64_t widths[] = {2, 3, 4, 16, 17};
    int64_t length = selected, margin = random_chance(gen->random, 0.5) ? 1 : selected / 2 + 1;
    if (variant == TOO_SHORT)
        length = selected > margin ? selected - margin : 0;
    if (variant == TOO_LONG)
        length = selected + (margin > 1 ? margin + 70 : 1);
    if (variant != UNCOUNTED && variant != UNCOUNTED_AGAIN) {
        int count = operand_named(gen->test.signature, "count");
        generate_output(gen, count, &(struct shape){0});
        gen->test.operands[count].layout.on_host = random_chance(gen->random, 0.4);
    }
    int64_t width = RANDOM_PICK(gen->random, widths);
    return length % width == 0 ? (struct shape){2, {length / width, width}} : (struct shape){1, {length}};
}

static struct expected expect_count(struct trial *trial, int64_t selected)
{
    struct expected result = expected_create(trial, 1);
    result.values[0] = (extended)selected;
    result.scales[0] = EXACT;
    return result;
}

static void generate_select(struct generator *gen)
{
    int variant = next_variant(gen, gen->smooth ? NO_OUTPUT : VARIANTS);
    struct shape x = generate_narrower(gen, 0.2), mask = generate_mask_shape(gen, 0.45);
    generate_input(gen, X, generate_values(gen, gen->test.dtype, &x, ANY_SPECIAL));
    int64_t selected = count_selected(generate_input(gen, MASK, generate_mask(gen, &mask)), &x);
    struct shape out = generate_compressed_shape(gen, variant, selected);
    if (variant != NO_OUTPUT)
        generate_output(gen, OUT, &out);
}

/* Returns the elements of `expanded` under `mask`, in an array of `shape`. */
static struct array compress(struct trial *trial, const struct array *expanded, const struct array *mask,
                             const struct shape *shape)
{
    struct shape full = shape_broadcast(&expanded->shape, &mask->shape);
    struct array x = array_broadcast(trial, expanded, &full), flags = array_broadcast(trial, mask, &full);
    struct array out = array_create(trial, x.dtype, shape);
    for (int64_t i = 0, next = 0; i < x.count && next < out.count; i++)
        if (flags.bytes[i])
            memcpy(array_at(&out, next++), array_at(&x, i), x.width);
    return out;
}

/* Overwrites the elements of `expanded` under `mask` with those of `compressed`, and then with zeros. */
static void expand(struct trial *trial, const struct array *compressed, const struct array *mask,
                   const struct array *expanded)
{
    struct array flags = array_broadcast(trial, mask, &expanded->shape);
    for (int64_t i = 0, next = 0; i < expanded->count; i++) {
        if (flags.bytes[i] && next < compressed->count)
            memcpy(array_at(expanded, i), array_at(compressed, next++), expanded->width);
        else if (flags.bytes[i])
            memset(array_at(expanded, i), 0, expanded->width);
    }
}

static void expect_select(struct trial *trial, const struct test_case *test, struct expected *expected)
{
    const struct array *x = &test->operands[X].array, *mask = &test->operands[MASK].array;
    expected[OUT] = (struct expected){.bits = compress(trial, x, mask, &test->operands[OUT].array.shape)};
    expected[COUNT] = expect_count(trial, count_selected(mask, &x->shape));
}

/* clang-format off */
static const struct worked_case worked[] = {
    {"order-ignores-strides", REALS,
     .operands = {"[2, 3] {1, 2} 1 2 3 4 5 6", "[2, 3] {1, 2} 0 1 1 1 1 0", "[4] 2 3 4 5"}},
    {"whole-rows", REALS, .operands = {"[3, 2] 1 2 3 4 5 6", "[3, 1] 1 0 1", "[2, 2] 1 2 5 6", "4"}},
    {"any-byte-is-true", REALS, .operands = {"[6] 1 2 3 4 5 6", "[6] 128 0 2 255 0 1", "[4] 1 3 4 6"}},
    {"spare-capacity-is-zeroed", REALS, .operands = {"[3] 1 2 3", "[3] 0 1 1", "[4] 2 3 0 0", "2"}},
    {"the-count-ignores-the-capacity", REALS, .operands = {"[4] 1 2 3 4", "[4] 1 0 1 1", "[2] 1 3", "3"}},
    {0},
};
/* clang-format on */

static xg_value *record(xg_tape *tape, const struct formula_arguments *arguments)
{
    return xg_tape_masked_select(tape, arguments->y, arguments->mask);
}

static const struct formula formulas[] = {
    {"masked_select", .record = record},
    {0},
};

const struct oracle masked_select_oracle = {
    .generate = generate_select,
    .expect = expect_select,
    .variants = VARIANTS,
    .shapes = {[OUT] = SHAPE_COMPRESSED, [COUNT] = SHAPE_SCALAR},
    .worked = worked,
    .formulas = formulas,
};

static void generate_select_grad(struct generator *gen)
{
    int variant = next_variant(gen, NO_OUTPUT);
    bool accumulate = next_variant(gen, 3) == 0;
    struct shape x = generate_narrower(gen, 0.25), mask = generate_mask_shape(gen, 0.45);
    int64_t selected = count_selected(generate_input(gen, GRAD_MASK, generate_mask(gen, &mask)), &x);
    struct shape out = generate_compressed_shape(gen, variant, selected);
    generate_input(gen, OUT_GRAD, generate_values(gen, gen->test.dtype, &out, ANY_SPECIAL));
    generate_gradient(gen, X_GRAD, &x, accumulate);
}

static void expect_select_grad(struct trial *trial, const struct test_case *test, struct expected *expected)
{
    const struct array *out_grad = &test->operands[OUT_GRAD].array,
                       *mask = &test->operands[GRAD_MASK].array;
    const struct shape *x = &test->operands[X_GRAD].array.shape;
    struct shape full = shape_broadcast(x, &mask->shape);
    struct array terms = array_create(trial, out_grad->dtype, &full);
    expand(trial, out_grad, mask, &terms);
    expected[X_GRAD] = expected_sum(trial, &terms, x);
    expected[COUNT] = expect_count(trial, count_selected(mask, x));
}

/* clang-format off */
static const struct worked_case worked_grad[] = {
    {"order-ignores-strides", REALS,
     .operands = {"[2, 3] {1, 2} 0 1 1 1 1 0", "[4] 1 2 3 4", "[2, 3] {1, 2} 0 1 2 3 4 0"}},
    {"x-is-smaller-than-the-mask", REALS, .operands = {"[3, 2] 1 1 0 1 1 0", "[4] 1 2 4 8", "[2] 9 6"}},
    {"any-byte-is-true", REALS, .operands = {"[6] 128 0 2 255 0 1", "[4] 1 2 3 4", "[6] 1 0 2 3 0 4"}},
    {"each-part-goes-back", COMPLEXES, .operands = {"[3] 1 0 1", "[2] 1 2 3 4", "[3] 1 2 0 0 3 4"}},
    {"each-bool-goes-back", BIT(XG_BOOL), .operands = {"[4] 1 0 1 1", "[3] 0 1 1", "[4] 0 0 1 1"}},
    {"one-gradient-for-all", REALS, .operands = {"[3] 1 0 1", "[2] {0} 5", "[3] 5 0 5"}},
    {"nothing-selected-gives-zeros", XG_EVERY_DTYPE, .operands = {"[3] 0", "[0]", "[3] 0"}},
    {"the-dropped-get-zero", REALS, .operands = {"[4] 1 0 1 1", "[2] 5 6", "[4] 5 0 6 0", "3"}},
    {"no-output-is-no-work", F32, .operands = {"[2] 1 0", "[1] 5"}},
    {0},
};
/* clang-format on */

const struct oracle masked_select_grad_oracle = {
    .generate = generate_select_grad,
    .expect = expect_select_grad,
    .variants = NO_OUTPUT * 3,
    .shapes = {[OUT_GRAD] = SHAPE_COMPRESSED, [COUNT] = SHAPE_SCALAR},
    .worked = worked_grad,
};

static void generate_scatter(struct generator *gen)
{
    int variant = next_variant(gen, NO_OUTPUT);
    struct shape x = generate_narrower(gen, 0.2), mask = generate_mask_shape(gen, 0.45);
    generate_input(gen, X, generate_values(gen, gen->test.dtype, &x, ANY_SPECIAL));
    int64_t selected = count_selected(generate_input(gen, MASK, generate_mask(gen, &mask)), &gen->shape);
    struct shape source = generate_compressed_shape(gen, variant, selected);
    generate_input(gen, SOURCE, generate_values(gen, gen->test.dtype, &source, ANY_SPECIAL));
    generate_output(gen, SCATTERED, &gen->shape);
}

static void expect_scatter(struct trial *trial, const struct test_case *test, struct expected *expected)
{
    const struct operand *operands = test->operands;
    struct array out = array_broadcast(trial, &operands[X].array, &operands[SCATTERED].array.shape);
    expand(trial, &operands[SOURCE].array, &operands[MASK].array, &out);
    expected[SCATTERED] = (struct expected){.bits = out};
    expected[SCATTER_COUNT] = expect_count(trial, count_selected(&operands[MASK].array, &out.shape));
}

/* clang-format off */
static const struct worked_case worked_scatter[] = {
    {"order-ignores-strides", REALS,
     .operands = {"[2, 3] 9", "[2, 3] {1, 2} 0 1 1 1 1 0", "[2, 2] {1, 2} 1 2 3 4", "[2, 3] {1, 2} 9 1 2 3 4 9"}},
    {"whole-rows", REALS, .operands = {"[2] 8 9", "[3, 1] 1 0 1", "[4] 1 2 3 4", "[3, 2] 1 2 8 9 3 4", "4"}},
    {"places-past-the-capacity-get-zero", REALS,
     .operands = {"[4] 9", "[4] 1 0 1 1", "[2] 5 6", "[4] 5 9 6 0", "3"}},
    {0},
};
/* clang-format on */

static xg_value *record_scatter(xg_tape *tape, const struct formula_arguments *arguments)
{
    xg_value *source = xg_tape_masked_select(tape, arguments->x, arguments->mask);
    return xg_tape_masked_scatter(tape, arguments->y, arguments->mask, source);
}

static const struct formula scatter_formulas[] = {
    {"masked_scatter", .record = record_scatter},
    {0},
};

const struct oracle masked_scatter_oracle = {
    .generate = generate_scatter,
    .expect = expect_scatter,
    .variants = NO_OUTPUT,
    .shapes = {[SOURCE] = SHAPE_COMPRESSED, [SCATTER_COUNT] = SHAPE_SCALAR},
    .worked = worked_scatter,
    .formulas = scatter_formulas,
};

static void generate_scatter_grad(struct generator *gen)
{
    int variant = next_variant(gen, VARIANTS);
    struct shape x = generate_narrower(gen, 0.25), mask = generate_mask_shape(gen, 0.45);
    int64_t selected =
        count_selected(generate_input(gen, GRAD_MASK, generate_mask(gen, &mask)), &gen->shape);
    generate_input(gen, OUT_GRAD, generate_values(gen, gen->test.dtype, &gen->shape, ANY_SPECIAL));
    struct shape source = generate_compressed_shape(gen, variant, selected);
    if (random_chance(gen->random, 0.75))
        generate_gradient(gen, X_GRAD, &x, random_chance(gen->random, 0.2));
    if (variant != NO_OUTPUT)
        generate_gradient(gen, SOURCE_GRAD, &source, random_chance(gen->random, 0.2));
}

static void expect_scatter_grad(struct trial *trial, const struct test_case *test,
                                struct expected *expected)
{
    const struct array *out_grad = &test->operands[OUT_GRAD].array,
                       *mask = &test->operands[GRAD_MASK].array;
    struct test_case of_fill = *test;
    of_fill.operands[SOURCE_GRAD] = (struct operand){0};
    masked_fill_grad_oracle.expect(trial, &of_fill, expected);
    expected[SOURCE_GRAD] = (struct expected){
        .bits = compress(trial, out_grad, mask, &test->operands[SOURCE_GRAD].array.shape)};
    expected[SCATTER_COUNT] = expect_count(trial, count_selected(mask, &out_grad->shape));
}

/* clang-format off */
static const struct worked_case worked_scatter_grad[] = {
    {"the-count-ignores-the-capacity", XG_EVERY_DTYPE, .operands = {"[3] 1", "[3] 1", "[3] 0", "[2] 1", "3"}},
    {"each-element-goes-one-way", FLOATS,
     .operands = {"[4] 1 0 1 0", "[4] nan 2 3 inf", "[4] 0 2 0 inf", "[2] nan 3", "2"}},
    {0},
};
/* clang-format on */

const struct oracle masked_scatter_grad_oracle = {
    .generate = generate_scatter_grad,
    .expect = expect_scatter_grad,
    .variants = VARIANTS,
    .shapes = {[SOURCE_GRAD] = SHAPE_COMPRESSED, [SCATTER_COUNT] = SHAPE_SCALAR},
    .worked = worked_scatter_grad,
};
