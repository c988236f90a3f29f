/* The scan primitive, with one variant for each compute dtype. The slots are (terms, keys, sums, maxima?),
 * or in int64 (terms, sums). It also scans the partials of split slices, in place. */
#define DTYPE_OF(slot) XG_VARIANT
enum {
    INPUTS = XG_VARIANT_KIND == XG_GPU_KIND_FLOAT ? 2 : 1,
    OUTPUTS = INPUTS,
    HEAVY = false,
    SCANS = true,
    KEPT_INPUTS = 0
};
enum { HAS_TERMS = true, BACKWARD = false };
enum { SUMS = INPUTS, MAXIMA };

#include "backends/gpu/kernels/slices/scan.h"

INLINE partial scan_tile(const place *at, const tile *t, partial before, partial carry)
{
    partial own = empty_partial();
    FOR_EACH_RUN_ROLLED(k, at, t, false) {
        run r = widen_run_rolled(at, t, k, INPUTS);
        partial prefix = scan_run(at, partial_of_run(at, r), before, &own, false);
        compute_t results[2][RUN];
        FOR_EACH_ITEM(j, RUN) {
            prefix = combine_partials(at, prefix, partial_of_item(r, j));
            results[0][j] = prefix.sum;
            results[1][j] = prefix.max;
        }
        if (!has_run(t, k))
            continue;
        store_run(at, t, SUMS, k, results[0]);
#if IS_FLOAT
        if (at->operands[MAXIMA].data)
            store_run(at, t, MAXIMA, k, results[1]);
#endif
    }
    return own;
}

SLICE_KERNEL(scan, scan_slices, IS_DOUBLE ? 256 : 512)
