/* p_norm and its gradient. One variant for each float dtype.
 *
 * A slice is summed up as its edge, the greatest magnitude or for negative p the least, and the sum of
 * (|x| / edge)^p, which is from 1 to the length and so never leaves the range. The keys are |x|, negated
 * for negative p. Where p is 0 or 1 the terms are weighed equally, and the sum is the norm. */
#include "backends/gpu/kernels/common/fold.h"

INLINE number key_of(weighing w, number x)
{
    return w.p < 0 ? -fabs(x) : fabs(x);
}

/* Whether squares and reciprocals up to this size are safely within range. */
INLINE bool is_moderate(number size)
{
    return size > 0x1p-40f && size < 0x1p40f;
}

INLINE pair summarise_norm(weighing w, run r, LOCAL const number *x)
{
    pair p = no_terms(w);
    if (w.kind == XG_GPU_WEIGH_EQUALLY) {
        FOR_EACH_STEP(i, r)
            p.sum += w.p != 0 ? fabs(x[cell(i)]) : x[cell(i)] != 0 ? 1 : 0;
        return p;
    }
    number squares = 0;
    FOR_EACH_STEP(i, r) {
        p.top = maximum(p.top, key_of(w, x[cell(i)]));
        squares += x[cell(i)] * x[cell(i)];
    }
    if (w.kind == XG_GPU_WEIGH_SQUARE && is_moderate(p.top))
        return pair_of(p.top, squares / (p.top * p.top));
    FOR_EACH_STEP(i, r)
        p.sum += weight(w, key_of(w, x[cell(i)]), p.top);
    return p;
}

INLINE pair count_ties(run r, LOCAL const number *x, number norm)
{
    pair p = pair_of(0, 0);
    FOR_EACH_STEP(i, r)
        p.sum += fabs(x[cell(i)]) == norm ? 1 : 0;
    return p;
}

INLINE number norm_of(weighing w, pair total)
{
    number edge = fabs(total.top);
    if (w.kind == XG_GPU_WEIGH_EQUALLY)
        return total.sum;
    if (w.kind == XG_GPU_WEIGH_TIES || edge == 0 || !isfinite(edge))
        return edge;
    if (w.kind == XG_GPU_WEIGH_SQUARE)
        return edge * sqrt(total.sum);

    /* For a small p the root may be out of range where the norm is not; its own cube root never is. */
    number third = exp2(log2(total.sum) / (3 * w.p));
    return edge * third * third * third;
}

/* (x, out, unused, unused, summaries?) */
KERNEL(p_norm)
{
    SHARED number x[TILE_CELLS];
    SHARED pair pairs[RUNS];
    tile t = tile_of(&arguments);
    weighing w = weighing_in(&arguments);
    load_tile(t, x, OPERAND(0));
    BARRIER();
    FOR_EACH(n, runs_to_summarise(t))
        pairs[n] = summarise_norm(w, run_of(t, n), x);
    fold(t, w, pairs, buffer4);
    FOR_EACH(slice, writes_results(t) ? t.slices : 0) {
        number norm = norm_of(w, total_of(t, slice, pairs, buffer4));
        store_element(OPERAND(1), element_of(t, slice), narrow(norm, XG_VARIANT), WIDTH);
    }
}

INLINE number value_for(tile t, uint32_t slice, view v)
{
    return widen(load_element(v, element_of(t, slice), WIDTH), XG_VARIANT);
}

/* Replaces x by its gradient. The norm is edge * sum^(1 / p), which is never formed, as it may overflow. */
INLINE void differentiate(weighing w, number p_minus_1, run r, LOCAL number *x, number edge, number sum,
                          number g)
{
    number shift = w.kind == XG_GPU_WEIGH_POWER ? log2(sum) / w.p : 0;
    g = w.kind == XG_GPU_WEIGH_SQUARE ? g / sqrt(sum) : w.kind == XG_GPU_WEIGH_TIES ? g / sum : g;
    if (w.kind == XG_GPU_WEIGH_SQUARE && is_moderate(edge) && is_moderate(fabs(g))) {
        number scale = g / edge;
        FOR_EACH_STEP(i, r)
            x[cell(i)] *= scale;
        return;
    }
    FOR_EACH_STEP(i, r) {
        number value = x[cell(i)], size = fabs(value), slope = g;
        if (w.kind == XG_GPU_WEIGH_SQUARE) {
            slope = g * (size / edge);
        } else if (w.kind == XG_GPU_WEIGH_TIES) {
            slope = size == edge ? g : 0;
        } else if (w.kind == XG_GPU_WEIGH_POWER) {
            /* In two steps, since the power alone may overflow. */
            number root = exp2(p_minus_1 / 2 * (log2_of_ratio(size, edge) - shift));
            slope = g * root * root;
        }
        slope = value == 0 || edge == 0 ? 0 : value < 0 ? -slope : slope;
        x[cell(i)] = w.p == 0 ? 0 : value != value ? value : slope;
    }
}

/* (x, out?, out_grad, x_grad, summaries?). With out only ties need counting, and p of 0 or 1 needs no
 * norm: then a slice of any length has no summaries, and is applied at once. */
KERNEL(p_norm_grad)
{
    SHARED number x[TILE_CELLS];
    SHARED pair pairs[RUNS];
    tile t = tile_of(&arguments);
    weighing w = weighing_in(&arguments);
    view out = OPERAND(1);
    load_tile(t, x, OPERAND(0));
    BARRIER();
    FOR_EACH(n, runs_to_summarise(t)) {
        run r = run_of(t, n);
        pairs[n] = out.data ? count_ties(r, x, value_for(t, r.slice, out)) : summarise_norm(w, r, x);
    }
    fold(t, out.data ? weighing_of(XG_GPU_WEIGH_EQUALLY) : w, pairs, buffer4);

    FOR_EACH(n, runs_to_apply(t)) {
        run r = run_of(t, n);
        pair total = pair_of(1, 1);
        if (arguments.stage == XG_GPU_WHOLE || buffer4)
            total = total_of(t, r.slice, pairs, buffer4);
        number edge = out.data ? value_for(t, r.slice, out) : fabs(total.top);
        differentiate(w, constant_of(&arguments, 1), r, x, edge, total.sum,
                      value_for(t, r.slice, OPERAND(2)));
    }
    BARRIER();
    store_tile(t, OPERAND(3), x);
}
