/* Prefix sums of terms that are relative to a reference, one vector at a time, in either direction.
 *
 * Lengthwise, each lane keeps a prefix sum of its own, and at each step adds the window of one vector's
 * length that ends at it. So nothing has to be broadcast, and a step waits for one addition of the last. */
#ifndef XG_CPU_KERNELS_SLICE_SCAN_H
#define XG_CPU_KERNELS_SLICE_SCAN_H

#include "backends/cpu/kernels/slice/exponentials.h"

/* The sum so far, alike in all the lanes of a slice. */
typedef struct carry {
    reals reference;
    running_sum sum;
} carry;

INLINE carry carry_of(reals reference, reals sum)
{
    return (carry){reference, {sum, splat(0), splat(0)}};
}

INLINE summary carried(carry c)
{
    return (summary){c.reference, c.sum.settled + c.sum.recent};
}

INLINE void rebase_carry(carry *c, reals reference)
{
    if (!any(c->reference != reference))
        return;
    reals root = root_of_rebase(c->reference, reference);
    c->reference = reference;
    c->sum.settled = c->sum.settled * root * root;
    c->sum.recent = c->sum.recent * root * root;
}

INLINE reals final_lane(bool lengthwise, reals x, bool backward)
{
    return lengthwise ? repeat_lane(x, backward ? 0 : LANES - 1) : x;
}

/* For each element, the one before it, where `before` precedes the whole vector. */
INLINE reals preceding(bool lengthwise, reals x, reals before, bool backward)
{
    return lengthwise ? slide(x, before, 1, backward) : before;
}

/* A run of steps with one reference. */
typedef struct plain_scan {
    bool lengthwise, exclusive, backward;
    reals windows[LEVELS]; /* the last step's sums of 1, 2, 4, ... terms */
} plain_scan;

/* Takes in terms, and returns their prefix sums. Until the run ends, the carry's lanes may differ. */
INLINE reals scan_plainly(plain_scan *scan, carry *carries, step at, reals terms)
{
#pragma GCC unroll 4
    for (int level = 0; level < LEVELS; level++) {
        if (scan->lengthwise) {
            reals earlier = slide(terms, scan->windows[level], 1 << level, scan->backward);
            scan->windows[level] = terms;
            terms += earlier;
        }
    }
    running_sum *sum = &carries[at.sequence].sum;
    reals before = sum->settled + sum->recent;
    sum->recent += terms;
    reals sums = sum->settled + sum->recent;
    if (ends_run(at, 4))
        settle(sum);
    return scan->exclusive ? preceding(scan->lengthwise, sums, before, scan->backward) : sums;
}

INLINE void end_plain_scan(plain_scan scan, carry *c)
{
    c->sum.settled = final_lane(scan.lengthwise, c->sum.settled, scan.backward);
    c->sum.recent = final_lane(scan.lengthwise, c->sum.recent, scan.backward);
}

/* Runs a statement for each step of a run, in which `scan` goes on from the carries. */
#define SCAN_STEPS(b, carries, backward, first, end, statement)                                            \
    do {                                                                                                   \
        plain_scan scan;                                                                                   \
        if ((b)->tile->exclusive) {                                                                        \
            scan = (plain_scan){(b)->lengthwise, true, backward, {splat(0)}};                              \
            FOR_STEPS(b, first, end, statement);                                                           \
        } else {                                                                                           \
            scan = (plain_scan){(b)->lengthwise, false, backward, {splat(0)}};                             \
            FOR_STEPS(b, first, end, statement);                                                           \
        }                                                                                                  \
        end_plain_scan(scan, carries);                                                                     \
    } while (0)

/* One step whose terms have references of their own, which rise from the carry's along the scan. A sum is
 * relative to the reference of its last term. */
INLINE reals scan_rebasing(bool lengthwise, carry *c, reals terms, reals references, bool exclusive,
                           bool backward)
{
    reals before = carried(*c).sum, sums;
    if (lengthwise) {
#pragma GCC unroll 4
        for (int level = 0; level < LEVELS; level++)
            terms += rebase(slide(terms, splat(0), 1 << level, backward),
                            slide(references, c->reference, 1 << level, backward), references);
        sums = terms + rebase(before, c->reference, references);
        *c = carry_of(final_lane(true, references, backward), final_lane(true, sums, backward));
    } else {
        rebase_carry(c, references);
        c->sum.recent += terms;
        settle(&c->sum);
        sums = carried(*c).sum;
    }
    return exclusive ? preceding(lengthwise, sums, before, backward) : sums;
}

#endif
