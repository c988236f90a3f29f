/* logcumsumexp, of (x, out). One variant for each float dtype. */
#define DTYPE_OF(slot) XG_VARIANT
enum { INPUTS = 1, OUTPUTS = 1, SCANS = true, KEPT_INPUTS = 0, HAS_TERMS = false, BACKWARD = false };

#include "backends/gpu/kernels/slices/spread.h"

INLINE partial scan_as_sums(const place *at, const tile *t, partial before, partial carry, number max,
                            bool stores)
{
    /* Of the references that keep every weight in range, this is the nearest to 0, so that adding it to a
     * logarithm cancels nothing. */
    number reference = larger(lowest_number(), max - smaller(larger(0, max), MODEST_SPREAD));
    run runs[RUNS];
    number sums[RUNS];
    weigh_tile(t, reference, runs, sums);
    number total = scan_sums(at, t, sums, before.sum * quick_exp(before.max - reference), false);
    FOR_EACH_RUN(k, t) {
        number results[RUN] = {0};
        FOR_EACH_ITEM(j, length_of(k)) {
            number earlier = sums[k];
            sums[k] += runs[k].of[KEYS][j];
            results[j] = reference + quick_log(has(at, XG_GPU_EXCLUSIVE) ? earlier : sums[k]);
        }
        if (stores)
            store_run(at, t, INPUTS, k, results);
    }
    return partial_of(max, max == -INFINITY ? total : total * quick_exp(reference - max));
}

INLINE partial scan_as_pairs(const place *at, const tile *t, partial before, partial carry, bool stores)
{
    partial own = no_terms();
    FOR_EACH_RUN_ROLLED(k, at, t, false) {
        run r = pick_run(at, t, k, INPUTS);
        partial prefix = scan_run(at, pair_of_run(at, r), before, &own, false);
        number results[RUN];
        FOR_EACH_ITEM(j, RUN) {
            partial earlier = prefix;
            prefix = join(at, earlier, pair_of_item(r, j));
            partial included = has(at, XG_GPU_EXCLUSIVE) ? earlier : prefix;
            results[j] = included.max + quick_log(included.sum);
        }
        if (stores && has_run(t, k))
            store_run(at, t, INPUTS, k, results);
    }
    return own;
}

INLINE partial scan_tile(const place *at, const tile *t, partial before, partial carry)
{
    return scan_either_way(at, t, before, carry, false);
}

SLICE_KERNEL(logcumsumexp, scan_slices, 512)
