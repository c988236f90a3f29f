#include "tools/conformance/formulas.h"

static xg_value *scalar_like(xg_tape *tape, xg_value *model, double number)
{
    return xg_tape_scalar(tape, xg_tape_tensor(tape, model).dtype, number);
}

static xg_value *maximum(xg_tape *tape, const struct formula_arguments *arguments)
{
    xg_value *x = arguments->x, *y = arguments->y;
    return xg_tape_masked_fill(tape, x, xg_tape_less(tape, x, y), y);
}

static xg_value *flatten(xg_tape *tape, const struct formula_arguments *arguments)
{
    return xg_tape_reshape(tape, arguments->x, 2, (int64_t[]){1, -1});
}

static xg_value *sum(xg_tape *tape, const struct formula_arguments *arguments)
{
    return xg_tape_sum(tape, arguments->x, arguments->attributes.axis);
}

static xg_value *square(xg_tape *tape, const struct formula_arguments *arguments)
{
    return xg_tape_pow(tape, arguments->x, scalar_like(tape, arguments->x, 2));
}

/* Moves the first axis to the end. */
static xg_value *rotate(xg_tape *tape, xg_value *x)
{
    int axes[XG_MAX_RANK], rank = xg_tape_tensor(tape, x).rank;
    for (int i = 0; i < rank; i++)
        axes[i] = (i + 1) % rank;
    return xg_tape_permute(tape, x, axes);
}

static xg_value *custom_product(xg_tape *tape, xg_value *a, xg_value *b);

static xg_value *product_gradient(void *user, xg_tape *tape, xg_value *const *inputs, size_t index,
                                  xg_value *out_grad)
{
    (void)user;
    return custom_product(tape, out_grad, inputs[1 - index]);
}

/* Multiplies two values of one shape in a custom node, whose gradient is made of custom nodes too. */
static xg_value *custom_product(xg_tape *tape, xg_value *a, xg_value *b)
{
    xg_tensor shape = xg_tape_tensor(tape, a);
    xg_value *product = xg_tape_alloc(tape, shape.dtype, shape.rank, shape.shape);
    xg_tensor target = xg_tape_tensor(tape, product);
    xg_tape_read(tape, xg_tape_multiply(tape, a, b), &target);
    return xg_tape_custom(tape, product, 2, (xg_value *[]){a, b}, product_gradient, NULL);
}

static xg_value *custom(xg_tape *tape, xg_value *x, xg_value *y)
{
    return custom_product(tape, x, xg_tape_add(tape, x, y));
}

const struct formula tape_formulas[] = {
    {"reshape", .record = flatten},
    {"permute", .unary = rotate},
    {"custom", .binary = custom},
    {"sum", .record = sum},
    {"add", .binary = xg_tape_add},
    {"subtract", .binary = xg_tape_subtract},
    {"multiply", .binary = xg_tape_multiply, .special = SMOOTH_AT_ZERO},
    {"divide", .binary = xg_tape_divide, .special = SMOOTH_AT_ZERO},
    {"pow", .binary = xg_tape_pow, .positive = true},
    {"square", .record = square, .special = SMOOTH_AT_ZERO},
    {"less", .record = maximum},
    {"exp", .unary = xg_tape_exp, .special = PADDING},
    {"log", .unary = xg_tape_log, .positive = true},
    {"abs", .unary = xg_tape_abs, .special = KINK_AT_ZERO},
    {"sign", .unary = xg_tape_sign, .special = KINK_AT_ZERO},
    {0},
};

/* Puts the formula's special value in about half of the first input. One element of each slice keeps its
 * value. */
static void insert_specials(struct generator *gen, struct point *point)
{
    const struct array *x = &point->inputs[0].array;
    struct slices slices = shape_slices(&x->shape, point->axis);
    for (int64_t slice = 0; slice < slices.count; slice++) {
        int64_t kept = random_below(gen->random, slices.length);
        for (int64_t n = 0, i = slice_start(slices, slice); n < slices.length; n++, i += slices.step) {
            if (n == kept || random_chance(gen->random, 0.5))
                continue;
            array_set(x, i, point->formula->special == PADDING ? -INFINITY : 0);
            for (int k = 0; k < ORDERS && point->formula->special == KINK_AT_ZERO; k++)
                array_set(&point->directions[k][0], i, 0);
        }
    }
    trial_note(gen->trial, "with %s in the first input\n",
               point->formula->special == PADDING ? "-inf" : "zeros");
}

static void generate_point(struct generator *gen, struct point *point)
{
    do
        generate_small_shape(gen, 1 + (int)random_below(gen->random, 3), 40);
    while (shape_slices(&gen->shape, gen->axis).length < 3);
    point->axis = gen->axis;
    point->mask = array_create(gen->trial, XG_BOOL, &gen->shape);
    for (int64_t i = 0; i < point->mask.count; i++)
        point->mask.bytes[i] = random_chance(gen->random, 0.5);
    struct shape reduced = shape_reduce(&gen->shape, gen->axis, false);
    point->labels = array_create(gen->trial, XG_INT64, &reduced);
    for (int64_t i = 0; i < point->labels.count; i++)
        array_set(&point->labels, i, (extended)random_below(gen->random, 3));
    point->weights = generate_values(gen, XG_FLOAT64, &gen->shape, 0);
    for (int i = 0; i < INPUTS; i++) {
        struct shape shape = generate_narrower(gen, i == 0 ? 0 : 0.6);
        generate_input(gen, 0, generate_values(gen, XG_FLOAT64, &shape, 0));
        point->inputs[i] = gen->test.operands[0];
        for (int k = 0; k < ORDERS; k++)
            point->directions[k][i] = generate_values(gen, XG_FLOAT64, &shape, 0);
        trial_note(gen->trial, "input %d: %s, strides %s\n", i, list_text(shape.rank, shape.extents).text,
                   list_text(shape.rank, point->inputs[i].layout.strides).text);
    }
    describe_axis(gen->trial, point->axis);

    /* Rounding the inputs to two interleaved grids keeps them so far apart that no step makes them
     * cross. */
    const struct array *x = &point->inputs[0].array, *other = &point->inputs[1].array;
    for (int64_t i = 0; i < x->count; i++) {
        extended value = roundl(array_get(x, i) * 1024) / 1024;
        array_set(x, i, point->formula->positive ? fabsl(value) : value);
    }
    for (int64_t i = 0; i < other->count; i++)
        array_set(other, i, (roundl(array_get(other, i) * 1024) + 0.5) / 1024);
}

struct point point_generate(struct trial *trial, const struct formula *formula, int64_t kind)
{
    struct point point = {.formula = formula};
    struct generator gen;
    /* Only the generator's shapes, values and layouts are used, so any op and dtype will do. */
    generator_begin(&gen, trial, XG_OP_COPY, XG_FLOAT32, 0);
    gen.smooth = true;
    generate_point(&gen, &point);
    if (!(kind & 1) && formula->special != NO_SPECIAL)
        insert_specials(&gen, &point);
    if (!(kind & 2)) {
        for (int64_t i = 1; i < point.weights.count; i++)
            if (random_chance(gen.random, 0.5))
                array_set(&point.weights, i, 0);
        trial_note(trial, "with zeros in the incoming gradient\n");
    }
    return point;
}

struct point point_convert(struct trial *trial, struct point point, xg_dtype dtype)
{
    point.weights = array_convert(trial, &point.weights, dtype);
    for (int i = 0; i < INPUTS; i++) {
        point.inputs[i].array = array_convert(trial, &point.inputs[i].array, dtype);
        for (int k = 0; k < ORDERS; k++)
            point.directions[k][i] = array_convert(trial, &point.directions[k][i], dtype);
    }
    return point;
}

struct recording point_record(struct trial *trial, xg_context *context, const struct point *point)
{
    struct placed x = operand_place(trial, context, &point->inputs[0], false),
                  y = operand_place(trial, context, &point->inputs[1], false);
    xg_tape *tape = trial_tape(trial, context);
    const struct formula *formula = point->formula;
    struct formula_arguments arguments = {xg_tape_input(tape, &x.tensor), xg_tape_input(tape, &y.tensor),
                                          constant(tape, &point->mask), constant(tape, &point->labels),
                                          formula->attributes};
    arguments.attributes.axis = point->axis;
    xg_value *result = formula->unary    ? formula->unary(tape, arguments.x)
                       : formula->binary ? formula->binary(tape, arguments.x, arguments.y)
                                         : formula->record(tape, &arguments);
    /* The loss of 16-bit logits is float32. */
    result = xg_tape_cast(tape, result, point->weights.dtype);
    xg_value *infinite = xg_tape_equal(tape, result, scalar_like(tape, result, -INFINITY));
    result = xg_tape_masked_fill(tape, result, infinite, scalar_like(tape, result, 0));
    xg_tensor shape = xg_tape_tensor(tape, result);
    xg_tensor weights = xg_host_tensor(point->weights.bytes, shape.dtype, shape.rank, shape.shape);
    struct recording recording = {tape, {arguments.x, arguments.y}, result, xg_tape_input(tape, &weights)};
    trial_check(trial, xg_tape_status(tape));
    return recording;
}
