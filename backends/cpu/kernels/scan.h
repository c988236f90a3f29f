/* Prefix sums of terms that are relative to a reference, one vector at a time, in either direction. */
#ifndef XG_CPU_KERNELS_SCAN_H
#define XG_CPU_KERNELS_SCAN_H

#include "backends/cpu/kernels/exponentials.h"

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

/* Inclusive sums along a vector, and their total in every lane. Shuffles are cheap only within a piece, so
 * just the pieces' totals go between them. */
INLINE reals sum_along_lanes(reals x, bool backward, reals *total)
{
#pragma GCC unroll 2
    for (int distance = 1; distance < PIECE_LANES; distance *= 2)
        x += slide_in_pieces(x, distance, backward);
    *total = repeat_lane_in_pieces(x, backward ? 0 : PIECE_LANES - 1);
#pragma GCC unroll 2
    for (int distance = PIECE_LANES; distance < LANES; distance *= 2) {
        reals other = swap_lanes(*total, distance);
        x += only_if(lanes_with_bit(distance, !backward), other);
        *total += other;
    }
    return x;
}

/* Takes in terms that are relative to the carry's reference, and returns their prefix sums. */
INLINE reals scan_plainly(bool lengthwise, carry *c, step at, reals terms, bool exclusive, bool backward)
{
    reals before = carried(*c).sum, total = terms;
    reals sums = before + (lengthwise ? sum_along_lanes(terms, backward, &total) : terms);
    c->sum.recent += total;
    if (ends_run(at, 4))
        settle(&c->sum);
    return __builtin_expect(exclusive, false) ? preceding(lengthwise, sums, before, backward) : sums;
}

/* The same for terms with references of their own, which rise from the carry's along the scan. A sum is
 * relative to the reference of its last term. */
INLINE reals scan_rebasing(bool lengthwise, carry *c, reals terms, reals references, bool exclusive,
                           bool backward)
{
    reals before = carried(*c).sum, sums;
    if (lengthwise) {
#pragma GCC unroll 4
        for (int distance = 1; distance < LANES; distance *= 2)
            terms += rebase(slide(terms, splat(0), distance, backward),
                            slide(references, c->reference, distance, backward), references);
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
