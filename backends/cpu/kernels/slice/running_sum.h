/* Sums of any length, along a band's sequences. */
#ifndef XG_CPU_KERNELS_SLICE_RUNNING_SUM_H
#define XG_CPU_KERNELS_SLICE_RUNNING_SUM_H

#include "backends/cpu/kernels/slice/subtile.h"

/* Terms gather in `recent`, which every so often is moved into `settled`, all but what that addition rounds
 * away. */
typedef struct running_sum {
    compute_vec settled, recent, batch;
} running_sum;

INLINE void settle(running_sum *sum)
{
    compute_vec next = sum->settled + sum->recent;
    sum->recent = only_if(absolute(next) <= COMPUTE_MAX, sum->recent - (next - sum->settled));
    sum->settled = next;
}

/* Whether a step ends one batch in so many, which is a power of two. */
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

/* Sets each sequence's total of an expression in `at`. `total` is an lvalue in `i`. */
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
