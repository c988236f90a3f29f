/* softmax and its gradient. */
#include "backends/cpu/kernels/exponentials.h"
#include "backends/cpu/kernels/results.h"

INLINE void softmax_sequence(const sequence *s, tile_pass pass)
{
    summary all = pass == WHOLE ? sum_exponentials(s, true) : joined_summary(s);
    /* A slice that is all -inf has a sum of 0, which makes NaN of its zeros. */
    reals factor = nan_if(all.reference == INFINITY, 1 / all.sum);
    if (pass == WHOLE)
        PUT_EACH_STEP(s, factor, get_spare(spare(s, 0), at) * factor);
    else
        PUT_EACH_STEP(s, factor, term_at(s, at, all.reference, false) * factor);
}

static void softmax(const xg_cpu_tile *tile, tile_pass pass)
{
    if (pass == SUMMARIZE)
        summarize_exponentials(tile);
    else
        FOR_EACH_SEQUENCE(tile, softmax_sequence, pass);
}

INLINE void softmax_grad_sequence(const sequence *s, tile_pass pass)
{
    running_sum sum = {0};
    if (pass == WHOLE) {
        FOR_EACH_STEP(s, add_term(&sum, at, take(s, 0, at, 0) * get(s, 1, at, 0)));
        reals total = total_of(s, sum);
        PUT_EACH_STEP(s, total, get(s, 0, at, 0) * (take(s, 1, at, 0) - total));
    } else if (pass == SUMMARIZE) {
        FOR_EACH_STEP(s, add_term(&sum, at, take(s, 0, at, 0) * take(s, 1, at, 0)));
        put_own_summary(s, (summary){.sum = total_of(s, sum)});
    } else {
        reals total = joined_summary(s).sum;
        PUT_EACH_STEP(s, total, take(s, 0, at, 0) * (take(s, 1, at, 0) - total));
    }
}

static void softmax_grad(const xg_cpu_tile *tile, tile_pass pass)
{
    if (pass == WHOLE)
        FOR_EACH_SEQUENCE(tile, softmax_grad_sequence, WHOLE);
    else if (pass == SUMMARIZE)
        FOR_EACH_SEQUENCE(tile, softmax_grad_sequence, SUMMARIZE);
    else
        FOR_EACH_SEQUENCE(tile, softmax_grad_sequence, FINISH);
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
