/* The engine for scans, which carries a partial from each tile of a slice into the next.
 *
 *     slice       | tile 0 | tile 1 | tile 2 |
 *     forward       carry -> carry -> carry
 *     backward      carry <- carry <- carry        only in a gradient
 *
 * A family defines scan_tile and the constant BACKWARD. A backward family, which is a gradient, takes the
 * tiles from last to first, and also needs the forward carry into each. A first pass leaves those carries
 * in scratch memory.
 *
 * Where slices are split, a group has only one tile. It then writes that tile's own partial, and the host
 * has the partials scanned into carries before the next launch reads them. */
#include "backends/gpu/kernels/slices/prefix.h"

/* Stores the tile's results if the launch applies, and returns the tile's own partial. `before` is the
 * forward carry into the tile, and `carry` is the carry in the family's own direction. */
INLINE partial scan_tile(const place *at, const tile *t, partial before, partial carry);

/* The forward scan needs only the inputs up to the keys. */
enum { FORWARD_INPUTS = KEYS + 1 };

INLINE partial total_of(const place *at, running_total r)
{
    return partial_of(r.exact_max, r.sum * weight(at, r.max, r.exact_max));
}

/* Returns the slice's forward or `backward` carries in scratch memory. Entry i covers the first i + 1 tiles
 * in that direction, so the last tile needs none. */
INLINE GLOBAL partial *carries_of(const place *at, bool backward)
{
    return partials_of(at, backward, 0, at->arguments->tiles - 1);
}

INLINE partial carry_into(const place *at, uint64_t tiles_before, bool backward)
{
    return IS_SHORT || tiles_before == 0 ? empty_partial() : carries_of(at, backward)[tiles_before - 1];
}

/* Makes the first pass. For each tile but the slice's last, it stores the partial of the segment up to that
 * tile's end. */
INLINE void store_carries(const place *at, tile *t)
{
    running_total total = empty_total(empty_partial().max);
    ROLLED
    for (uint32_t n = 0; n < at->tiles && at->first_tile + n + 1 < at->arguments->tiles; n++) {
        load_tile(at, t, n, FORWARD_INPUTS, false);
        partial own = empty_partial(), unused = own;
        FOR_EACH_RUN_ROLLED(k, at, t, false)
            own = combine_partials(at, own, partial_of_run(at, widen_run_rolled(at, t, k, FORWARD_INPUTS)));
        add_partial(at, &total, team_scan_partials(at, own, &unused, false));
        store_partial(at, carries_of(at, false) + at->first_tile + n, 0, total_of(at, total));
    }
}

INLINE void scan_slices(const place *at)
{
    tile t;
    init_tile(at, &t);
    if (!IS_SHORT && has(at, XG_GPU_REDUCE)) {
        store_carries(at, &t);
        if (!BACKWARD || !applies(at))
            return;
    }
    if (BACKWARD && !IS_SHORT)
        GLOBAL_BARRIER();

    uint64_t tiles_before = BACKWARD ? at->arguments->tiles - at->tiles - at->first_tile : at->first_tile;
    partial carry = applies(at) ? carry_into(at, tiles_before, BACKWARD) : empty_partial();
    running_total total = empty_total(empty_partial().max);
    uint32_t done = 0;
    do {
        uint32_t n = BACKWARD ? at->tiles - 1 - done : done;
        load_tile(at, &t, n, INPUTS, true);
        partial own =
            scan_tile(at, &t, BACKWARD ? carry_into(at, at->first_tile + n, false) : carry, carry);
        if (done + 1 < at->tiles) {
            add_partial(at, &total, own);
            carry = total_of(at, total);
        }
        if (BACKWARD && !applies(at) && at->first_tile > 0)
            store_partial(at, carries_of(at, true) + tiles_before, 0, own);
    } while (++done < at->tiles);
}
