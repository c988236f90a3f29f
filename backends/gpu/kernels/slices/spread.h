/* The choice between the two ways of scanning a tile of logcumsumexp or its gradient.
 *
 * If the tile's finite elements are within MODEST_SPREAD of their maximum, one reference serves them all,
 * and the scan is of plain sums. So it does if none exceeds what came before. Any other tile is scanned as
 * pairs, which follow the maximum from element to element. */
#include "backends/gpu/kernels/slices/scan.h"

enum { MODEST_SPREAD = 32 };

/* The family's two ways, each as scan_tile. `max` covers the tile and what came before it. A team that does
 * not store takes part only for the sake of the barriers. */
INLINE partial scan_as_sums(const place *at, const tile *t, partial before, partial carry, number max,
                            bool stores);
INLINE partial scan_as_pairs(const place *at, const tile *t, partial before, partial carry, bool stores);

/* Unpacks the tile, with exp(x - reference) for each x, and sets each run's sum of those. */
INLINE void weigh_tile(const tile *t, number reference, run *runs, number *sums)
{
    FOR_EVERY_RUN(k, t) {
        runs[k] = unpack(t, 0, k, INPUTS);
        sums[k] = EMPTY_SUM;
    }
    FOR_EACH_RUN(k, t) {
        number *x = runs[k].of[KEYS];
        FOR_EACH_ITEM(j, length_of(k))
            sums[k] += x[j] = quick_exp(x[j] - reference);
    }
}

/* An infinity becomes NaN, which a minimum ignores. */
INLINE number smaller_finite(number min, number x)
{
    return smaller(min, multiply_add(x, (number)0, x));
}

/* Each team goes its own way, so that a slice's bits do not depend on its neighbours. */
INLINE partial scan_either_way(const place *at, const tile *t, partial before, partial carry,
                               bool needs_pairs)
{
    number max = -INFINITY, min = smaller_finite(INFINITY, before.max);
    FOR_EACH_RUN(k, t) {
        run r = unpack(t, 0, k, FORWARD_INPUTS);
        FOR_EACH_ITEM(j, length_of(k)) {
            max = larger(max, r.of[KEYS][j]);
            min = smaller_finite(min, r.of[KEYS][j]);
        }
    }
    max = larger(team_reduce(at->team, XG_GPU_MAXIMUM, max), before.max);
    needs_pairs |= max == INFINITY || (max - min > MODEST_SPREAD && max > before.max);

    partial own = no_terms();
    if (any_in_group(at->team, needs_pairs)) {
        needs_pairs = any_in_team(at->team, needs_pairs);
        own = scan_as_pairs(at, t, before, carry, needs_pairs && applies(at));
        if (!any_in_group(at->team, !needs_pairs))
            return own;
    }
    partial as_sums = scan_as_sums(at, t, before, carry, max, !needs_pairs && applies(at));
    return needs_pairs ? own : as_sums;
}
