/* logcumsumexp's gradient, of (x, out_grad, x_grad). One variant for each float dtype.
 *
 * The prefix that ends at j is the pair (m[j], s[j]): its greatest x, and the sum of exp(x - m[j]). The
 * gradient is exp(x[i] - m[i]) * r[i], where r[i] sums exp(m[i] - m[j]) * g[j] / s[j] over the prefixes j
 * that include i. That is a second scan, backward, of the shares g / s with the keys -m. */
#define DTYPE_OF(slot) XG_VARIANT
enum { INPUTS = 2, OUTPUTS = 1, SCANS = true, KEPT_INPUTS = 1, HAS_TERMS = false, BACKWARD = true };
enum { X, OUT_GRAD, X_GRAD };

#include "backends/gpu/kernels/slices/spread.h"

/* With one m for the tile, the keys drop out. A prefix of nothing but -inf is given a negligible sum in
 * place of 0, so that every share is finite, and the weight 0 of such an element makes its gradient 0. */
INLINE partial scan_as_sums(const place *at, const tile *t, partial before, partial carry, number max,
                            bool stores)
{
    const number negligible = IS_DOUBLE ? 0x1p-110f : 0x1p-75f;
    bool exclusive = has(at, XG_GPU_EXCLUSIVE);
    number reference = larger(lowest_number(), max), weight_before = quick_exp(before.max - reference);
    run runs[RUNS];
    number sums[RUNS];
    weigh_tile(t, reference, runs, sums);
    scan_sums(at, t, sums, before.sum * weight_before + negligible, false);
    FOR_EVERY_RUN(k, t) {
        number *weights = runs[k].of[X], *shares = runs[k].of[OUT_GRAD], prefix = sums[k];
        sums[k] = EMPTY_SUM;
        if (!has_run(t, k))
            continue;
        FOR_EACH_ITEM(j, length_of(k)) {
            number earlier = prefix;
            prefix += weights[j];
            sums[k] += shares[j] = quick_divide(shares[j], exclusive ? earlier : prefix);
        }
    }
    number total = scan_sums(at, t, sums, carry.sum, true);
    FOR_EACH_RUN(k, t) {
        const number *weights = runs[k].of[X], *shares = runs[k].of[OUT_GRAD];
        number results[RUN] = {0};
        FOR_EACH_ITEM_BACKWARD(j, length_of(k)) {
            number later = sums[k];
            sums[k] += shares[j];
            results[j] = multiply_add(weights[j], exclusive ? later : sums[k], (number)0);
        }
        if (stores)
            store_run(at, t, X_GRAD, k, results);
    }
    return partial_of(-before.max, total * weight_before);
}

/* Of an element's own weight exp(x[i] - m[i]) and the earlier ones' exp(m[i - 1] - m[i]), one is 1. So a
 * single factor holds both: the first, or minus the second, or this for an x of -inf. */
enum { MASKED = 2 };

/* Finds the run's factors and shares, from the prefix before it. Returns its pair for the backward scan. */
INLINE partial walk_forward(const place *at, run r, partial prefix, number *factors, number *shares)
{
    bool exclusive = has(at, XG_GPU_EXCLUSIVE);
    partial backward = partial_of(-prefix.max, 0);
    number decay = 1;
    FOR_EACH_ITEM(j, RUN) {
        number x = r.of[X][j], max = maximum(prefix.max, x);
        bool rises = prefix.max < x;
        number factor = weight(at, rises ? prefix.max : x, max);
        number sum = rises ? prefix.sum * factor + 1 : prefix.sum + factor;
        number divisor = exclusive ? prefix.sum : sum, next_decay = rises ? decay * factor : decay;
        shares[j] = divisor == 0 ? 0 : quick_divide(r.of[OUT_GRAD][j], divisor);
        factors[j] = x == -INFINITY ? (number)MASKED : rises ? -factor : factor;
        backward.sum += shares[j] * (exclusive ? decay : next_decay);
        prefix = partial_of(max, sum);
        decay = next_decay;
    }
    return backward;
}

/* Replaces the shares by the gradient. `later` is r as the later runs leave it. */
INLINE void walk_backward(const place *at, number later, const number *factors, number *shares)
{
    bool exclusive = has(at, XG_GPU_EXCLUSIVE);
    FOR_EACH_ITEM_BACKWARD(j, RUN) {
        number factor = factors[j], share = shares[j];
        bool rises = signbit(factor);
        if (!exclusive)
            later += share;
        shares[j] = factor == MASKED ? 0 : rises ? later : later * factor;
        if (rises)
            later *= -factor;
        if (exclusive)
            later += share;
    }
}

INLINE partial scan_as_pairs(const place *at, const tile *t, partial before, partial carry, bool stores)
{
    /* The runs' prefixes wait on a stack, which moves instead of a pointer so as to stay in registers. */
    partial stack[RUNS] = {{0}}, forward = no_terms(), own = no_terms();
    FOR_EACH_RUN_ROLLED(k, at, t, false) {
        UNROLLED
        for (int i = RUNS - 1; i > 0; i--)
            stack[i] = stack[i - 1];
        stack[0] =
            scan_run(at, pair_of_run(at, pick_run(at, t, k, FORWARD_INPUTS)), before, &forward, false);
    }
    FOR_EACH_RUN_ROLLED(k, at, t, true) {
        number factors[RUN], shares[RUN];
        partial backward = walk_forward(at, pick_run(at, t, k, INPUTS), stack[0], factors, shares);
        walk_backward(at, scan_run(at, backward, carry, &own, true).sum, factors, shares);
        if (stores && has_run(t, k))
            store_run(at, t, X_GRAD, k, shares);
        UNROLLED
        for (int i = 0; i < RUNS - 1; i++)
            stack[i] = stack[i + 1];
    }
    return own;
}

/* Plain sums may divide a g by very little, so each must be finite and at most 2^32. */
INLINE partial scan_tile(const place *at, const tile *t, partial before, partial carry)
{
    number squares = carry.sum * carry.sum;
    FOR_EACH_RUN(k, t) {
        run r = unpack(t, 0, k, INPUTS);
        const number *g = r.of[OUT_GRAD];
        FOR_EACH_ITEM(j, length_of(k))
            squares = multiply_add(g[j], g[j], squares);
    }
    return scan_either_way(at, t, before, carry, !(squares <= 0x1p64f));
}

SLICE_KERNEL(logcumsumexp_grad, scan_slices, IS_DOUBLE ? 256 : 512)
