/* Checks the first three derivatives of every function on the tape against finite differences, in float64.
 *
 * A formula's result goes into a cubic loss, so that the gradient that reaches even a linear op depends on
 * the inputs. Derivative 0 is that loss, and derivative k is the slope of derivative k - 1 along a random
 * direction. */
#include "tools/conformance/oracle.h"
#include "tools/conformance/plan.h"

enum { INPUTS = 2, ORDERS = 3 };

/* A formula is differentiated at a point. directions[k] is the direction of derivative k + 1. */
struct point {
    const struct formula *formula;
    int axis;
    struct operand inputs[INPUTS];
    struct array mask, labels, weights, directions[ORDERS][INPUTS];
};

static xg_value *constant(xg_tape *tape, const struct array *array)
{
    xg_tensor view = array_view(array);
    return xg_tape_input(tape, &view);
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
    return xg_tape_pow(tape, arguments->x, xg_tape_scalar(tape, XG_FLOAT64, 2));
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

/* These cover the tape's own functions. The formulas of an op are in its oracle. */
static const struct formula formulas[] = {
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

static xg_value *dot(xg_tape *tape, xg_value *a, xg_value *b)
{
    return xg_tape_sum(tape, xg_tape_multiply(tape, a, b), XG_ALL_AXES);
}

/* Returns the weighted sum of y + y^3, where y is the formula's result. It leaves out each -inf in y, which
 * padding and exclusive scans produce. */
static xg_value *loss(xg_tape *tape, const struct point *point, xg_value *const *inputs)
{
    const struct formula *formula = point->formula;
    struct formula_arguments arguments = {inputs[0], inputs[1], constant(tape, &point->mask),
                                          constant(tape, &point->labels), formula->attributes};
    arguments.attributes.axis = point->axis;
    xg_value *y = formula->unary    ? formula->unary(tape, inputs[0])
                  : formula->binary ? formula->binary(tape, inputs[0], inputs[1])
                                    : formula->record(tape, &arguments);
    xg_value *infinite = xg_tape_equal(tape, y, xg_tape_scalar(tape, XG_FLOAT64, -INFINITY));
    y = xg_tape_masked_fill(tape, y, infinite, xg_tape_scalar(tape, XG_FLOAT64, 0));
    y = xg_tape_add(tape, y, xg_tape_multiply(tape, y, xg_tape_multiply(tape, y, y)));
    xg_tensor shape = xg_tape_tensor(tape, y);
    xg_tensor weights = xg_host_tensor(point->weights.bytes, XG_FLOAT64, shape.rank, shape.shape);
    return dot(tape, y, xg_tape_input(tape, &weights));
}

/* `magnitude` sums the absolute terms of this derivative and of the lower ones, and scales the
 * tolerance. */
struct derivative {
    double value, magnitude;
};

/* Returns the sum of |gradient * direction|. It fails the trial, naming `order`, if that is not finite. */
static double gradient_magnitude(struct trial *trial, xg_tape *tape, xg_value *gradient,
                                 const struct array *direction, int order)
{
    struct array values = array_create(trial, XG_FLOAT64, &direction->shape);
    xg_tensor target = array_view(&values);
    trial_check(trial, xg_tape_read(tape, gradient, &target));
    extended magnitude = 0;
    for (int64_t i = 0; i < values.count; i++)
        magnitude += fabsl(array_get(&values, i) * array_get(direction, i));
    if (!isfinite(magnitude))
        trial_fail(trial, "derivative %d is not finite", order);
    return (double)magnitude;
}

static void release_tape(void *tape)
{
    xg_tape_destroy(tape);
}

/* Computes derivative `order` on a new tape. Every gradient but the last must be recorded, and the last is
 * taken with `last_flags`. */
static struct derivative differentiate(struct trial *trial, const struct point *point, int order,
                                       uint32_t last_flags)
{
    xg_tape *tape;
    xg_value *inputs[INPUTS], *gradients[INPUTS];
    struct placed placed[INPUTS];
    for (int i = 0; i < INPUTS; i++)
        placed[i] = operand_place(trial, trial->context, &point->inputs[i], false);
    trial_check(trial, xg_tape_create(trial->context, &tape));
    trial_defer(trial, release_tape, tape);
    for (int i = 0; i < INPUTS; i++)
        inputs[i] = xg_tape_input(tape, &placed[i].tensor);

    struct derivative derivative = {0};
    xg_value *value = loss(tape, point, inputs);
    for (int k = 0; k < order; k++) {
        uint32_t flags = k == order - 1 ? last_flags : XG_GRADIENT_RECORD;
        trial_check(trial, xg_tape_gradient(tape, value, NULL, INPUTS, inputs, flags, gradients));
        for (int i = 0; i < INPUTS; i++) {
            const struct array *direction = &point->directions[k][i];
            xg_value *term = dot(tape, gradients[i], constant(tape, direction));
            value = i == 0 ? term : xg_tape_add(tape, value, term);
            derivative.magnitude += gradient_magnitude(trial, tape, gradients[i], direction, k + 1);
        }
    }
    xg_tensor target = xg_host_tensor(&derivative.value, XG_FLOAT64, 0, NULL);
    trial_check(trial, xg_tape_read(tape, value, &target));
    return derivative;
}

/* Returns derivative `order` after moving the inputs by `step` along the next derivative's direction. */
static double derivative_after_step(struct trial *trial, struct point point, int order, double step)
{
    for (int i = 0; i < INPUTS; i++)
        point.inputs[i].array =
            array_step(trial, &point.inputs[i].array, &point.directions[order][i], step);
    return differentiate(trial, &point, order, 0).value;
}

static void check_order(struct trial *trial, const struct point *point, int order, uint32_t last_flags)
{
    const double step = 0x1p-19, tolerance = 1e-6;
    struct derivative claimed = differentiate(trial, point, order, last_flags);
    double ahead = derivative_after_step(trial, *point, order - 1, step);
    double behind = derivative_after_step(trial, *point, order - 1, -step);
    double measured = (ahead - behind) / (2 * step);

    /* The 1 allows for a sum that cancels to zero, whose terms still leave rounding errors of their own
     * size. */
    double magnitude = claimed.magnitude + fabs(ahead) / 16 + 1;
    if (!trial_within(trial, fabs(claimed.value - measured) / (tolerance * magnitude)))
        trial_fail(trial, "derivative %d%s is %.12g along a direction, and finite differences give %.12g",
                   order, last_flags ? ", recorded," : "", claimed.value, measured);
}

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

/* The two low bits of a case's number choose its kind. Bit 0 is clear for special values in the input, and
 * bit 1 for zeros in the incoming gradient. */
static void run_derivatives(struct trial *trial, const struct planned_case *planned)
{
    struct point point = {.formula = planned->data};
    struct generator gen;
    for (xg_op op = 1; op < XG_OP_END; op++)
        trial_need(trial, op, XG_FLOAT64);
    /* Only the generator's shapes, values and layouts are used, so any op will do. */
    generator_begin(&gen, trial, XG_OP_COPY, XG_FLOAT64, 0);
    gen.smooth = true;
    generate_point(&gen, &point);
    if (!(planned->number & 1) && point.formula->special != NO_SPECIAL)
        insert_specials(&gen, &point);
    if (!(planned->number & 2)) {
        for (int64_t i = 1; i < point.weights.count; i++)
            if (random_chance(gen.random, 0.5))
                array_set(&point.weights, i, 0);
        trial_note(trial, "with zeros in the incoming gradient\n");
    }

    check_order(trial, &point, 1, XG_GRADIENT_RECORD);
    for (int order = 1; order <= ORDERS; order++)
        check_order(trial, &point, order, 0);
}

static void plan_formulas(struct plan *plan, const struct formula *table)
{
    for (const struct formula *formula = table; formula && formula->name; formula++)
        plan_add_series(plan,
                        (struct planned_case){GROUP_TAPE, XG_FLOAT64, run_derivatives, .data = formula},
                        formula->name, (int[]){1, 8, 80});
}

void plan_derivatives(struct plan *plan)
{
    plan_formulas(plan, formulas);
    for (xg_op op = 1; op < XG_OP_END; op++)
        plan_formulas(plan, oracle_of(op)->formulas);
}
