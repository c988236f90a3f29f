/* The scan primitive, which also scans the summaries of a long slice's parts. One variant for each
 * compute dtype. */
#include "backends/gpu/kernels/common/prefix.h"

/* (terms, keys?, sums, tops?, summaries?) */
KERNEL(scan)
{
    SHARED number terms[TILE_CELLS], keys[IS_FLOAT ? TILE_CELLS : 1];
    SHARED pair pairs[RUNS];
    tile t = tile_of(&arguments);
    if (IS_FLOAT)
        load_tiles(t, terms, OPERAND(0), true, keys, OPERAND(1));
    else
        load_tile(t, terms, OPERAND(0));
    BARRIER();
    FOR_EACH(n, t.runs)
        pairs[n] = summarise(EXPONENTIAL, scan_run(t, n), keys, true, terms);
    scan_pairs(t, pairs);
    save_scanned(t, XG_GPU_SUMMARISE, pairs, buffer4);

    FOR_EACH(n, writes_results(t) ? t.runs : 0) {
        run r = scan_run(t, n);
        pair total = prefix_of(t, n, pairs, buffer4);
        FOR_EACH_STEP(i, r) {
            pair before = total;
            total = join(EXPONENTIAL, before, pair_of(IS_FLOAT ? keys[cell(i)] : 0, terms[cell(i)]));
            pair result = has(&arguments, XG_GPU_EXCLUSIVE) ? before : total;
            terms[cell(i)] = result.sum;
            if (IS_FLOAT)
                keys[cell(i)] = result.top;
        }
    }
    BARRIER();
    store_tile(t, OPERAND(2), terms);
    if (IS_FLOAT)
        store_tile(t, OPERAND(3), keys);
}
