/* softmax and its gradient. */
#include "backends/cpu/kernels/slice/exponentials.h"
#include "backends/cpu/kernels/slice/results.h"

INLINE void softmax_band(const band *b, tile_pass pass)
{
    summary all[WIDEST_BAND];
    reals factors[WIDEST_BAND];
    if (pass == WHOLE)
        sum_exponentials(b, true, all);
    else
        get_joined_summaries(b, all);
    /* A slice that is all -inf has a sum of 0, which makes NaN of its zeros. */
    FOR_EACH_SEQUENCE(b, i)
        factors[i] = nan_if(all[i].reference == INFINITY, 1 / all[i].sum);
    if (pass == WHOLE)
        PUT_EACH_STEP(b, factors[0], get_spare(b, TERMS, at) * factors[at.sequence]);
    else
        PUT_EACH_STEP(b, factors[0],
                      term_at(b, at, all[at.sequence].reference, false) * factors[at.sequence]);
}

static void softmax(const xg_cpu_tile *tile, tile_pass pass)
{
    if (pass == SUMMARIZE)
        summarize_exponentials(tile);
    else
        FOR_EACH_BAND(tile, softmax_band(b, pass));
}

INLINE void softmax_grad_band(const band *b, tile_pass pass)
{
    summary all[WIDEST_BAND];
    if (pass == WHOLE) {
        SUM_EACH_STEP(b, all[i].sum, take(b, 0, at, 0) * get(b, 1, at, 0));
        PUT_EACH_STEP(b, all[0].sum, get(b, 0, at, 0) * (take(b, 1, at, 0) - all[at.sequence].sum));
    } else if (pass == SUMMARIZE) {
        SUM_EACH_STEP(b, all[i].sum, take(b, 0, at, 0) * take(b, 1, at, 0));
        FOR_EACH_SEQUENCE(b, i)
            put_own_summary(b, i, (summary){.sum = all[i].sum});
    } else {
        get_joined_summaries(b, all);
        PUT_EACH_STEP(b, all[0].sum, take(b, 0, at, 0) * (take(b, 1, at, 0) - all[at.sequence].sum));
    }
}

static void softmax_grad(const xg_cpu_tile *tile, tile_pass pass)
{
    if (pass == WHOLE)
        FOR_EACH_BAND(tile, softmax_grad_band(b, WHOLE));
    else if (pass == SUMMARIZE)
        FOR_EACH_BAND(tile, softmax_grad_band(b, SUMMARIZE));
    else
        FOR_EACH_BAND(tile, softmax_grad_band(b, FINISH));
}

static summary merge_totals(const xg_cpu_tile *tile, summary a, summary b)
{
    (void)tile;
    return (summary){.sum = a.sum + b.sum};
}

static void join_totals(const xg_cpu_tile *tile, tile_pass pass, int64_t first, int64_t end)
{
    join(tile, pass, merge_totals, first, end);
}
