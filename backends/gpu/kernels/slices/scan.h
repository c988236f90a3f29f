/* The engine for scans, which carries a partial from each tile of a slice into the next.
 *
 * A family defines scan_tile and the constant BACKWARD. A backward family, which is a gradient, takes the
 * tiles from last to first, and is also given what the forward scan carries into each. A first pass leaves
 * those carries in scratch memory.
 *
 * Where slices are split, a group has one tile. Its own partial is then all that it can write, and the
 * carries that it reads have been scanned since. */
#include "backends/gpu/kernels/slices/prefix.h"

/* Stores the tile's results, unless the launch does not apply, and returns the tile's own partial.
 * `before` is the forward scan's carry, and `carry` is the one in the family's own direction. */
INLINE partial scan_tile(const place *at, const tile *t, partial before, partial carry);

enum { FORWARD_INPUTS = KEYS + 1 };

INLINE partial total_of(const place *at, running r)
{
    return partial_of(r.max, r.sum * weight(at, r.reference, r.max));
}

/* Entry i covers the first i + 1 tiles in that direction. The last tile needs none. */
INLINE GLOBAL partial *carries_of(const place *at, bool backward)
{
    return partials_of(at, backward, 0, at->arguments->tiles - 1);
}

INLINE partial carry_into(const place *at, uint64_t tiles_before, bool backward)
{
    return IS_SHORT || tiles_before == 0 ? no_terms() : carries_of(at, backward)[tiles_before - 1];
}

INLINE void save_carries(const place *at, tile *t)
{
    running total = no_total(no_terms().max);
    ROLLED
    for (uint32_t n = 0; n < at->tiles && at->first_tile + n + 1 < at->arguments->tiles; n++) {
        fetch_tile(at, t, n, FORWARD_INPUTS, false);
        partial own = no_terms(), unused = own;
        FOR_EACH_RUN_ROLLED(k, at, t, false)
            own = join(at, own, pair_of_run(at, pick_run(at, t, k, FORWARD_INPUTS)));
        add_partial(at, &total, team_scan_pairs(at, own, &unused, false));
        save_partial(at, carries_of(at, false) + at->first_tile + n, 0, total_of(at, total));
    }
}

INLINE void scan_slices(const place *at)
{
    tile t;
    aim_at_slices(at, &t);
    if (!IS_SHORT && has(at, XG_GPU_REDUCE)) {
        save_carries(at, &t);
        if (!BACKWARD || !applies(at))
            return;
    }
    if (BACKWARD && !IS_SHORT)
        GLOBAL_BARRIER();

    uint64_t tiles_before = BACKWARD ? at->arguments->tiles - at->tiles - at->first_tile : at->first_tile;
    partial carry = applies(at) ? carry_into(at, tiles_before, BACKWARD) : no_terms();
    running total = no_total(no_terms().max);
    uint32_t done = 0;
    ROLLED
    do {
        uint32_t n = BACKWARD ? at->tiles - 1 - done : done;
        fetch_tile(at, &t, n, INPUTS, true);
        partial own =
            scan_tile(at, &t, BACKWARD ? carry_into(at, at->first_tile + n, false) : carry, carry);
        if (done + 1 < at->tiles) {
            add_partial(at, &total, own);
            carry = total_of(at, total);
        }
        if (BACKWARD && !applies(at) && at->first_tile > 0)
            save_partial(at, carries_of(at, true) + tiles_before, 0, own);
    } while (++done < at->tiles);
}
