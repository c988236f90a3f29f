/* The scan primitive, of (terms, keys, sums, tops?), or in int64 of (terms, sums). It also scans the
 * partials of split slices, in place. One variant for each compute dtype. */
#define DTYPE_OF(slot) XG_VARIANT
enum { INPUTS = XG_VARIANT == XG_GPU_INT64 ? 1 : 2, OUTPUTS = INPUTS, SCANS = true, KEPT_INPUTS = 0 };
enum { HAS_TERMS = true, BACKWARD = false };
enum { SUMS = INPUTS, TOPS };

#include "backends/gpu/kernels/slices/scan.h"

INLINE partial scan_tile(const place *at, const tile *t, partial before, partial carry)
{
    partial own = no_terms();
    FOR_EACH_RUN_ROLLED(k, at, t, false) {
        run r = pick_run(at, t, k, INPUTS);
        partial prefix = scan_run(at, pair_of_run(at, r), before, &own, false);
        number results[2][RUN];
        FOR_EACH_ITEM(j, RUN) {
            prefix = join(at, prefix, pair_of_item(r, j));
            results[0][j] = prefix.sum;
            results[1][j] = prefix.max;
        }
        if (!has_run(t, k))
            continue;
        store_run(at, t, SUMS, k, results[0]);
#if IS_FLOAT
        if (at->operands[TOPS].data)
            store_run(at, t, TOPS, k, results[1]);
#endif
    }
    return own;
}

SLICE_KERNEL(scan, scan_slices, IS_DOUBLE ? 256 : 512)
