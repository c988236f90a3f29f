/* logcumsumexp and its gradient. One variant for each float dtype.
 *
 * The prefix that ends at j is the pair (m[j], s[j]): its greatest x, and the sum of exp(x - m[j]). The
 * gradient is exp(x[i] - m[i]) * r[i], where r[i] sums exp(m[i] - m[j]) * g[j] / s[j] over the prefixes j
 * that include i. That is a second scan, backward, of the terms g / s with the keys -m. */
#include "backends/gpu/kernels/common/prefix.h"

INLINE void scan_runs(tile t, LOCAL const number *x, LOCAL pair *pairs, GLOBAL char *summaries)
{
    BARRIER();
    FOR_EACH(n, t.runs)
        pairs[n] = summarise(EXPONENTIAL, scan_run(t, n), x, false, x);
    scan_pairs(t, pairs);
    save_scanned(t, XG_GPU_SUMMARISE, pairs, summaries);
}

/* (x, out, unused, unused, summaries?) */
KERNEL(logcumsumexp)
{
    SHARED number x[TILE_CELLS];
    SHARED pair pairs[RUNS];
    tile t = tile_of(&arguments);
    load_tile(t, x, OPERAND(0));
    scan_runs(t, x, pairs, buffer4);
    FOR_EACH(n, writes_results(t) ? t.runs : 0) {
        run r = scan_run(t, n);
        pair total = prefix_of(t, n, pairs, buffer4);
        FOR_EACH_STEP(i, r) {
            pair before = total;
            total = join(EXPONENTIAL, before, pair_of(x[cell(i)], 1));
            pair result = has(&arguments, XG_GPU_EXCLUSIVE) ? before : total;
            x[cell(i)] = result.top + log(result.sum);
        }
    }
    BARRIER();
    store_tile(t, OPERAND(1), x);
}

/* Of an element's own weight exp(x[i] - m[i]) and the earlier ones' exp(m[i - 1] - m[i]), one is 1. So a
 * single factor holds both: the first, or minus the second, or this for an x of -inf. */
enum { PADDING = 2 };

/* Replaces the run's x by factors and its g by g / s, and returns its pair for the backward scan. */
INLINE pair walk_forward(run r, pair total, bool exclusive, LOCAL number *x, LOCAL number *g)
{
    pair backward = pair_of(r.count ? -total.top : -INFINITY, 0);
    number decay = 1;
    FOR_EACH_STEP(i, r) {
        number key = x[cell(i)], top = maximum(total.top, key);
        bool rises = total.top < key;
        number factor = weight(EXPONENTIAL, rises ? total.top : key, top);
        number sum = rises ? total.sum * factor + 1 : total.sum + factor,
               next_decay = rises ? decay * factor : decay;
        number divisor = exclusive ? total.sum : sum, share = divisor == 0 ? 0 : g[cell(i)] / divisor;
        backward.sum += share * (exclusive ? decay : next_decay);
        x[cell(i)] = key == -INFINITY ? (number)PADDING : rises ? -factor : factor;
        g[cell(i)] = share;
        total = pair_of(top, sum);
        decay = next_decay;
    }
    return backward;
}

/* Replaces g / s by the gradient. `later` is r as the later runs leave it. */
INLINE void walk_backward(run r, number later, bool exclusive, LOCAL const number *factors, LOCAL number *g)
{
    FOR_EACH_STEP(i, r) {
        number factor = factors[cell(i)], share = g[cell(i)];
        bool rises = signbit(factor);
        if (!exclusive)
            later += share;
        g[cell(i)] = factor == PADDING ? 0 : rises ? later : later * factor;
        if (rises)
            later *= -factor;
        if (exclusive)
            later += share;
    }
}

/* (x, out_grad, x_grad, unused, summaries?, backward summaries?). The first stage is logcumsumexp's. */
KERNEL(logcumsumexp_grad)
{
    SHARED number x[TILE_CELLS], g[TILE_CELLS];
    SHARED pair forward[RUNS], backward[RUNS];
    tile t = tile_of(&arguments);
    bool exclusive = has(&arguments, XG_GPU_EXCLUSIVE);
    load_tiles(t, x, OPERAND(0), true, g, OPERAND(1));
    scan_runs(t, x, forward, buffer4);

    /* Backward pairs are mirrored within each slice, so that the same scan serves. */
    uint32_t mirror = t.lanes - 1;
    FOR_EACH(n, t.runs)
        backward[n ^ mirror] =
            walk_forward(scan_run(t, n), prefix_of(t, n, forward, buffer4), exclusive, x, g);
    scan_pairs(t, backward);
    save_scanned(t, XG_GPU_SUMMARISE_BACKWARD, backward, buffer5);

    FOR_EACH(n, writes_results(t) ? t.runs : 0)
        walk_backward(reversed(scan_run(t, n)), prefix_of(t, n ^ mirror, backward, buffer5).sum, exclusive,
                      x, g);
    BARRIER();
    store_tile(t, OPERAND(2), g);
}
