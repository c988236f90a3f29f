/* Prefix sums of terms that are relative to a max, a vector at a time, in either direction.
 *
 * In an inner tile, each lane keeps a prefix sum of its own. At each step it adds the sum of the last LANES
 * terms, up to its own. So no lane has to be broadcast, and a step waits for only one addition of the step
 * before. */
#ifndef XG_CPU_KERNELS_SLICE_SCAN_H
#define XG_CPU_KERNELS_SLICE_SCAN_H

#include "backends/cpu/kernels/slice/exponentials.h"

INLINE bool is_exclusive(const subtile *s)
{
    return s->tile->call->flags & XG_SCAN_EXCLUSIVE;
}

/* A carry is the sum of the terms so far, relative to `max`. All the lanes of a slice hold the same one. */
typedef struct carry {
    compute_vec max;
    running_sum sum;
} carry;

INLINE carry carry_of(compute_vec max, compute_vec sum)
{
    return (carry){max, {sum, splat(0), splat(0)}};
}

INLINE partial carried(carry c)
{
    return (partial){c.max, c.sum.settled + c.sum.recent};
}

/* Makes `c` relative to `max`. */
INLINE void rebase_carry(carry *c, compute_vec max)
{
    if (!any(c->max != max))
        return;
    compute_vec root = root_of_rebase(c->max, max);
    c->max = max;
    c->sum.settled = c->sum.settled * root * root;
    c->sum.recent = c->sum.recent * root * root;
}

/* Gives each lane the value that a scan of `x` reaches last in the lane's slice. */
INLINE compute_vec final_lane(bool inner, compute_vec x, bool backward)
{
    return inner ? repeat_lane(x, backward ? 0 : LANES - 1) : x;
}

/* Gives each lane the value that comes before it in a scan of `x`. `before` precedes the whole vector. */
INLINE compute_vec preceding(bool inner, compute_vec x, compute_vec before, bool backward)
{
    return inner ? slide(x, before, 1, backward) : before;
}

/* A plain scan covers a run of steps during which no max changes. */
typedef struct plain_scan {
    bool inner, exclusive, backward;
    compute_vec windows[LEVELS]; /* the previous step's sums of 1, 2, 4, ... neighbouring terms */
} plain_scan;

/* Adds `terms` to the carry of step `at`, and returns their prefix sums. The lanes of a slice's carry
 * differ until end_plain_scan. */
INLINE compute_vec scan_plainly(plain_scan *scan, carry *carries, step at, compute_vec terms)
{
#pragma GCC unroll 4
    for (int level = 0; level < LEVELS; level++) {
        if (scan->inner) {
            compute_vec earlier = slide(terms, scan->windows[level], 1 << level, scan->backward);
            scan->windows[level] = terms;
            terms += earlier;
        }
    }
    running_sum *sum = &carries[at.strip].sum;
    compute_vec before = sum->settled + sum->recent;
    sum->recent += terms;
    compute_vec sums = sum->settled + sum->recent;
    if (ends_run(at, 4))
        settle(sum);
    return scan->exclusive ? preceding(scan->inner, sums, before, scan->backward) : sums;
}

INLINE void end_plain_scan(plain_scan scan, carry *c)
{
    c->sum.settled = final_lane(scan.inner, c->sum.settled, scan.backward);
    c->sum.recent = final_lane(scan.inner, c->sum.recent, scan.backward);
}

/* Runs `statement` for the steps [first, end), with `scan` as a plain scan that continues from `carries`.
 * Inclusive and exclusive scans each get their own copy of the loop. */
#define SCAN_STEPS(s, carries, backward, first, end, statement)                                            \
    do {                                                                                                   \
        plain_scan scan;                                                                                   \
        if (is_exclusive(s)) {                                                                             \
            scan = (plain_scan){(s)->inner, true, backward, {splat(0)}};                                   \
            FOR_STEPS(s, first, end, statement);                                                           \
        } else {                                                                                           \
            scan = (plain_scan){(s)->inner, false, backward, {splat(0)}};                                  \
            FOR_STEPS(s, first, end, statement);                                                           \
        }                                                                                                  \
        end_plain_scan(scan, carries);                                                                     \
    } while (0)

/* Adds one vector of `terms` to `c`, and returns their prefix sums. Each term is relative to its own lane
 * of `maxima`, which must not fall along the scan, nor lie below the carry's. Each sum is relative to the
 * max of its last term. */
INLINE compute_vec scan_rebasing(bool inner, carry *c, compute_vec terms, compute_vec maxima,
                                 bool exclusive, bool backward)
{
    compute_vec before = carried(*c).sum, sums;
    if (inner) {
#pragma GCC unroll 4
        for (int level = 0; level < LEVELS; level++)
            terms += rebase(slide(terms, splat(0), 1 << level, backward),
                            slide(maxima, c->max, 1 << level, backward), maxima);
        sums = terms + rebase(before, c->max, maxima);
        *c = carry_of(final_lane(true, maxima, backward), final_lane(true, sums, backward));
    } else {
        rebase_carry(c, maxima);
        c->sum.recent += terms;
        settle(&c->sum);
        sums = carried(*c).sum;
    }
    return exclusive ? preceding(inner, sums, before, backward) : sums;
}

#endif
