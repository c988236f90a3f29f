/* softmax and its gradient. */
#include "backends/cpu/kernels/exponentials.h"

/* A slice that is all -inf has a sum of 0, so its zeros are multiplied by infinity. */
INLINE reals normalizer(summary all)
{
    return nan_if(all.reference == INFINITY, 1 / all.sum);
}

INLINE void softmax_sequence(sequence s, tile_pass pass)
{
    if (pass == WHOLE) {
        reals factor = normalizer(sum_exponentials(s, true));
        for (int64_t i = 0; i < s.steps; i++)
            put(s, i, get(s, s.out, i, 0) * factor);
        return;
    }
    summary all = joined_summary(s);
    reals factor = normalizer(all);
    for (int64_t i = 0; i < s.steps; i++) {
        prefetch(s, 0, i);
        put(s, i, exponential(get(s, s.in[0], i, -INFINITY) - all.reference) * factor);
    }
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
    for (int64_t i = 0; i < s.steps; i++) {
        prefetch(s, 0, i);
        prefetch(s, 1, i);
        add_term(&sum, get(s, s.in[0], i, 0) * get(s, s.in[1], i, 0), i);
    }
    return total_of(s, sum);
}

INLINE void softmax_grad_sequence(sequence s, tile_pass pass)
{
    reals total = pass == FINISH ? joined_summary(s).sum : dot_product(s);
    if (pass == SUMMARIZE) {
        *own_summary(s) = (summary){.sum = total};
        return;
    }
    for (int64_t i = 0; i < s.steps; i++)
        put(s, i, get(s, s.in[0], i, 0) * (get(s, s.in[1], i, 0) - total));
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
