/* logcumsumexp. The slots are (x, out). */
#include "backends/gpu/kernels/slices/listed.h"

#define DTYPE_OF(slot) XG_VARIANT
enum { LISTED_CONSTANTS(logcumsumexp), HAS_TERMS = false, BACKWARD = false };

#include "backends/gpu/kernels/slices/log_scan.h"

INLINE partial scan_as_sums(const place *at, const tile *t, partial before, partial carry, compute_t max,
                            bool stores)
{
    /* Many shifts keep every exp(x - shift) in range. This one is the nearest to 0, so that adding it back
     * to a logarithm cancels no digits. */
    compute_t shift = max_num(lowest_value(), max - min_num(max_num(0, max), MAX_PLAIN_RANGE));
    run runs[RUNS];
    compute_t sums[RUNS];
    weigh_tile(t, shift, runs, sums);
    compute_t total = scan_sums(at, t, sums, before.sum * quick_exp(before.max - shift), false);
    FOR_EACH_RUN(k, t) {
        compute_t results[RUN] = {0};
        FOR_EACH_ITEM(j, length_of(k)) {
            compute_t earlier = sums[k];
            sums[k] += runs[k].of[KEYS][j];
            results[j] = shift + quick_log(has(at, XG_GPU_EXCLUSIVE) ? earlier : sums[k]);
        }
        if (stores)
            store_run(at, t, INPUTS, k, results);
    }
    return partial_of(max, max == -INFINITY ? total : total * quick_exp(shift - max));
}

INLINE partial scan_as_partials(const place *at, const tile *t, partial before, partial carry, bool stores)
{
    partial own = empty_partial();
    FOR_EACH_RUN_ROLLED(k, at, t, false) {
        run r = widen_run_rolled(at, t, k, INPUTS);
        partial prefix = scan_run(at, partial_of_run(at, r), before, &own, false);
        compute_t results[RUN];
        FOR_EACH_ITEM(j, RUN) {
            partial earlier = prefix;
            prefix = combine_partials(at, earlier, partial_of_item(r, j));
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
