/* logcumsumexp's gradient. The slots are (x, out_grad, x_grad), and g is short for out_grad.
 *
 * The prefix that ends at j has the partial (m[j], s[j]), where m[j] is its maximum and s[j] is its sum of
 * exp(x - m[j]). Then
 *
 *     x_grad[i] = exp(x[i] - m[i]) * r[i]
 *     r[i] = sum over the prefixes j that include i of exp(m[i] - m[j]) * g[j] / s[j]
 *
 * So r is a second scan, which runs backward. Its terms are the shares g / s, and its keys are -m. */
#include "backends/gpu/kernels/slices/listed.h"

#define DTYPE_OF(slot) XG_VARIANT
enum { LISTED_CONSTANTS(logcumsumexp_grad), HAS_TERMS = false, BACKWARD = true };
enum { X, OUT_GRAD, X_GRAD };

#include "backends/gpu/kernels/slices/log_scan.h"

/* One maximum serves the whole tile here, so the backward scan needs no keys. A prefix of nothing but -inf
 * gets a negligible sum in place of 0. That keeps every share finite, and the weight 0 of such an element
 * then makes its gradient 0. */
INLINE partial scan_as_sums(const place *at, const tile *t, partial before, partial carry, compute_t max,
                            bool stores)
{
    const compute_t negligible = IS_DOUBLE ? 0x1p-110f : 0x1p-75f;
    bool exclusive = has(at, XG_GPU_EXCLUSIVE);
    compute_t shift = max_num(lowest_value(), max), weight_before = quick_exp(before.max - shift);
    run runs[RUNS];
    compute_t sums[RUNS];
    weigh_tile(t, shift, runs, sums);
    scan_sums(at, t, sums, before.sum * weight_before + negligible, false);
    FOR_EACH_PADDED_RUN(k, t) {
        compute_t *weights = runs[k].of[X], *shares = runs[k].of[OUT_GRAD], prefix = sums[k];
        sums[k] = EMPTY_SUM;
        if (!has_run(t, k))
            continue;
        FOR_EACH_ITEM(j, length_of(k)) {
            compute_t earlier = prefix;
            prefix += weights[j];
            sums[k] += shares[j] = quick_divide(shares[j], exclusive ? earlier : prefix);
        }
    }
    compute_t total = scan_sums(at, t, sums, carry.sum, true);
    FOR_EACH_RUN(k, t) {
        const compute_t *weights = runs[k].of[X], *shares = runs[k].of[OUT_GRAD];
        compute_t results[RUN] = {0};
        FOR_EACH_ITEM_BACKWARD(j, length_of(k)) {
            compute_t later = sums[k];
            sums[k] += shares[j];
            results[j] = multiply_add(weights[j], exclusive ? later : sums[k], (compute_t)0);
        }
        if (stores)
            store_run(at, t, X_GRAD, k, results);
    }
    return partial_of(-before.max, total * weight_before);
}

/* The backward walk needs each element's own weight, exp(x[i] - m[i]), and the decay of the earlier ones,
 * exp(m[i - 1] - m[i]). One of the two is always 1, so a single factor holds both. It is the weight, or
 * minus the decay where the maximum rises, or MASKED where x is -inf. */
enum { MASKED = 2 };

/* Sets the `factors` and `shares` of the run `r`, given the `prefix` before it. Returns the run's partial
 * for the backward scan. */
INLINE partial walk_forward(const place *at, run r, partial prefix, compute_t *factors, compute_t *shares)
{
    bool exclusive = has(at, XG_GPU_EXCLUSIVE);
    partial backward = partial_of(-prefix.max, 0);
    compute_t decay = 1;
    FOR_EACH_ITEM(j, RUN) {
        compute_t x = r.of[X][j], max = maximum(prefix.max, x);
        bool rises = prefix.max < x;
        compute_t factor = weight(at, rises ? prefix.max : x, max);
        compute_t sum = rises ? prefix.sum * factor + 1 : prefix.sum + factor;
        compute_t divisor = exclusive ? prefix.sum : sum, next_decay = rises ? decay * factor : decay;
        shares[j] = divisor == 0 ? 0 : quick_divide(r.of[OUT_GRAD][j], divisor);
        factors[j] = x == -INFINITY ? (compute_t)MASKED : rises ? -factor : factor;
        backward.sum += shares[j] * (exclusive ? decay : next_decay);
        prefix = partial_of(max, sum);
        decay = next_decay;
    }
    return backward;
}

/* Replaces a run's `shares` by its gradient. `later` is the backward sum r carried in from the runs after
 * it. */
INLINE void walk_backward(const place *at, compute_t later, const compute_t *factors, compute_t *shares)
{
    bool exclusive = has(at, XG_GPU_EXCLUSIVE);
    FOR_EACH_ITEM_BACKWARD(j, RUN) {
        compute_t factor = factors[j], share = shares[j];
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

INLINE partial scan_as_partials(const place *at, const tile *t, partial before, partial carry, bool stores)
{
    /* The runs' prefixes wait on a stack. Its entries move instead of a pointer, so that it stays in
     * registers. */
    partial stack[RUNS] = {{0}}, forward = empty_partial(), own = empty_partial();
    FOR_EACH_RUN_ROLLED(k, at, t, false) {
        UNROLLED
        for (int i = RUNS - 1; i > 0; i--)
            stack[i] = stack[i - 1];
        stack[0] = scan_run(at, partial_of_run(at, widen_run_rolled(at, t, k, FORWARD_INPUTS)), before,
                            &forward, false);
    }
    FOR_EACH_RUN_ROLLED(k, at, t, true) {
        compute_t factors[RUN], shares[RUN];
        partial backward = walk_forward(at, widen_run_rolled(at, t, k, INPUTS), stack[0], factors, shares);
        walk_backward(at, scan_run(at, backward, carry, &own, true).sum, factors, shares);
        if (stores && has_run(t, k))
            store_run(at, t, X_GRAD, k, shares);
        UNROLLED
        for (int i = 0; i < RUNS - 1; i++)
            stack[i] = stack[i + 1];
    }
    return own;
}

/* Plain sums may divide g by a tiny number. So they are used only if the norm of the thread's g and the
 * carry is at most 2^32, which also rules out infinities and NaN. */
INLINE partial scan_tile(const place *at, const tile *t, partial before, partial carry)
{
    compute_t squares = carry.sum * carry.sum;
    FOR_EACH_RUN(k, t) {
        run r = widen_run(t, 0, k, INPUTS);
        const compute_t *g = r.of[OUT_GRAD];
        FOR_EACH_ITEM(j, length_of(k))
            squares = multiply_add(g[j], g[j], squares);
    }
    return scan_either_way(at, t, before, carry, !(squares <= 0x1p64f));
}

SLICE_KERNEL(logcumsumexp_grad, scan_slices, IS_DOUBLE ? 256 : 512)
