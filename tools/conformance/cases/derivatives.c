/* Checks the derivatives of every function on the tape.
 *
 * In float64 the first three are checked against finite differences. A formula's result goes into a cubic
 * loss, so that the gradient that reaches even a linear op depends on the inputs. Derivative 0 is that
 * loss, and derivative k is the slope of derivative k - 1 along a random direction.
 *
 * The other dtypes have too few digits for finite differences. Their results and first two derivatives are
 * checked against those that the cpu gives in float64. */
#include "tools/conformance/formulas.h"
#include "tools/conformance/plan.h"

#include <stdio.h>

static xg_value *dot(xg_tape *tape, xg_value *a, xg_value *b)
{
    return xg_tape_sum(tape, xg_tape_multiply(tape, a, b), XG_ALL_AXES);
}

/* Returns the sum of the dot products of the inputs' `gradients` with their `directions`. */
static xg_value *slope(xg_tape *tape, xg_value *const *gradients, const struct array *directions)
{
    xg_value *first = dot(tape, gradients[0], constant(tape, &directions[0]));
    return xg_tape_add(tape, first, dot(tape, gradients[1], constant(tape, &directions[1])));
}

static struct array read_value(struct trial *trial, xg_tape *tape, xg_value *value)
{
    xg_tensor view = xg_tape_tensor(tape, value);
    trial_check(trial, xg_tape_status(tape));
    struct shape shape = {.rank = view.rank};
    memcpy(shape.extents, view.shape, sizeof shape.extents);
    struct array array = junk_array(trial, view.dtype, &shape);
    xg_tensor target = array_view(&array);
    trial_check(trial, xg_tape_read(tape, value, &target));
    return array;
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
    struct array values = read_value(trial, tape, gradient);
    extended magnitude = 0;
    for (int64_t i = 0; i < values.count; i++)
        magnitude += fabsl(array_get(&values, i) * array_get(direction, i));
    if (!isfinite(magnitude))
        trial_fail(trial, "derivative %d is not finite", order);
    return (double)magnitude;
}

/* Computes derivative `order` on a new tape. Every gradient but the last must be recorded, and the last is
 * taken with `last_flags`. */
static struct derivative differentiate(struct trial *trial, const struct point *point, int order,
                                       uint32_t last_flags)
{
    struct recording recording = point_record(trial, trial->context, point);
    xg_tape *tape = recording.tape;
    xg_value *y = recording.result, *cube = xg_tape_multiply(tape, y, xg_tape_multiply(tape, y, y));
    xg_value *value = dot(tape, xg_tape_add(tape, y, cube), recording.weights), *gradients[INPUTS];
    double magnitude = 0;
    for (int k = 0; k < order; k++) {
        uint32_t flags = k == order - 1 ? last_flags : XG_GRADIENT_RECORD;
        trial_check(trial, xg_tape_gradient(tape, value, NULL, INPUTS, recording.inputs, flags, gradients));
        value = slope(tape, gradients, point->directions[k]);
        for (int i = 0; i < INPUTS; i++)
            magnitude += gradient_magnitude(trial, tape, gradients[i], &point->directions[k][i], k + 1);
    }
    struct array result = read_value(trial, tape, value);
    return (struct derivative){(double)array_get(&result, 0), magnitude};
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

static void check_differences(struct trial *trial, const struct point *point)
{
    check_order(trial, point, 1, XG_GRADIENT_RECORD);
    for (int order = 1; order <= ORDERS; order++)
        check_order(trial, point, order, 0);
}

enum { RESULT, GRADIENT, RECORDED_GRADIENT, SECOND_GRADIENT, STAGES };

/* Each stage of gradients has an array for each input, and the result is repeated to match. */
struct stages {
    struct array arrays[STAGES][INPUTS];
};

static struct stages run_stages(struct trial *trial, xg_context *context, const struct point *point)
{
    struct recording r = point_record(trial, context, point);
    xg_value *values[STAGES][INPUTS] = {{r.result, r.result}};
    xg_tape_gradient(r.tape, r.result, r.weights, INPUTS, r.inputs, 0, values[GRADIENT]);
    xg_tape_gradient(r.tape, r.result, r.weights, INPUTS, r.inputs, XG_GRADIENT_RECORD,
                     values[RECORDED_GRADIENT]);
    xg_tape_gradient(r.tape, slope(r.tape, values[RECORDED_GRADIENT], point->directions[0]), NULL, INPUTS,
                     r.inputs, 0, values[SECOND_GRADIENT]);
    struct stages stages;
    for (int stage = 0; stage < STAGES; stage++)
        for (int i = 0; i < INPUTS; i++)
            stages.arrays[stage][i] = read_value(trial, r.tape, values[stage][i]);
    return stages;
}

static extended largest_magnitude(const struct array *array)
{
    extended largest = 0;
    for (int64_t i = 0; i < array->count; i++)
        largest = fmaxl(largest, fabsl(array_get(array, i)));
    return largest;
}

static void check_stage(struct trial *trial, const char *name, const struct array *result,
                        const struct array *reference, xg_dtype dtype, extended size)
{
    enum { STORED_ULPS = 8 };
    if (result->dtype != dtype || !shape_equal(&result->shape, &reference->shape))
        trial_fail(trial, "%s is %s %s", name, xg_dtype_name(result->dtype),
                   list_text(result->shape.rank, result->shape.extents).text);
    extended coarseness = stored_format(dtype)->epsilon / compute_format(dtype)->epsilon;
    struct expected expected =
        expected_from(trial, reference, 4 * size + coarseness * ulp_scale(size, STORED_ULPS));
    expected_check(trial, name, result, &expected, 1);
}

/* A tape rounds after each step, and terms may cancel, so the error of a gradient's element follows the
 * size of the largest so far and not its own. The gradient of y, which is broadcast, sums several such
 * errors. */
static void check_against_float64(struct trial *trial, const struct point *unrounded, xg_dtype dtype)
{
    static const char *const names[STAGES] = {[GRADIENT] = "gradient",
                                              [RECORDED_GRADIENT] = "recorded gradient",
                                              [SECOND_GRADIENT] = "second gradient"};
    struct point point = point_convert(trial, *unrounded, dtype);
    struct point widened = point_convert(trial, point, XG_FLOAT64);
    struct stages rounded = run_stages(trial, trial->context, &point);
    struct stages exact = run_stages(trial, trial->cpu, &widened);
    trial_note(trial, "compared with the cpu's result in float64\n");
    check_stage(trial, "the result", rounded.arrays[RESULT], exact.arrays[RESULT], dtype,
                1 + largest_magnitude(exact.arrays[RESULT]));
    extended largest = 1;
    for (int stage = GRADIENT; stage < STAGES; stage++) {
        for (int i = 0; i < INPUTS; i++) {
            const struct array *reference = &exact.arrays[stage][i];
            char name[64];
            (void)snprintf(name, sizeof name, "the %s of %c", names[stage], "xy"[i]);
            largest = fmaxl(largest, largest_magnitude(reference));
            extended terms = (extended)point.weights.count / (extended)reference->count;
            check_stage(trial, name, &rounded.arrays[stage][i], reference, dtype, largest * sqrtl(terms));
        }
    }
}

static void run_derivatives(struct trial *trial, const struct planned_case *planned)
{
    for (xg_op op = 1; op < XG_OP_END; op++)
        trial_need(trial, op, planned->dtype);
    struct point point = point_generate(trial, planned->data, planned->number);
    if (planned->dtype == XG_FLOAT64)
        check_differences(trial, &point);
    else
        check_against_float64(trial, &point, planned->dtype);
}

static void plan_formulas(struct plan *plan, const struct formula *table)
{
    for (const struct formula *formula = table; formula && formula->name; formula++)
        for (xg_dtype dtype = 1; dtype < XG_DTYPE_END; dtype++)
            if (xg_dtype_in(dtype, XG_FLOAT_DTYPES))
                plan_add_series(plan,
                                (struct planned_case){GROUP_TAPE, dtype, run_derivatives, .data = formula},
                                formula->name, (int[]){1, 8, 80});
}

void plan_derivatives(struct plan *plan)
{
    plan_formulas(plan, tape_formulas);
    for (xg_op op = 1; op < XG_OP_END; op++)
        plan_formulas(plan, oracle_of(op)->formulas);
}
