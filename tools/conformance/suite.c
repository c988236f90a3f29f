#include "tools/conformance/plan.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { FAILURES_KEPT = 3 };

const char *group_name(int group)
{
    static const char *const names[GROUP_END] = {
        [GROUP_TAPE] = "tape", [GROUP_RUNTIME] = "runtime", [GROUP_PRIMITIVES] = "primitives"};
    return group >= GROUP_TAPE && group < GROUP_END ? names[group] : xg_op_name(group);
}

double suite_clock(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static void run_case(struct trial *trial, void *argument)
{
    const struct planned_case *planned = argument;
    planned->run(trial, planned);
}

static void tally(struct cell *cell, const struct trial *trial, double seconds)
{
    cell->counts[trial->verdict]++;
    cell->worst = fmax(cell->worst, trial->worst);
    cell->seconds += seconds;
    if (trial->verdict == SKIPPED)
        (void)snprintf(cell->skip_reason, sizeof cell->skip_reason, "%.63s", trial->message);
}

/* Appends the details of a failure to `cell`. If there is no memory for them, the failure has still been
 * counted. */
static void keep_failure(struct cell *cell, const struct planned_case *planned, const struct trial *trial)
{
    struct failure **end = &cell->failures;
    while (*end)
        end = &(*end)->next;
    struct failure *failure = *end = calloc(1, sizeof *failure);
    if (!failure)
        return;
    memcpy(failure->name, planned->name, sizeof failure->name);
    memcpy(failure->message, trial->message, sizeof failure->message);
    memcpy(failure->notes, trial->notes, sizeof failure->notes);
}

static void run_plan(const struct plan *plan, struct trial *trial, struct suite_report *report)
{
    const struct suite_options *options = plan->options;
    for (int i = 0; i < plan->count && !(options->stop_at_failure && report->total.counts[FAILED]); i++) {
        struct planned_case *planned = &plan->cases[i];
        if (options->announce)
            options->announce(options->user, report->device, planned->name, i, plan->count);
        double start = suite_clock();
        trial->random = random_named(options->seed, planned->name);
        trial_run(trial, run_case, planned);
        double seconds = suite_clock() - start;

        struct cell *cell = &report->cells[planned->group][planned->dtype];
        tally(cell, trial, seconds);
        tally(&report->total, trial, seconds);
        if (trial->verdict == FAILED && cell->counts[FAILED] <= FAILURES_KEPT)
            keep_failure(cell, planned, trial);
    }
}

/* Returns NULL if host memory runs out. */
static struct suite_report *plan_and_run(const struct suite_options *options, struct trial *trial)
{
    struct plan plan = {.options = options, .on_cpu = trial->on_cpu, .has_table = trial->backend};
    plan_primitives(&plan);
    plan_worked_cases(&plan);
    plan_generated_cases(&plan);
    plan_properties(&plan);
    plan_derivatives(&plan);
    plan_refusals(&plan);
    plan_runtime_checks(&plan);

    struct suite_report *report = plan.out_of_memory ? NULL : calloc(1, sizeof *report);
    if (report) {
        report->device = xg_context_device(trial->context);
        (void)snprintf(report->variant, sizeof report->variant, "%s", xg_context_variant(trial->context));
        run_plan(&plan, trial, report);
    }
    free(plan.cases);
    return report;
}

/* Opens the trial's contexts, and finds out what the device has. */
static xg_status prepare_trial(const struct suite_options *options, struct trial *trial)
{
    xg_status status = xg_context_create(&options->context, &trial->context);
    if (status != XG_OK)
        return status;
    const xg_device *device = xg_context_device(trial->context);
    trial->on_cpu = is_cpu(trial->context);
    trial->backend = options->find_backend ? options->find_backend(xg_device_backend(device)) : NULL;

    /* A context that is limited to the rules supports an op only where the device has the primitives. */
    xg_context_options other = options->context;
    other.device = xg_device_id(device);
    other.kernels = XG_KERNELS_COMPOSITE;
    xg_context *composite;
    if ((status = xg_context_create(&other, &composite)) != XG_OK)
        return status;
    for (xg_dtype dtype = 1; dtype < XG_DTYPE_END; dtype++)
        trial->complete_dtypes |= xg_supports(composite, XG_OP_MASKED_FILL, dtype) ? BIT(dtype) : 0;
    xg_context_destroy(composite);

    other.device = "cpu";
    other.threads = xg_context_threads(trial->context) > 1 ? 1 : 3;
    other.kernels = trial->on_cpu ? options->context.kernels : XG_KERNELS_AUTO;
    return xg_context_create(&other, &trial->cpu);
}

xg_status suite_run(const struct suite_options *options, struct suite_report **report, const char **reason)
{
    struct trial trial = {.options = &options->context};
    *report = NULL;
    xg_status status = prepare_trial(options, &trial);
    *reason = xg_last_error();
    if (status == XG_OK && !(*report = plan_and_run(options, &trial))) {
        status = XG_ERROR_OUT_OF_MEMORY;
        *reason = "the suite ran out of host memory";
    }
    xg_context_destroy(trial.cpu);
    xg_context_destroy(trial.context);
    return status;
}

void suite_report_free(struct suite_report *report)
{
    for (int group = 0; report && group < GROUP_END; group++) {
        for (int dtype = 0; dtype < XG_DTYPE_END; dtype++) {
            for (struct failure *failure = report->cells[group][dtype].failures, *next; failure;
                 failure = next) {
                next = failure->next;
                free(failure);
            }
        }
    }
    free(report);
}
