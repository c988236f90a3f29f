/* Combines the summaries of a long slice's parts. One variant for each float that is computed in. */
#include "backends/gpu/kernels/common/fold.h"

/* (sums, tops, unused, unused, summaries) */
KERNEL(merge)
{
    SHARED number terms[TILE_CELLS], keys[TILE_CELLS];
    SHARED pair pairs[RUNS];
    tile t = tile_of(&arguments);
    weighing w = weighing_in(&arguments);
    load_tiles(t, terms, OPERAND(0), true, keys, OPERAND(1));
    BARRIER();
    FOR_EACH(n, t.runs)
        pairs[n] = summarise(w, run_of(t, n), keys, true, terms);
    fold(t, w, pairs, buffer4);
}
