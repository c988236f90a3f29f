/* log_softmax and its gradient:
 *
 *     out = (x - max) - log(sum(exp(x - max)))
 *     x_grad = out_grad - exp(out) * sum(out_grad)
 */
#include "backends/cpu/kernels/slice/exponentials.h"
#include "backends/cpu/kernels/slice/results.h"
#include "backends/cpu/kernels/slice/slice_op.h"

INLINE void log_softmax_subtile(const subtile *s, tile_pass pass)
{
    partial all[MAX_STRIPS];
    compute_vec log_sums[MAX_STRIPS];
    if (pass == WHOLE)
        sum_exponentials(s, false, all);
    else
        load_combined_partials(s, all);
    /* A slice that holds +inf is NaN. So is one that is all -inf, whose logarithm is -inf too. */
    FOR_EACH_STRIP(s, i)
        log_sums[i] = nan_if(all[i].max == INFINITY, plus_logarithm(splat(0), all[i].sum));
    STORE_EACH_STEP(s, log_sums[0],
                    (load_and_prefetch(s, 0, at, 0) - all[at.strip].max) - log_sums[at.strip]);
}

static void log_softmax(const xg_cpu_tile *tile, tile_pass pass)
{
    if (pass == REDUCE)
        reduce_exponentials(tile);
    else
        FOR_EACH_SUBTILE(tile, log_softmax_subtile(s, pass));
}

SLICE_OP(log_softmax, (ELEMENT_IN, ELEMENT_OUT), combine_exponentials, reduce_once, 0);

/* Input 0 is out, and input 1 is out_grad. */
INLINE void log_softmax_grad_subtile(const subtile *s, tile_pass pass)
{
    partial all[MAX_STRIPS];
    if (pass == APPLY)
        load_combined_partials(s, all);
    else
        SUM_EACH_STEP(s, all[i].sum, load_and_prefetch(s, 1, at, 0));
    if (pass == REDUCE) {
        FOR_EACH_STRIP(s, i)
            store_own_partial(s, i, (partial){.sum = all[i].sum});
        return;
    }
    STORE_GRADIENT(s, all[0].sum,
                   load_and_prefetch(s, 1, at, 0) -
                       times_exponential(all[at.strip].sum, load_and_prefetch(s, 0, at, 0)));
}

static void log_softmax_grad(const xg_cpu_tile *tile, tile_pass pass)
{
    FOR_EACH_SUBTILE(tile, log_softmax_grad_subtile(s, pass));
}

SLICE_OP(log_softmax_grad, (ELEMENT_IN, ELEMENT_IN, ELEMENT_OUT), combine_totals, reduce_once, 0,
         .skips[REDUCE] = 1 << 0);
