/* Prefix sums of terms that are relative to a reference, one vector at a time, in either direction.
 *
 * Lengthwise, each lane keeps a prefix sum of its own, and at each step adds the window of one vector's
 * length that ends at it. So nothing has to be broadcast, and a step waits for one addition of the last. */
#ifndef XG_CPU_KERNELS_SLICE_SCAN_H
#define XG_CPU_KERNELS_SLICE_SCAN_H

#include "backends/cpu/kernels/slice/exponentials.h"

INLINE bool is_exclusive(const subtile *s)
{
    return s->tile->call->flags & XG_SCAN_EXCLUSIVE;
}

/* The sum so far, alike in all the lanes of a slice. */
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

INLINE void rebase_carry(carry *c, compute_vec max)
{
    if (!any(c->max != max))
        return;
    compute_vec root = root_of_rebase(c->max, max);
    c->max = max;
    c->sum.settled = c->sum.settled * root * root;
    c->sum.recent = c->sum.recent * root * root;
}

INLINE compute_vec final_lane(bool inner, compute_vec x, bool backward)
{
    return inner ? repeat_lane(x, backward ? 0 : LANES - 1) : x;
}

/* For each element, the one before it, where `before` precedes the whole vector. */
INLINE compute_vec preceding(bool inner, compute_vec x, compute_vec before, bool backward)
{
    return inner ? slide(x, before, 1, backward) : before;
}

/* A run of steps with one reference. */
typedef struct plain_scan {
    bool inner, exclusive, backward;
    compute_vec windows[LEVELS]; /* the last step's sums of 1, 2, 4, ... terms */
} plain_scan;

/* Takes in terms, and returns their prefix sums. Until the run ends, the carry's lanes may differ. */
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

/* Runs a statement for each step of a run, in which `scan` goes on from the carries. */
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

/* One step whose terms have references of their own, which rise from the carry's along the scan. A sum is
 * relative to the reference of its last term. */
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
