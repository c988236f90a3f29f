#include "tools/command/bench/measure.h"
#include "tools/command/bench/host_copy.h"
#include "tools/conformance/suite.h"

/* Short calls are timed in batches that last at least this long. */
static const double batch_seconds = 0.002;
enum { LEAST_ROUNDS = 3, MOST_REPEATS = 1 << 22 };

/* A workload on a context, or else a copy on the host. */
struct contender {
    const struct workload *workload;
    xg_context *context;
    xg_event *start, *end;
    struct host_copy copy;
    int64_t repeats;
    double *best;
};

static double time_batch(struct trial *trial, const struct contender *contender, int64_t repeats)
{
    const struct workload *workload = contender->workload;
    double seconds;
    if (!workload) {
        if ((seconds = time_host_copy(&contender->copy, repeats)) < 0)
            trial_fail(trial, "can't start %d threads", contender->copy.threads);
        return seconds;
    }
    trial_check(trial, xg_event_record(contender->start));
    for (int64_t i = 0; i < repeats; i++)
        trial_check(trial,
                    workload->entry->call(contender->context, workload->tensors, workload->attributes));
    trial_check(trial, xg_event_record(contender->end));
    trial_check(trial, xg_event_elapsed(contender->start, contender->end, &seconds));
    return seconds;
}

/* By the host's clock, since a simulated device's may stand still. */
static void warm_up(struct trial *trial, struct contender *contender)
{
    time_batch(trial, contender, 1);
    for (contender->repeats = 1; contender->repeats < MOST_REPEATS; contender->repeats *= 4) {
        double start = suite_clock();
        time_batch(trial, contender, contender->repeats);
        if (suite_clock() - start >= batch_seconds)
            break;
    }
    *contender->best = INFINITY;
}

static struct contender on_context(struct trial *trial, const struct workload *workload,
                                   xg_context *context, double *best)
{
    struct contender contender = {.workload = workload, .context = context, .best = best};
    contender.start = trial_event(trial, context);
    contender.end = trial_event(trial, context);
    return contender;
}

/* The source is written first: untouched memory would be read from one shared page of zeros. */
static void prepare_copy(struct trial *trial, int64_t words, struct workload *copy)
{
    *copy = (struct workload){.entry = op_entry(XG_OP_COPY), .tensors = {&copy->views[0], &copy->views[1]}};
    copy->views[0] = trial_tensor(trial, trial->context, XG_INT32, 1, &words);
    copy->views[1] = trial_tensor(trial, trial->context, XG_INT32, 1, &words);
    xg_tensor value = xg_host_tensor(&(int32_t){0x12345678}, XG_INT32, 0, NULL);
    trial_check(trial, xg_copy(trial->context, &value, &copy->views[0]));
    trial_check(trial, xg_synchronize(trial->context));
}

struct timings measure(struct trial *trial, const struct workload *workload,
                       xg_context *const contexts[KERNEL_CHOICES], double seconds)
{
    int64_t words = workload->bytes / 8 + 1;
    struct timings timings = {.copy_bytes = 8 * words};
    struct workload copy;
    prepare_copy(trial, words, &copy);

    struct contender contenders[2 + KERNEL_CHOICES];
    int count = 0;
    if (!is_cpu(trial->context))
        contenders[count++] = on_context(trial, &copy, trial->context, &timings.copy);
    for (int streaming = 0; streaming < 2 && is_cpu(trial->context); streaming++)
        contenders[count++] = (struct contender){.copy = {copy.views[1].data, copy.views[0].data, 4 * words,
                                                          xg_context_threads(trial->context), streaming},
                                                 .best = &timings.copy};
    for (int choice = 0; choice < KERNEL_CHOICES; choice++)
        if (contexts[choice])
            contenders[count++] = on_context(trial, workload, contexts[choice], &timings.op[choice]);

    for (int i = 0; i < count; i++)
        warm_up(trial, &contenders[i]);
    double deadline = suite_clock() + seconds;
    for (int round = 0; round < LEAST_ROUNDS || suite_clock() < deadline; round++) {
        for (const struct contender *contender = contenders; contender < contenders + count; contender++) {
            /* What fits the cache is brought back into it first. */
            if (contender->repeats > 1)
                time_batch(trial, contender, 1);
            double each = time_batch(trial, contender, contender->repeats) / (double)contender->repeats;
            *contender->best = fmin(*contender->best, each);
        }
    }
    return timings;
}
