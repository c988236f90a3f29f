/* Chooses between the two ways of scanning a tile of logcumsumexp or its gradient.
 *
 * If the tile's finite elements are within MAX_PLAIN_RANGE of their maximum, or if none exceeds the maximum
 * before the tile, then one shift keeps every exp(x - shift) that matters in range, and plain sums are
 * scanned. Any other tile is scanned as partials, which follow the maximum from element to element. */
#include "backends/gpu/kernels/slices/scan.h"

enum { MAX_PLAIN_RANGE = 32 };

/* The family defines both ways, each with the contract of scan_tile. `max` is the maximum of the tile and
 * all before it. A team for which `stores` is false still calls them, for the sake of their barriers. */
INLINE partial scan_as_sums(const place *at, const tile *t, partial before, partial carry, compute_t max,
                            bool stores);
INLINE partial scan_as_partials(const place *at, const tile *t, partial before, partial carry, bool stores);

/* Widens the tile into `runs`, with exp(x - shift) in place of each x, and sets `sums` to each run's sum of
 * those. */
INLINE void weigh_tile(const tile *t, compute_t shift, run *runs, compute_t *sums)
{
    FOR_EACH_PADDED_RUN(k, t) {
        runs[k] = widen_run(t, 0, k, INPUTS);
        sums[k] = EMPTY_SUM;
    }
    FOR_EACH_RUN(k, t) {
        compute_t *x = runs[k].of[KEYS];
        FOR_EACH_ITEM(j, length_of(k))
            sums[k] += x[j] = quick_exp(x[j] - shift);
    }
}

/* Returns the minimum of `min` and `x`, ignoring an infinite `x`: x * 0 + x turns that into NaN, which
 * min_num ignores. */
INLINE compute_t min_finite(compute_t min, compute_t x)
{
    return min_num(min, multiply_add(x, (compute_t)0, x));
}

/* Scans the tile as partials if its range demands it or if any lane has `needs_partials`, and otherwise as
 * sums. Each team chooses for itself, so that a slice's bits do not depend on its neighbours. */
INLINE partial scan_either_way(const place *at, const tile *t, partial before, partial carry,
                               bool needs_partials)
{
    compute_t max = -INFINITY, min = min_finite(INFINITY, before.max);
    FOR_EACH_RUN(k, t) {
        run r = widen_run(t, 0, k, FORWARD_INPUTS);
        FOR_EACH_ITEM(j, length_of(k)) {
            max = max_num(max, r.of[KEYS][j]);
            min = min_finite(min, r.of[KEYS][j]);
        }
    }
    max = max_num(team_reduce(at->team, XG_GPU_MAXIMUM, max), before.max);
    needs_partials |= max == INFINITY || (max - min > MAX_PLAIN_RANGE && max > before.max);

    partial own = empty_partial();
    if (any_in_group(at->team, needs_partials)) {
        needs_partials = any_in_team(at->team, needs_partials);
        own = scan_as_partials(at, t, before, carry, needs_partials && applies(at));
        if (!any_in_group(at->team, !needs_partials))
            return own;
    }
    partial as_sums = scan_as_sums(at, t, before, carry, max, !needs_partials && applies(at));
    return needs_partials ? own : as_sums;
}
