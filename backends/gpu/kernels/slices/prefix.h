/* Finds the prefix before each run of a tile, either as a plain sum or as a partial whose terms have the
 * weights exp(key - max). Integers have no keys.
 *
 * A family defines the constant HAS_TERMS. If it is true, the inputs are the terms and then any keys.
 * Otherwise the first input is the keys, and every term is 1. */
#include "backends/gpu/kernels/slices/tile.h"

/* The slot of the keys. */
enum { KEYS = HAS_TERMS && IS_FLOAT ? 1 : 0 };

INLINE partial empty_partial(void)
{
#if IS_FLOAT
    return partial_of(-INFINITY, 0);
#else
    return partial_of(0, 0);
#endif
}

INLINE compute_t padding_of(const place *at, int slot)
{
    return slot == KEYS ? empty_partial().max : 0;
}

/* Equal keys have the weight 1, even if they are infinite. */
INLINE compute_t weight(const place *at, compute_t from, compute_t to)
{
#if IS_FLOAT
    return quick_exp(from == to ? 0 : from - to);
#else
    return 1;
#endif
}

/* Swapping `a` and `b` changes no bit, so both lanes of an exchange get the same result. */
INLINE partial combine_partials(const place *at, partial a, partial b)
{
    compute_t max = maximum(a.max, b.max);
    bool rises = is_less(a.max, b.max);
    compute_t scaled = (rises ? a.sum : b.sum) * weight(at, rises ? a.max : b.max, max);
    return partial_of(max, scaled + (rises ? b.sum : a.sum));
}

INLINE partial partial_of_item(run r, uint32_t j)
{
    return partial_of(IS_FLOAT ? r.of[KEYS][j] : 0, HAS_TERMS ? r.of[0][j] : 1);
}

INLINE partial partial_of_run(const place *at, run r)
{
    partial p = empty_partial();
    FOR_EACH_ITEM(j, RUN)
        p.max = maximum(p.max, partial_of_item(r, j).max);
    FOR_EACH_ITEM(j, RUN)
        p.sum += partial_of_item(r, j).sum * weight(at, partial_of_item(r, j).max, p.max);
    return p;
}

/* Given this lane's partial `total`, returns the combination of all the lanes' partials. It also combines
 * those of the earlier lanes into *before. */
INLINE partial team_scan_partials(const place *at, partial total, partial *before, bool backward)
{
    partial earlier = empty_partial();
    FOR_EACH_STEP(apart, at->team) {
        compute_t max = IS_FLOAT ? exchange(at->team, total.max, apart) : 0;
        partial other = partial_of(max, exchange(at->team, total.sum, apart));
        if (at->team.lanes == 1)
            other = empty_partial();
        if (((at->team.lane & apart) != 0) != backward)
            earlier = combine_partials(at, earlier, other);
        total = combine_partials(at, total, other);
    }
    *before = combine_partials(at, *before, earlier);
    return total;
}

/* Returns the prefix before this lane's run, whose partial is `own`. That prefix combines `carry`, *total
 * and the earlier lanes' runs. Then it combines the whole team's runs into *total. The tile's total is kept
 * apart from `carry` because the caller adds it to the carry with compensation. */
INLINE partial scan_run(const place *at, partial own, partial carry, partial *total, bool backward)
{
    partial before = *total;
    *total = combine_partials(at, *total, team_scan_partials(at, own, &before, backward));
    return combine_partials(at, carry, before);
}

/* Replaces each run's entry in `sums` by the sum of `carry` and all the tile's runs before it, or after it
 * if `backward`. Returns the sum of the tile alone.
 *
 * The lanes first transpose their sums in local memory, so that each has those of consecutive runs and one
 * scan of the team serves them all. Afterwards they transpose them back. */
INLINE compute_t scan_sums(const place *at, const tile *t, compute_t *sums, compute_t carry, bool backward)
{
    LOCAL compute_t *own = (LOCAL compute_t *)at->local_scratch + at->ordinal * RUNS;
    LOCAL compute_t *interleaved = own - at->team.lane * (RUNS - 1);
    if (needs_exchange(at->team)) {
        FOR_EACH_PADDED_RUN(k, t)
            interleaved[k * at->team.lanes] = sums[k];
        BARRIER();
        FOR_EACH_PADDED_RUN(k, t)
            sums[k] = own[k];
    }
    compute_t total = EMPTY_SUM;
    FOR_EACH_PADDED_RUN_FROM(k, t, backward) {
        compute_t before = total;
        total += sums[k];
        sums[k] = before;
    }
    scanned s = team_scan(at->team, total, backward);
    FOR_EACH_PADDED_RUN(k, t)
        sums[k] = carry + (s.before + sums[k]);
    if (needs_exchange(at->team)) {
        FOR_EACH_PADDED_RUN(k, t)
            own[k] = sums[k];
        BARRIER();
        FOR_EACH_PADDED_RUN(k, t)
            sums[k] = interleaved[k * at->team.lanes];
    }
    return s.total;
}
