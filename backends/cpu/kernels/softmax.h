/* softmax and its gradient. */
#include "backends/cpu/kernels/exponentials.h"

INLINE void softmax_sequence(sequence s, tile_pass pass)
{
    summary all = pass == WHOLE ? sum_exponentials(s, true) : joined_summary(s);
    /* A slice that is all -inf has a sum of 0, which makes NaN of its zeros. */
    reals factor = nan_if(all.reference == INFINITY, 1 / all.sum);
    if (pass == WHOLE)
        FOR_EACH_STEP(s, put(s, at, get(s, s.out, at, 0) * factor));
    else
        FOR_EACH_STEP(s, put(s, at, exponential(get(s, s.in[0], at, -INFINITY) - all.reference) * factor));
}

static void softmax(const xg_cpu_tile *tile, tile_pass pass)
{
    if (pass == SUMMARIZE)
        summarize_exponentials(tile);
    else
        FOR_EACH_SEQUENCE(tile, softmax_sequence, pass);
}

INLINE reals dot_product(sequence s)
{
    running_sum sum = {0};
    SKIM_EACH_STEP(s, add_term(&sum, at, get(s, s.in[0], at, 0) * get(s, s.in[1], at, 0)));
    return total_of(s, sum);
}

INLINE void softmax_grad_sequence(sequence s, tile_pass pass)
{
    reals total = pass == FINISH ? joined_summary(s).sum : dot_product(s);
    if (pass == SUMMARIZE)
        put_own_summary(s, (summary){.sum = total});
    else
        FOR_EACH_STEP(s, put(s, at, get(s, s.in[0], at, 0) * (get(s, s.in[1], at, 0) - total)));
}

static void softmax_grad(const xg_cpu_tile *tile, tile_pass pass)
{
    FOR_EACH_SEQUENCE(tile, softmax_grad_sequence, pass);
}

static summary merge_totals(const xg_cpu_tile *tile, summary a, summary b)
{
    (void)tile;
    return (summary){.sum = a.sum + b.sum};
}

static void join_totals(const xg_cpu_tile *tile, tile_pass pass)
{
    join(tile, pass, merge_totals);
}
