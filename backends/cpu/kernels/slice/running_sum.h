/* Sums along a subtile's strips, whose rounding error doesn't grow with their length. */
#ifndef XG_CPU_KERNELS_SLICE_RUNNING_SUM_H
#define XG_CPU_KERNELS_SLICE_RUNNING_SUM_H

#include "backends/cpu/kernels/slice/subtile.h"

/* The terms of a batch are added in `batch`, and the batches in `recent`. Every few batches, settle moves
 * `recent` into `settled`. The sum is settled + recent. */
typedef struct running_sum {
    compute_vec settled, recent, batch;
} running_sum;

/* What the addition rounds away stays in `recent`, as in Kahan's summation. A sum that is not finite has no
 * such remainder. */
INLINE void settle(running_sum *sum)
{
    compute_vec next = sum->settled + sum->recent;
    sum->recent = only_if(absolute(next) <= COMPUTE_MAX, sum->recent - (next - sum->settled));
    sum->settled = next;
}

/* Returns true at the last step of every `period` batches. `period` must be a power of two. */
INLINE bool ends_run(step at, int64_t period)
{
    return at.slot == BATCH_STEPS - 1 &&
           __builtin_expect((~at.index & (period - 1) * BATCH_STEPS) == 0, false);
}

INLINE void add_term(running_sum *sum, step at, compute_vec term)
{
    sum->batch = at.slot == 0 ? term : sum->batch + term;
    if (!at.batched || at.slot == BATCH_STEPS - 1)
        sum->recent += sum->batch;
    if (ends_run(at, 16))
        settle(sum);
}

INLINE compute_vec total_of(const subtile *s, running_sum sum)
{
    return slice_total(s, sum.settled + sum.recent);
}

/* Sums `expression`, which uses `at`, over the steps [first, end) of each slice. It assigns the sums of
 * strip `i` to `total`, an lvalue that uses `i`. */
#define SUM_STEPS(s, first, end, total, expression)                                                        \
    do {                                                                                                   \
        running_sum sums[MAX_STRIPS];                                                                      \
        FOR_EACH_STRIP(s, i)                                                                               \
            sums[i].settled = sums[i].recent = sums[i].batch = splat(0);                                   \
        FOR_STEPS(s, first, end, add_term(&sums[at.strip], at, expression));                               \
        FOR_EACH_STRIP(s, i)                                                                               \
            (total) = total_of(s, sums[i]);                                                                \
    } while (0)

#define SUM_EACH_STEP(s, total, expression) SUM_STEPS(s, 0, (s)->steps, total, expression)

#endif
