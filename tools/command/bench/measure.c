#include "tools/command/bench/measure.h"
#include "tools/command/bench/host_copy.h"
#include "tools/conformance/suite.h"

/* Short calls are timed in batches that last at least this long. */
static const double batch_seconds = 0.002;
enum { MIN_ROUNDS = 3, MAX_REPEATS = 1 << 22 };

/* A timer measures either `workload` on `context` or, if `workload` is NULL, a copy on the host. */
struct timer {
    const struct workload *workload;
    xg_context *context;
    xg_event *start, *end;
    struct host_copy copy;
    int64_t repeats; /* calls in a batch */
    double *best;    /* where the fastest time for one call is kept */
};

static double time_batch(struct trial *trial, const struct timer *timer, int64_t repeats)
{
    const struct workload *workload = timer->workload;
    double seconds;
    if (!workload) {
        if ((seconds = time_host_copy(&timer->copy, repeats)) < 0)
            trial_fail(trial, "can't start %d threads", timer->copy.threads);
        return seconds;
    }
    trial_check(trial, xg_event_record(timer->start));
    for (int64_t i = 0; i < repeats; i++)
        trial_check(trial,
                    xg_call_op(timer->context, workload->op, workload->tensors, workload->attributes));
    trial_check(trial, xg_event_record(timer->end));
    trial_check(trial, xg_event_elapsed(timer->start, timer->end, &seconds));
    return seconds;
}

/* Warms up, and finds how many calls fill a batch. It uses the host's clock, because that of a simulated
 * device may stand still. */
static void warm_up(struct trial *trial, struct timer *timer)
{
    time_batch(trial, timer, 1);
    for (timer->repeats = 1; timer->repeats < MAX_REPEATS; timer->repeats *= 4) {
        double start = suite_clock();
        time_batch(trial, timer, timer->repeats);
        if (suite_clock() - start >= batch_seconds)
            break;
    }
    *timer->best = INFINITY;
}

static struct timer context_timer(struct trial *trial, const struct workload *workload, xg_context *context,
                                  double *best)
{
    struct timer timer = {.workload = workload, .context = context, .best = best};
    timer.start = trial_event(trial, context);
    timer.end = trial_event(trial, context);
    return timer;
}

/* Prepares a copy of `words` float32 elements. It fills the source, because memory that was never written
 * would all be read from one shared page of zeros. */
static void prepare_copy(struct trial *trial, int64_t words, struct workload *copy)
{
    *copy = (struct workload){.op = XG_OP_COPY, .tensors = {&copy->views[0], &copy->views[1]}};
    copy->views[0] = trial_tensor(trial, trial->context, XG_FLOAT32, 1, &words);
    copy->views[1] = trial_tensor(trial, trial->context, XG_FLOAT32, 1, &words);
    xg_tensor value = xg_host_tensor(&(float){0.1F}, XG_FLOAT32, 0, NULL);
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

    struct timer timers[2 + KERNEL_CHOICES];
    int count = 0;
    if (!is_cpu(trial->context))
        timers[count++] = context_timer(trial, &copy, trial->context, &timings.copy);
    for (int non_temporal = 0; non_temporal < 2 && is_cpu(trial->context); non_temporal++)
        timers[count++] = (struct timer){.copy = {copy.views[1].data, copy.views[0].data, 4 * words,
                                                  xg_context_threads(trial->context), non_temporal},
                                         .best = &timings.copy};
    for (int choice = 0; choice < KERNEL_CHOICES; choice++)
        if (contexts[choice])
            timers[count++] = context_timer(trial, workload, contexts[choice], &timings.op[choice]);

    for (int i = 0; i < count; i++)
        warm_up(trial, &timers[i]);
    double deadline = suite_clock() + seconds;
    for (int round = 0; round < MIN_ROUNDS || suite_clock() < deadline; round++) {
        for (const struct timer *timer = timers; timer < timers + count; timer++) {
            /* A short call's data may fit in the cache, so an untimed call first reloads what the other
             * timers evicted. */
            if (timer->repeats > 1)
                time_batch(trial, timer, 1);
            double each = time_batch(trial, timer, timer->repeats) / (double)timer->repeats;
            *timer->best = fmin(*timer->best, each);
        }
    }
    return timings;
}
