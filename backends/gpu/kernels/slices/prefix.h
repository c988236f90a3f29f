/* The prefixes of a tile's runs: as plain sums, or as pairs of a maximum and a sum whose terms are weighed
 * by exp(key - max). Integers have no keys.
 *
 * A family defines HAS_TERMS. With it the inputs are the terms and then any keys. Without it the first
 * input is the keys, and every term is 1. */
#include "backends/gpu/kernels/slices/tile.h"

enum { KEYS = HAS_TERMS && IS_FLOAT ? 1 : 0 };

INLINE partial no_terms(void)
{
#if IS_FLOAT
    return partial_of(-INFINITY, 0);
#else
    return partial_of(0, 0);
#endif
}

INLINE number padding_of(const place *at, int slot)
{
    return slot == KEYS ? no_terms().max : 0;
}

/* Equal keys weigh 1, even infinite ones. */
INLINE number weight(const place *at, number from, number to)
{
#if IS_FLOAT
    return quick_exp(from == to ? 0 : from - to);
#else
    return 1;
#endif
}

/* The order of a and b makes no difference. */
INLINE partial join(const place *at, partial a, partial b)
{
    number max = maximum(a.max, b.max);
    bool rises = is_less(a.max, b.max);
    number scaled = (rises ? a.sum : b.sum) * weight(at, rises ? a.max : b.max, max);
    return partial_of(max, scaled + (rises ? b.sum : a.sum));
}

INLINE partial pair_of_item(run r, uint32_t j)
{
    return partial_of(IS_FLOAT ? r.of[KEYS][j] : 0, HAS_TERMS ? r.of[0][j] : 1);
}

INLINE partial pair_of_run(const place *at, run r)
{
    partial p = no_terms();
    FOR_EACH_ITEM(j, RUN)
        p.max = maximum(p.max, pair_of_item(r, j).max);
    FOR_EACH_ITEM(j, RUN)
        p.sum += pair_of_item(r, j).sum * weight(at, pair_of_item(r, j).max, p.max);
    return p;
}

/* Returns the total of the team's pairs, and joins those of the earlier lanes to *before. */
INLINE partial team_scan_pairs(const place *at, partial total, partial *before, bool backward)
{
    partial earlier = no_terms();
    FOR_EACH_STEP(apart, at->team) {
        number max = IS_FLOAT ? exchange(at->team, total.max, apart) : 0;
        partial other = partial_of(max, exchange(at->team, total.sum, apart));
        if (at->team.lanes == 1)
            other = no_terms();
        if (((at->team.lane & apart) != 0) != backward)
            earlier = join(at, earlier, other);
        total = join(at, total, other);
    }
    *before = join(at, *before, earlier);
    return total;
}

/* Returns the pair of `carry`, of *total and of the earlier lanes' runs, given this lane's own. Then joins
 * the whole team's runs to *total. A tile's total is kept apart from the carry, which is added up with more
 * care. */
INLINE partial scan_run(const place *at, partial own, partial carry, partial *total, bool backward)
{
    partial before = *total;
    *total = join(at, *total, team_scan_pairs(at, own, &before, backward));
    return join(at, carry, before);
}

/* Replaces each run's sum by that of `carry` and of all the tile's runs before it, or in a backward scan
 * after it. Returns the tile's own sum.
 *
 * The lanes swap their sums in local memory, so that each has those of consecutive runs, and one scan of
 * the team serves them all. Afterwards they swap back. */
INLINE number scan_sums(const place *at, const tile *t, number *sums, number carry, bool backward)
{
    LOCAL number *own = (LOCAL number *)at->areas + at->ordinal * RUNS;
    LOCAL number *in_turn = own - at->team.lane * (RUNS - 1);
    if (meets(at->team)) {
        FOR_EVERY_RUN(k, t)
            in_turn[k * at->team.lanes] = sums[k];
        BARRIER();
        FOR_EVERY_RUN(k, t)
            sums[k] = own[k];
    }
    number total = EMPTY_SUM;
    FOR_EVERY_RUN_FROM(k, t, backward) {
        number before = total;
        total += sums[k];
        sums[k] = before;
    }
    scanned s = team_scan(at->team, total, backward);
    FOR_EVERY_RUN(k, t)
        sums[k] = carry + (s.before + sums[k]);
    if (meets(at->team)) {
        FOR_EVERY_RUN(k, t)
            own[k] = sums[k];
        BARRIER();
        FOR_EVERY_RUN(k, t)
            sums[k] = in_turn[k * at->team.lanes];
    }
    return s.total;
}
