/* masked_softmax and its gradient. Over the entries that are not hidden, and with 0 for the others:
 *
 *     out = exp(scale * (x - max)) / sum(exp(scale * (x - max)))
 *     x_grad = scale * out * (out_grad - sum(out * out_grad))
 *
 * Under XG_SOFTMAX_CAUSAL, tile->indices has each slice's row. An inner strip is then cut short after its
 * last visible element, so that the rest is neither read nor computed. */
#include "backends/cpu/kernels/slice/exponentials.h"
#include "backends/cpu/kernels/slice/positions.h"
#include "backends/cpu/kernels/slice/results.h"
#include "backends/cpu/kernels/slice/slice_op.h"

/* Sets last_visible[i] to the last position that strip i may see, and cuts an inner strip short. Returns
 * the length of the strips. */
INLINE int64_t find_visible(subtile *s, compute_vec *last_visible)
{
    const xg_cpu_tile *tile = s->tile;
    FOR_EACH_STRIP(s, i)
        last_visible[i] = tile->indices
                              ? index_positions(s, i, tile->start - tile->call->diagonal, tile->length)
                              : splat((double)tile->length);
    if (!s->inner)
        return tile->length;
    int64_t length = min(max((int64_t)last_visible[0][0] + 1, LANES), tile->length);
    set_length(s, length);
    return length;
}

/* Returns `value`, with `hidden` in the lanes that are past their last visible position. An inner strip has
 * such lanes only if it is a single vector, and then it has no batch. */
INLINE compute_vec hide_future(const subtile *s, step at, const compute_vec *last_visible,
                               compute_vec value, double hidden)
{
    if (s->inner && at.batched)
        return value;
    return choose(position_at(s, at) <= last_visible[at.strip], value, splat(hidden));
}

/* Loads x, with -inf in place of each hidden entry. `mask` is the tile's, from the subtile's first strip.
 */
INLINE compute_vec load_visible(const subtile *s, step at, const matrix *mask,
                                const compute_vec *last_visible)
{
    compute_vec x = hide_future(s, at, last_visible, load(s, 0, at, -INFINITY), -INFINITY);
    if (!mask->data)
        return x;
    const char *flags = mask->data + (s->inner ? first_element(s, at) : at.index * mask->step + at.shift);
    if (s->inner && at.batched && at.slot == 0)
        prefetch(flags, BYTES_AHEAD);
    return choose((condition)vector_false_lanes((const uint8_t *)flags, COMPUTE_BYTES), x,
                  splat(-INFINITY));
}

/* Replaces the visible entry in TERMS by its term, and returns that. This loop has the most to do, so it
 * prefetches x. */
INLINE compute_vec exponentiate(const subtile *s, step at, compute_vec max, compute_vec scale)
{
    (void)load_and_prefetch(s, 0, at, 0);
    return *scratch_at(s, TERMS, at) = exponential((*scratch_at(s, TERMS, at) - max) * scale);
}

/* A slice whose factor is NaN must still have 0 at its hidden entries. So this puts its results in TERMS,
 * and returns factors in which it has 1. */
INLINE compute_vec spoil_visible(const subtile *s, int64_t strip, compute_vec factors, const matrix *mask,
                                 const compute_vec *last_visible)
{
    for (int64_t index = 0; index < s->steps; index++) {
        step at = lone_step(s, index, strip);
        compute_vec spoilt = only_if(load_visible(s, at, mask, last_visible) != -INFINITY, splat(NAN));
        *scratch_at(s, TERMS, at) = choose(is_nan(factors), spoilt, *scratch_at(s, TERMS, at));
    }
    return choose(is_nan(factors), splat(1), factors);
}

INLINE void masked_softmax_subtile(subtile *s, tile_pass pass)
{
    compute_vec last_visible[MAX_STRIPS], maxima[MAX_STRIPS][2], factors[MAX_STRIPS];
    partial all[MAX_STRIPS];
    const compute_vec scale = splat(s->tile->call->scale);
    int64_t length = find_visible(s, last_visible);
    matrix mask = s->tile->mask;
    if (mask.data)
        mask.data += s->first * mask.row_step;

    FOR_EACH_STRIP(s, i)
        maxima[i][0] = maxima[i][1] = splat(MIN_OF_MAX);
    FOR_EACH_STEP(s, raise_max(&maxima[at.strip][at.slot % 2],
                               *scratch_at(s, TERMS, at) = load_visible(s, at, &mask, last_visible)));
    FOR_EACH_STRIP(s, i)
        all[i].max = slice_maximum(s, maximum(maxima[i][0], maxima[i][1]));
    if (pass == APPLY)
        load_combined_partials(s, all);
    SUM_EACH_STEP(s, factors[i], exponentiate(s, at, all[at.strip].max, scale));
    FOR_EACH_STRIP(s, i) {
        if (pass == REDUCE)
            store_own_partial(s, i, (partial){all[i].max, factors[i]});
        /* The sum is NaN if a visible entry is NaN or +inf, and 0 if none is visible. */
        compute_vec sum = pass == APPLY ? all[i].sum : factors[i];
        factors[i] = only_if(sum != 0, 1 / sum);
        if (__builtin_expect(pass != REDUCE && any(is_nan(sum)), false))
            factors[i] = spoil_visible(s, i, factors[i], &mask, last_visible);
    }
    if (pass == REDUCE)
        return;
    STORE_EACH_STEP(s, factors[0], load_scratch(s, TERMS, at) * factors[at.strip]);
    if (s->inner)
        store_zeros_from(s, length);
}

static void masked_softmax(const xg_cpu_tile *tile, tile_pass pass)
{
    FOR_EACH_SUBTILE(tile, masked_softmax_subtile(s, pass));
}

static partial combine_scaled_exponentials(const xg_cpu_tile *tile, partial a, partial b)
{
    compute_vec max = maximum(a.max, b.max), scale = splat(tile->call->scale);
    return (partial){max, rebase(a.sum, (a.max - max) * scale, splat(0)) +
                              rebase(b.sum, (b.max - max) * scale, splat(0))};
}

SLICE_OP(masked_softmax, (ELEMENT_IN, MASK_IN, ELEMENT_OUT, INDEX_IN), combine_scaled_exponentials,
         reduce_once, 1);

/* Returns out * (out_grad - sum), or 0 where out is 0 or hidden. Input 0 is out, and input 1 is out_grad.
 * It prefetches the inputs whose bits are set in `prefetched`. */
INLINE compute_vec weighted_at(const subtile *s, step at, const compute_vec *last_visible, compute_vec sum,
                               int prefetched)
{
    compute_vec out = prefetched & 1 ? load_and_prefetch(s, 0, at, 0) : load(s, 0, at, 0);
    compute_vec out_grad = prefetched & 2 ? load_and_prefetch(s, 1, at, 0) : load(s, 1, at, 0);
    out = hide_future(s, at, last_visible, out, 0);
    return only_if(out != 0, out * (out_grad - sum));
}

INLINE void masked_softmax_grad_subtile(subtile *s, tile_pass pass)
{
    compute_vec last_visible[MAX_STRIPS];
    partial all[MAX_STRIPS];
    const compute_vec scale = splat(s->tile->call->scale);
    int64_t length = find_visible(s, last_visible);
    if (pass == APPLY)
        load_combined_partials(s, all);
    else
        SUM_EACH_STEP(s, all[i].sum, weighted_at(s, at, last_visible, splat(0), pass == WHOLE ? 1 : 3));
    if (pass == REDUCE) {
        FOR_EACH_STRIP(s, i)
            store_own_partial(s, i, (partial){.sum = all[i].sum});
        return;
    }
    STORE_GRADIENT(s, all[0].sum,
                   weighted_at(s, at, last_visible, all[at.strip].sum, pass == WHOLE ? 2 : 3) * scale);
    if (s->inner)
        store_zeros_from(s, length);
}

static void masked_softmax_grad(const xg_cpu_tile *tile, tile_pass pass)
{
    FOR_EACH_SUBTILE(tile, masked_softmax_grad_subtile(s, pass));
}

SLICE_OP(masked_softmax_grad, (ELEMENT_IN, ELEMENT_IN, ELEMENT_OUT, INDEX_IN), combine_totals, reduce_once,
         0);
