/* softmax and its gradient:
 *
 *     out = exp(x - max) / sum(exp(x - max))
 *     x_grad = out * (out_grad - sum(out * out_grad))
 */
#include "backends/cpu/kernels/slice/exponentials.h"
#include "backends/cpu/kernels/slice/results.h"
#include "backends/cpu/kernels/slice/slice_op.h"

/* A whole slice keeps its terms in scratch memory. A long one computes them again in APPLY. */
INLINE void softmax_subtile(const subtile *s, tile_pass pass)
{
    partial all[MAX_STRIPS];
    compute_vec factors[MAX_STRIPS];
    if (pass == WHOLE)
        sum_exponentials(s, true, all);
    else
        load_combined_partials(s, all);
    /* A slice that holds +inf is NaN. So is one that is all -inf, whose sum is 0: its terms are 0 and its
     * factor is infinite. */
    FOR_EACH_STRIP(s, i)
        factors[i] = nan_if(all[i].max == INFINITY, 1 / all[i].sum);
    if (pass == WHOLE)
        STORE_EACH_STEP(s, factors[0], load_scratch(s, TERMS, at) * factors[at.strip]);
    else
        STORE_EACH_STEP(s, factors[0], term_at(s, at, all[at.strip].max, false) * factors[at.strip]);
}

static void softmax(const xg_cpu_tile *tile, tile_pass pass)
{
    if (pass == REDUCE)
        reduce_exponentials(tile);
    else
        FOR_EACH_SUBTILE(tile, softmax_subtile(s, pass));
}

SLICE_OP(softmax, (ELEMENT_IN, ELEMENT_OUT), combine_exponentials, reduce_once, 1);

/* Input 0 is out, and input 1 is out_grad. */
INLINE void softmax_grad_subtile(const subtile *s, tile_pass pass)
{
    partial all[MAX_STRIPS];
    if (pass == WHOLE) {
        SUM_EACH_STEP(s, all[i].sum, load_and_prefetch(s, 0, at, 0) * load(s, 1, at, 0));
        STORE_GRADIENT(s, all[0].sum,
                       load(s, 0, at, 0) * (load_and_prefetch(s, 1, at, 0) - all[at.strip].sum));
    } else if (pass == REDUCE) {
        SUM_EACH_STEP(s, all[i].sum, load_and_prefetch(s, 0, at, 0) * load_and_prefetch(s, 1, at, 0));
        FOR_EACH_STRIP(s, i)
            store_own_partial(s, i, (partial){.sum = all[i].sum});
    } else {
        load_combined_partials(s, all);
        STORE_GRADIENT(s, all[0].sum,
                       load_and_prefetch(s, 0, at, 0) *
                           (load_and_prefetch(s, 1, at, 0) - all[at.strip].sum));
    }
}

/* Rows of less than two vectors would spend most of their time on loops that don't run. The assignment
 * tells the compiler which those are. */
static void softmax_grad_of_short_rows(const xg_cpu_tile *tile)
{
    subtile s;
    for (find_subtile(&s, tile, true, 0, 1); s.first < tile->strips; next_subtile(&s)) {
        s.whole_steps = 1, s.steps = 1 + (tile->length > LANES);
        softmax_grad_subtile(&s, WHOLE);
    }
}

/* A constant pass gives each its own copy of the loop over subtiles. */
static void softmax_grad(const xg_cpu_tile *tile, tile_pass pass)
{
    if (pass == WHOLE && tile->inner && tile->length < INT64_C(2) * LANES)
        softmax_grad_of_short_rows(tile);
    else if (pass == WHOLE)
        FOR_EACH_SUBTILE(tile, softmax_grad_subtile(s, WHOLE));
    else if (pass == REDUCE)
        FOR_EACH_SUBTILE(tile, softmax_grad_subtile(s, REDUCE));
    else
        FOR_EACH_SUBTILE(tile, softmax_grad_subtile(s, APPLY));
}

SLICE_OP(softmax_grad, (ELEMENT_IN, ELEMENT_IN, ELEMENT_OUT), combine_totals, reduce_once, 0,
         .spares_transposes = true);
