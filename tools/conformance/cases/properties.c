/* Checks results against something other than an oracle's values: a gradient against finite differences of
 * its op, and a device against the cpu. */
#include "tools/conformance/oracle.h"
#include "tools/conformance/plan.h"

static void generate_smooth(struct generator *gen, struct trial *trial, const struct planned_case *planned,
                            xg_op op)
{
    generator_begin(gen, trial, op, planned->dtype, planned->variant);
    gen->smooth = true;
    generate_small_shape(gen, (int)random_below(gen->random, 4), 200);
    oracle_of(op)->generate(gen);
    case_describe(trial, &gen->test);
}

/* Returns the index of the operand of `forward` whose gradient is called `name`, or -1 if there is none. */
static int differentiated(const xg_signature *forward, const char *name)
{
    for (int i = 0; i < xg_operand_count(forward); i++)
        if (names_gradient_of(name, forward->parameters[i].name))
            return i;
    return -1;
}

/* Returns the call of the gradient `op` that goes with the forward call gen->test and its `results`. */
static struct test_case gradient_case(struct generator *gen, xg_op op, const struct array *results)
{
    const struct test_case *forward = &gen->test;
    struct test_case test = {xg_signature_of(op), forward->dtype, .attributes = forward->attributes};
    for (int i = 0; i < xg_operand_count(test.signature); i++) {
        int same = operand_named(forward->signature, operand_name(&test, i));
        struct array array;
        if (same >= 0) {
            bool is_result = !is_output(test.signature, i) && results[same].dtype;
            array = is_result ? results[same] : forward->operands[same].array;
        } else {
            int primal = differentiated(forward->signature, operand_name(&test, i));
            array = generate_values(gen, test.dtype, &forward->operands[primal].array.shape, 0);
        }
        test.operands[i] = plain_operand(array);
    }
    return test;
}

/* Runs `forward` with its operand `input` moved by `step` along `direction`, and returns its first output.
 */
static struct array out_after_step(struct trial *trial, const struct test_case *forward, int input,
                                   const struct array *direction, extended step)
{
    struct test_case stepped = *forward;
    for (int i = 0; i < XG_MAX_OPERANDS; i++)
        stepped.operands[i] = plain_operand(forward->operands[i].array);
    stepped.operands[input].array = array_step(trial, &forward->operands[input].array, direction, step);
    struct array results[XG_MAX_OPERANDS];
    case_run(trial, trial->context, &stepped, results);
    return results[xg_first_output(forward->signature)];
}

/* Checks that dot(gradient, direction) is the slope of dot(out_grad, out) as operand `input` moves along a
 * random direction. For a linear op, such as the masked ones, this says that the gradient is its
 * adjoint. */
static void check_slope(struct generator *gen, int input, const struct array *gradient,
                        const struct expected *expected, const struct array *out_grad)
{
    /* With this step, truncation and rounding each cause an error of about 1e-9 times `magnitude`. */
    const extended step = 0x1p-18L, tolerance = 1e-7L;
    struct array direction = generate_values(gen, gradient->dtype, &gradient->shape, 0);
    struct array ahead = out_after_step(gen->trial, &gen->test, input, &direction, step);
    struct array behind = out_after_step(gen->trial, &gen->test, input, &direction, -step);
    extended claimed = 0, measured = 0, magnitude = DBL_MIN, rounding = 0;
    for (int64_t i = 0; i < gradient->count; i++) {
        claimed += array_get(gradient, i) * array_get(&direction, i);
        magnitude += fabsl(array_get(gradient, i) * array_get(&direction, i));
        /* Terms that cancel to 0, as in the loss of a single class, still leave their rounding errors. */
        if (expected->scales && expected->scales[i] > 0)
            rounding +=
                error_bound(gradient->dtype, 0, expected->scales[i]) * fabsl(array_get(&direction, i));
    }
    for (int64_t i = 0; i < ahead.count; i++) {
        extended a = array_get(&ahead, i), b = array_get(&behind, i);
        measured += a == b ? 0 : array_get(out_grad, i) * (a - b) / (2 * step);
        magnitude += isfinite(a) ? fabsl(array_get(out_grad, i) * a) / 16 : 0;
    }
    if (!trial_within(gen->trial, (double)(fabsl(claimed - measured) / (tolerance * magnitude + rounding))))
        trial_fail(gen->trial,
                   "along a direction in %s the gradient gives a slope of %.12Lg, and %s gives %.12Lg",
                   operand_name(&gen->test, input), claimed, xg_op_name(gen->test.signature->op), measured);
}

static void run_difference(struct trial *trial, const struct planned_case *planned)
{
    struct generator gen;
    struct array outputs[XG_MAX_OPERANDS], gradients[XG_MAX_OPERANDS];
    trial_need(trial, planned->group, planned->dtype);
    generate_smooth(&gen, trial, planned, forward_of(planned->group));
    case_run(trial, trial->context, &gen.test, outputs);
    struct test_case backward = gradient_case(&gen, planned->group, outputs);
    case_run(trial, trial->context, &backward, gradients);
    struct expected expected[XG_MAX_OPERANDS];
    case_expect(trial, &backward, expected);
    /* The gradient of the forward op's result comes before those of its inputs. */
    const struct array *out_grad = NULL;
    for (int i = 0; i < xg_operand_count(backward.signature); i++) {
        int primal = differentiated(gen.test.signature, operand_name(&backward, i));
        if (primal >= 0 && !out_grad)
            out_grad = &backward.operands[i].array;
        else if (primal >= 0)
            check_slope(&gen, primal, &gradients[i], &expected[i], out_grad);
    }
}

/* Outputs that are only moved must have the cpu's bits. Computed ones may differ by twice the error bound,
 * since either device may use all of it. */
static void run_agreement(struct trial *trial, const struct planned_case *planned)
{
    struct generator gen;
    struct array on_device[XG_MAX_OPERANDS], on_cpu[XG_MAX_OPERANDS];
    struct expected expected[XG_MAX_OPERANDS];
    generate_smooth(&gen, trial, planned, planned->group);
    trial_note(trial, "compared with the cpu's result\n");
    case_run(trial, trial->context, &gen.test, on_device);
    case_run(trial, trial->cpu, &gen.test, on_cpu);
    case_expect(trial, &gen.test, expected);
    for (int i = 0; i < XG_MAX_OPERANDS; i++) {
        if (!on_device[i].dtype)
            continue;
        if (expected[i].bits.dtype)
            expected[i].bits = on_cpu[i];
        else
            expected[i].values = expected_from(trial, &on_cpu[i], 0).values;
        expected_check(trial, operand_name(&gen.test, i), &on_device[i], &expected[i], 2);
    }
}

void plan_properties(struct plan *plan)
{
    for (xg_op op = 1; op < XG_OP_END; op++) {
        struct planned_case planned = {.group = op, .dtype = XG_FLOAT64, .run = run_difference};
        if (forward_of(op))
            plan_add_series(plan, planned, "difference", (int[]){2, 39, 390});
        planned.run = run_agreement;
        for (planned.dtype = 1; planned.dtype < XG_DTYPE_END && !plan->on_cpu; planned.dtype++)
            if (xg_dtype_in(planned.dtype, xg_signature_of(op)->dtypes))
                plan_add_series(plan, planned, "agreement", (int[]){planned.dtype == XG_FLOAT32, 4, 40});
    }
}
