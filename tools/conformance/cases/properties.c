/* Checks that need no formula for the answer: a gradient against its op, and a device against the cpu. */
#include "tools/conformance/draw.h"
#include "tools/conformance/plan.h"

#include <stdio.h>

static void draw_smooth(struct draw *draw, struct trial *trial, const struct test_case *test, xg_op op)
{
    draw_begin(draw, trial, op, test->dtype, test->turn);
    draw->smooth = true;
    draw_small_shape(draw, (int)random_below(draw->random, 4), 200);
    draw->problem.entry->draw(draw);
    problem_describe(trial, &draw->problem);
}

/* Which of the forward op's operands a name such as "x_grad" is the gradient of, or -1. */
static int differentiated(const struct op_entry *forward, const char *name)
{
    char stem[32];
    size_t length = strlen(name), suffix = strlen("_grad");
    if (length <= suffix || strcmp(name + length - suffix, "_grad") != 0)
        return -1;
    (void)snprintf(stem, sizeof stem, "%.*s", (int)(length - suffix), name);
    return operand_named(forward, stem);
}

/* The gradient's call that goes with a forward call and its results. */
static struct problem gradient_problem(struct draw *draw, const struct op_entry *entry,
                                       const struct array *results)
{
    const struct problem *forward = &draw->problem;
    struct problem problem = {.entry = entry, .dtype = forward->dtype, .attributes = forward->attributes};
    for (int i = 0; i < operand_count(entry); i++) {
        int same = operand_named(forward->entry, entry->names[i]);
        struct array array;
        if (same >= 0) {
            array =
                i < entry->inputs && results[same].dtype ? results[same] : forward->operands[same].array;
        } else {
            const struct operand *primal =
                &forward->operands[differentiated(forward->entry, entry->names[i])];
            array = draw_values(draw, problem.dtype, &primal->array.shape, 0);
        }
        problem.operands[i] = plain_operand(array);
    }
    return problem;
}

/* The forward op's out, with one input moved along a direction. */
static struct array out_after_step(struct trial *trial, const struct problem *forward, int input,
                                   const struct array *direction, wide step)
{
    struct problem moved = *forward;
    for (int i = 0; i < MAX_OPERANDS; i++)
        moved.operands[i] = plain_operand(forward->operands[i].array);
    moved.operands[input].array = array_step(trial, &forward->operands[input].array, direction, step);
    struct array results[MAX_OPERANDS];
    problem_run(trial, trial->context, &moved, results);
    return results[operand_named(forward->entry, "out")];
}

/* <gradient, direction> must be the slope of <out_grad, out> along the direction. For an op that is linear,
 * as the masked ones are, that is what it means to be its adjoint. */
static void check_slope(struct draw *draw, int input, const struct array *gradient,
                        const struct array *out_grad)
{
    /* This step leaves about 1e-9 each of curvature and of rounding, relative to the sizes below. */
    const wide step = 0x1p-18L, tolerance = 1e-7L;
    struct array direction = draw_values(draw, gradient->dtype, &gradient->shape, 0);
    struct array ahead = out_after_step(draw->trial, &draw->problem, input, &direction, step);
    struct array behind = out_after_step(draw->trial, &draw->problem, input, &direction, -step);
    wide claimed = 0, measured = 0, size = DBL_MIN;
    for (int64_t i = 0; i < gradient->count; i++) {
        claimed += array_get(gradient, i) * array_get(&direction, i);
        size += fabsl(array_get(gradient, i) * array_get(&direction, i));
    }
    for (int64_t i = 0; i < ahead.count; i++) {
        wide a = array_get(&ahead, i), b = array_get(&behind, i);
        measured += a == b ? 0 : array_get(out_grad, i) * (a - b) / (2 * step);
        size += isfinite(a) ? fabsl(array_get(out_grad, i) * a) / 16 : 0;
    }
    if (!trial_within(draw->trial, (double)(fabsl(claimed - measured) / (tolerance * size))))
        trial_fail(draw->trial,
                   "along a direction in %s the gradient gives a slope of %.12Lg, and %s gives %.12Lg",
                   draw->problem.entry->names[input], claimed, xg_op_name(draw->problem.entry->op),
                   measured);
}

static void run_difference(struct trial *trial, const struct test_case *test)
{
    const struct op_entry *entry = op_entry(test->group);
    struct draw draw;
    struct array outputs[MAX_OPERANDS], gradients[MAX_OPERANDS];
    trial_need(trial, entry->op, test->dtype);
    draw_smooth(&draw, trial, test, entry->forward->op);
    problem_run(trial, trial->context, &draw.problem, outputs);
    struct problem backward = gradient_problem(&draw, entry, outputs);
    problem_run(trial, trial->context, &backward, gradients);
    for (int i = entry->inputs; i < operand_count(entry); i++) {
        int input = differentiated(entry->forward, entry->names[i]);
        if (input >= 0)
            check_slope(&draw, input, &gradients[i],
                        &backward.operands[operand_named(entry, "out_grad")].array);
    }
}

/* What is moved agrees in its bits, and what is computed within the two devices' bounds. */
static void run_agreement(struct trial *trial, const struct test_case *test)
{
    struct draw draw;
    struct array here[MAX_OPERANDS], there[MAX_OPERANDS];
    struct answer answers[MAX_OPERANDS];
    draw_smooth(&draw, trial, test, test->group);
    trial_note(trial, "compared with the cpu's result\n");
    problem_run(trial, trial->context, &draw.problem, here);
    problem_run(trial, trial->cpu, &draw.problem, there);
    problem_solve(trial, &draw.problem, answers);
    for (int i = 0; i < MAX_OPERANDS; i++) {
        if (!here[i].dtype)
            continue;
        if (answers[i].moved.dtype)
            answers[i].moved = there[i];
        else
            answers[i].values = answer_from(trial, &there[i], 0).values;
        answer_check(trial, draw.problem.entry->names[i], &here[i], &answers[i], 2);
    }
}

void plan_properties(struct plan *plan)
{
    for (xg_op op = 1; op_entry(op); op++) {
        const struct op_entry *entry = op_entry(op);
        struct test_case test = {.group = op, .dtype = XG_FLOAT64, .run = run_difference};
        if (entry->forward)
            plan_add_series(plan, test, "difference", (int[]){2, 39, 390});
        test.run = run_agreement;
        for (test.dtype = 1; test.dtype <= LAST_DTYPE && !plan->on_cpu; test.dtype++)
            if (entry->dtypes & ONLY(test.dtype))
                plan_add_series(plan, test, "agreement", (int[]){test.dtype == XG_FLOAT32, 4, 40});
    }
}
