/* First, second and third derivatives of everything on the tape, against finite differences in float64.
 *
 * A formula's result goes into a cubic loss, so that even a linear op is differentiated with an incoming
 * gradient that varies. Slope 0 is that loss, and slope k is the gradient of slope k - 1 along a direction.
 */
#include "tools/conformance/draw.h"
#include "tools/conformance/plan.h"

#include <crossgrad/tape.h>

enum { INPUTS = 2, ORDERS = 3 };

struct point;

struct formula {
    const char *name;
    xg_value *(*unary)(xg_tape *tape, xg_value *x);
    xg_value *(*binary)(xg_tape *tape, xg_value *a, xg_value *b);
    xg_value *(*other)(xg_tape *tape, const struct point *point, xg_value *const *inputs);
    double p;
    uint32_t flags;
    bool positive; /* its first input must be */

    /* An awkward value that the first input may hold, and whether the formula is smooth through it. */
    enum { NO_SPECIAL, PADDING, KINK_AT_ZERO, SMOOTH_AT_ZERO } special;
};

struct point {
    const struct formula *formula;
    int axis;
    struct operand inputs[INPUTS];
    struct array mask, weights, directions[ORDERS][INPUTS];
};

static xg_value *constant(xg_tape *tape, const struct array *array)
{
    xg_tensor view = array_view(array);
    return xg_tape_input(tape, &view);
}

static xg_value *fill(xg_tape *tape, const struct point *point, xg_value *const *inputs)
{
    return xg_tape_masked_fill(tape, inputs[0], constant(tape, &point->mask), inputs[1]);
}

static xg_value *select_second(xg_tape *tape, const struct point *point, xg_value *const *inputs)
{
    return xg_tape_masked_select(tape, inputs[1], constant(tape, &point->mask));
}

static xg_value *larger(xg_tape *tape, const struct point *point, xg_value *const *inputs)
{
    (void)point;
    return xg_tape_masked_fill(tape, inputs[0], xg_tape_less(tape, inputs[0], inputs[1]), inputs[1]);
}

static xg_value *flatten(xg_tape *tape, const struct point *point, xg_value *const *inputs)
{
    (void)point;
    return xg_tape_reshape(tape, inputs[0], 2, (int64_t[]){1, -1});
}

static xg_value *sum(xg_tape *tape, const struct point *point, xg_value *const *inputs)
{
    return xg_tape_sum(tape, inputs[0], point->axis);
}

static xg_value *power(xg_tape *tape, const struct point *point, xg_value *const *inputs)
{
    return xg_tape_pow(tape, inputs[0], xg_tape_scalar(tape, XG_FLOAT64, point->formula->p));
}

static xg_value *softmax(xg_tape *tape, const struct point *point, xg_value *const *inputs)
{
    return xg_tape_softmax(tape, inputs[0], point->axis);
}

static xg_value *scan(xg_tape *tape, const struct point *point, xg_value *const *inputs)
{
    return xg_tape_logcumsumexp(tape, inputs[0], point->axis, point->formula->flags);
}

static xg_value *norm(xg_tape *tape, const struct point *point, xg_value *const *inputs)
{
    return xg_tape_p_norm(tape, inputs[0], point->formula->p, point->axis);
}

static const struct formula formulas[] = {
    {"masked_fill", .other = fill, .special = SMOOTH_AT_ZERO},
    {"masked_select", .other = select_second},
    {"reshape", .other = flatten},
    {"sum", .other = sum},
    {"add", .binary = xg_tape_add},
    {"subtract", .binary = xg_tape_subtract},
    {"multiply", .binary = xg_tape_multiply, .special = SMOOTH_AT_ZERO},
    {"divide", .binary = xg_tape_divide, .special = SMOOTH_AT_ZERO},
    {"pow", .binary = xg_tape_pow, .positive = true},
    {"square", .other = power, .p = 2, .special = SMOOTH_AT_ZERO},
    {"less", .other = larger},
    {"exp", .unary = xg_tape_exp, .special = PADDING},
    {"log", .unary = xg_tape_log, .positive = true},
    {"abs", .unary = xg_tape_abs, .special = KINK_AT_ZERO},
    {"sign", .unary = xg_tape_sign, .special = KINK_AT_ZERO},
    {"softmax", .other = softmax, .special = PADDING},
    {"logcumsumexp", .other = scan, .special = PADDING},
    {"logcumsumexp-exclusive", .other = scan, .flags = XG_SCAN_EXCLUSIVE, .special = PADDING},
    {"logcumsumexp-reverse", .other = scan, .flags = XG_SCAN_REVERSE, .special = PADDING},
    {"logcumsumexp-both", .other = scan, .flags = XG_SCAN_EXCLUSIVE | XG_SCAN_REVERSE, .special = PADDING},
    {"p_norm-minus-inf", .other = norm, .p = -INFINITY, .special = KINK_AT_ZERO},
    {"p_norm-minus-1.5", .other = norm, .p = -1.5, .special = KINK_AT_ZERO},
    {"p_norm-0", .other = norm, .p = 0, .special = KINK_AT_ZERO},
    {"p_norm-0.5", .other = norm, .p = 0.5, .special = KINK_AT_ZERO},
    {"p_norm-1", .other = norm, .p = 1, .special = KINK_AT_ZERO},
    {"p_norm-1.5", .other = norm, .p = 1.5, .special = KINK_AT_ZERO},
    {"p_norm-2", .other = norm, .p = 2, .special = SMOOTH_AT_ZERO},
    {"p_norm-3", .other = norm, .p = 3, .special = KINK_AT_ZERO},
    {"p_norm-4", .other = norm, .p = 4, .special = SMOOTH_AT_ZERO},
    {"p_norm-6.5", .other = norm, .p = 6.5, .special = SMOOTH_AT_ZERO},
    {"p_norm-inf", .other = norm, .p = INFINITY, .special = KINK_AT_ZERO},
};

static xg_value *dot(xg_tape *tape, xg_value *a, xg_value *b)
{
    return xg_tape_sum(tape, xg_tape_multiply(tape, a, b), XG_ALL_AXES);
}

/* The weighted sum of y + y^3, leaving out the -inf that padding and exclusive scans give. */
static xg_value *loss(xg_tape *tape, const struct point *point, xg_value *const *inputs)
{
    const struct formula *formula = point->formula;
    xg_value *y = formula->unary    ? formula->unary(tape, inputs[0])
                  : formula->binary ? formula->binary(tape, inputs[0], inputs[1])
                                    : formula->other(tape, point, inputs);
    xg_value *empty = xg_tape_equal(tape, y, xg_tape_scalar(tape, XG_FLOAT64, -INFINITY));
    y = xg_tape_masked_fill(tape, y, empty, xg_tape_scalar(tape, XG_FLOAT64, 0));
    y = xg_tape_add(tape, y, xg_tape_multiply(tape, y, xg_tape_multiply(tape, y, y)));
    xg_tensor shape = xg_tape_tensor(tape, y);
    xg_tensor weights = xg_host_tensor(point->weights.bytes, XG_FLOAT64, shape.rank, shape.shape);
    return dot(tape, y, xg_tape_input(tape, &weights));
}

/* A slope, and the sum of the sizes of the terms that went into it and those before it. */
struct slope {
    double value, size;
};

static double size_of_gradient(struct trial *trial, xg_tape *tape, xg_value *gradient,
                               const struct array *direction, int order)
{
    struct array values = array_create(trial, XG_FLOAT64, &direction->shape);
    xg_tensor target = array_view(&values);
    trial_check(trial, xg_tape_read(tape, gradient, &target));
    wide size = 0;
    for (int64_t i = 0; i < values.count; i++)
        size += fabsl(array_get(&values, i) * array_get(direction, i));
    if (!isfinite(size))
        trial_fail(trial, "derivative %d is not finite", order);
    return (double)size;
}

static void release_tape(void *tape)
{
    xg_tape_destroy(tape);
}

/* last_flags are for the last gradient, which nothing differentiates. */
static struct slope find_slope(struct trial *trial, const struct point *point, int order,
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

    struct slope slope = {0};
    xg_value *value = loss(tape, point, inputs);
    for (int k = 0; k < order; k++) {
        uint32_t flags = k == order - 1 ? last_flags : XG_GRADIENT_RECORD;
        trial_check(trial, xg_tape_gradient(tape, value, NULL, INPUTS, inputs, flags, gradients));
        for (int i = 0; i < INPUTS; i++) {
            const struct array *direction = &point->directions[k][i];
            xg_value *term = dot(tape, gradients[i], constant(tape, direction));
            value = i == 0 ? term : xg_tape_add(tape, value, term);
            slope.size += size_of_gradient(trial, tape, gradients[i], direction, k + 1);
        }
    }
    xg_tensor target = xg_host_tensor(&slope.value, XG_FLOAT64, 0, NULL);
    trial_check(trial, xg_tape_read(tape, value, &target));
    return slope;
}

static double slope_after_step(struct trial *trial, struct point point, int order, double step)
{
    for (int i = 0; i < INPUTS; i++)
        point.inputs[i].array =
            array_step(trial, &point.inputs[i].array, &point.directions[order][i], step);
    return find_slope(trial, &point, order, 0).value;
}

static void check_order(struct trial *trial, const struct point *point, int order, uint32_t last_flags)
{
    const double step = 0x1p-19, tolerance = 1e-6;
    struct slope claimed = find_slope(trial, point, order, last_flags);
    double ahead = slope_after_step(trial, *point, order - 1, step);
    double behind = slope_after_step(trial, *point, order - 1, -step);
    double measured = (ahead - behind) / (2 * step);

    /* Even where every sum cancels to nothing, its terms were of size 1 or more, and leave their roundings.
     */
    double size = claimed.size + fabs(ahead) / 16 + 1;
    if (!trial_within(trial, fabs(claimed.value - measured) / (tolerance * size)))
        trial_fail(trial, "derivative %d%s is %.12g along a direction, and finite differences give %.12g",
                   order, last_flags ? ", recorded," : "", claimed.value, measured);
}

/* Puts the formula's special value in about half of the first input, but in no whole slice. */
static void plant_specials(struct draw *draw, struct point *point)
{
    const struct array *x = &point->inputs[0].array;
    struct slices slices = shape_slices(&x->shape, point->axis);
    for (int64_t slice = 0; slice < slices.count; slice++) {
        int64_t spared = random_below(draw->random, slices.length);
        for (int64_t n = 0, i = slice_start(slices, slice); n < slices.length; n++, i += slices.step) {
            if (n == spared || random_chance(draw->random, 0.5))
                continue;
            array_set(x, i, point->formula->special == PADDING ? -INFINITY : 0);
            for (int k = 0; k < ORDERS && point->formula->special == KINK_AT_ZERO; k++)
                array_set(&point->directions[k][0], i, 0);
        }
    }
    trial_note(draw->trial, "with %s in the first input\n",
               point->formula->special == PADDING ? "-inf" : "zeros");
}

static void draw_point(struct draw *draw, struct point *point)
{
    do
        draw_small_shape(draw, 1 + (int)random_below(draw->random, 3), 40);
    while (shape_slices(&draw->shape, draw->axis).length < 3);
    point->axis = draw->axis;
    point->mask = array_create(draw->trial, XG_BOOL, &draw->shape);
    for (int64_t i = 0; i < point->mask.count; i++)
        point->mask.bytes[i] = random_chance(draw->random, 0.5);
    point->weights = draw_values(draw, XG_FLOAT64, &draw->shape, 0);
    for (int i = 0; i < INPUTS; i++) {
        struct shape shape = draw_narrower(draw, &draw->shape, i == 0 ? 0 : 0.6);
        draw_input(draw, 0, draw_values(draw, XG_FLOAT64, &shape, 0));
        point->inputs[i] = draw->problem.operands[0];
        for (int k = 0; k < ORDERS; k++)
            point->directions[k][i] = draw_values(draw, XG_FLOAT64, &shape, 0);
        trial_note(draw->trial, "input %d: %s, strides %s\n", i, list_text(shape.rank, shape.extents).text,
                   list_text(shape.rank, point->inputs[i].layout.strides).text);
    }
    describe_axis(draw->trial, point->axis);

    /* On two interleaved grids, the inputs are too far apart for a step to cross a tie. */
    const struct array *x = &point->inputs[0].array, *other = &point->inputs[1].array;
    for (int64_t i = 0; i < x->count; i++) {
        wide value = roundl(array_get(x, i) * 1024) / 1024;
        array_set(x, i, point->formula->positive ? fabsl(value) : value);
    }
    for (int64_t i = 0; i < other->count; i++)
        array_set(other, i, (roundl(array_get(other, i) * 1024) + 0.5) / 1024);
}

/* Of every four cases, the first has special values and zero gradients coming in, and the last neither. */
static void run_derivatives(struct trial *trial, const struct test_case *test)
{
    struct point point = {.formula = test->data};
    struct draw draw;
    for (xg_op op = 1; op_entry(op); op++)
        trial_need(trial, op, XG_FLOAT64);
    draw_begin(&draw, trial, XG_OP_COPY, XG_FLOAT64, 0);
    draw.smooth = true;
    draw_point(&draw, &point);
    if (!(test->number & 1) && point.formula->special != NO_SPECIAL)
        plant_specials(&draw, &point);
    if (!(test->number & 2)) {
        for (int64_t i = 1; i < point.weights.count; i++)
            if (random_chance(draw.random, 0.5))
                array_set(&point.weights, i, 0);
        trial_note(trial, "with zeros in the incoming gradient\n");
    }

    check_order(trial, &point, 1, XG_GRADIENT_RECORD);
    for (int order = 1; order <= ORDERS; order++)
        check_order(trial, &point, order, 0);
}

void plan_derivatives(struct plan *plan)
{
    for (int i = 0; i < COUNT_OF(formulas); i++)
        plan_add_series(plan,
                        (struct test_case){GROUP_TAPE, XG_FLOAT64, run_derivatives, .data = &formulas[i]},
                        formulas[i].name, (int[]){1, 8, 80});
}
