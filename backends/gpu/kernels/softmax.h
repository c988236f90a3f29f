/* softmax and its gradient. One variant for each float dtype. */
#include "backends/gpu/kernels/common/fold.h"

/* (x, out, unused, unused, summaries?) */
KERNEL(softmax)
{
    SHARED number x[TILE_CELLS];
    SHARED number tops[RUNS];
    SHARED pair pairs[RUNS];
    tile t = tile_of(&arguments);
    weighing w = weighing_of(XG_GPU_WEIGH_EXPONENTIAL);
    load_tile(t, x, OPERAND(0));
    BARRIER();

    /* Each x becomes its weight against its run's top, which leaves one exp for each element. */
    FOR_EACH(n, t.runs) {
        run r = run_of(t, n);
        pair p = pair_of(top_of(r, x, -INFINITY), 0);
        number shift = p.top == -INFINITY ? 0 : p.top;
        FOR_EACH_STEP(i, r) {
            x[cell(i)] = exp(x[cell(i)] - shift);
            p.sum += x[cell(i)];
        }
        tops[n] = p.top;
        pairs[n] = p;
    }
    fold(t, w, pairs, buffer4);

    FOR_EACH(n, runs_to_apply(t)) {
        run r = run_of(t, n);
        pair total = total_of(t, r.slice, pairs, buffer4);
        number scale = isfinite(total.top) ? exp(tops[n] - total.top) / total.sum : NAN;
        FOR_EACH_STEP(i, r)
            x[cell(i)] *= scale;
    }
    BARRIER();
    store_tile(t, OPERAND(1), x);
}

/* (out, out_grad, x_grad, unused, summaries?) */
KERNEL(softmax_grad)
{
    SHARED number y[TILE_CELLS], g[TILE_CELLS];
    SHARED pair pairs[RUNS];
    tile t = tile_of(&arguments);
    load_tiles(t, y, OPERAND(0), true, g, OPERAND(1));
    BARRIER();
    FOR_EACH(n, runs_to_summarise(t)) {
        run r = run_of(t, n);
        number sum = 0;
        FOR_EACH_STEP(i, r)
            sum += y[cell(i)] * g[cell(i)];
        pairs[n] = pair_of(0, sum);
    }
    fold(t, weighing_of(XG_GPU_WEIGH_EQUALLY), pairs, buffer4);

    FOR_EACH(n, runs_to_apply(t)) {
        run r = run_of(t, n);
        number sum = total_of(t, r.slice, pairs, buffer4).sum;
        FOR_EACH_STEP(i, r)
            g[cell(i)] = y[cell(i)] * (g[cell(i)] - sum);
    }
    BARRIER();
    store_tile(t, OPERAND(2), g);
}
