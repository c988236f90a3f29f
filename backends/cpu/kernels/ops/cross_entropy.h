/* cross_entropy and its gradient, where target = (1 - smoothing) * onehot + smoothing / classes:
 *
 *     loss = (log(sum(exp(x - max))) - sum(target * (x - max))) / divisor
 *     x_grad = loss_grad * (exp(x - max) / sum(exp(x - max)) - target) / divisor
 *
 * tile->indices has the labels, and tile->constant is the divisor. A segment's second partial is its own
 * max and its sum(target * (x - max)). Those are never combined as a tree, and only segment 0 adds them up.
 */
#include "backends/cpu/kernels/slice/exponentials.h"
#include "backends/cpu/kernels/slice/positions.h"
#include "backends/cpu/kernels/slice/results.h"
#include "backends/cpu/kernels/slice/slice_op.h"

static int64_t class_count(const xg_call *call)
{
    return call->extents[__builtin_ctz(call->along)];
}

/* Returns the lanes of `strip` whose slices are not ignored. */
INLINE condition counted_lanes(const subtile *s, int64_t strip)
{
    const xg_call *call = s->tile->call;
    const int64_t *labels = s->tile->indices + slice_of(s, strip);
    condition counted = ~(condition){0};
    if (!(call->flags & XG_LOSS_IGNORE))
        return counted;
    if (s->inner)
        return counted & -(compute_integer)(labels[0] != call->ignore);
    for (int lane = 0; lane < LANES; lane++)
        counted[lane] = -(compute_integer)(labels[lane] != call->ignore);
    return counted;
}

/* These are where each slice's label lies in the segment. Only the steps [first, end) can hold one. */
typedef struct label_places {
    compute_vec positions[MAX_STRIPS];
    int64_t first, end;
} label_places;

INLINE void find_labels(const subtile *s, label_places *labels)
{
    FOR_EACH_STRIP(s, i)
        labels->positions[i] = index_positions(s, i, s->tile->start, s->tile->length);
    int64_t position = min(max((int64_t)labels->positions[0][0], 0), s->tile->length - 1);
    labels->first = s->inner ? elements_in(position, LANES) : 0;
    labels->end = s->inner ? labels->first + 1 : s->steps;
}

INLINE condition is_label(const subtile *s, step at, const label_places *labels)
{
    return position_at(s, at) == labels->positions[at.strip];
}

/* Returns (x - max) * factor, or 0 in a lane that an earlier step has covered. */
INLINE compute_vec shifted_at(const subtile *s, step at, compute_vec max, compute_vec factor)
{
    compute_vec shifted = (load(s, 0, at, 0) - max) * factor;
    return at.whole ? shifted : only_if(s->fresh, shifted);
}

/* Sets totals[i] to sum(target * (x - max)) over strip i. A term whose share of the target is 0 is left
 * out, since it may be infinite. */
INLINE void sum_targets(const subtile *s, const label_places *labels, const partial *own,
                        compute_vec *totals)
{
    const xg_call *call = s->tile->call;
    const compute_vec share = splat(1 / (double)class_count(call)), own_share = splat(1 - call->smoothing);
    FOR_EACH_STRIP(s, i)
        totals[i] = splat(0);
    if (call->smoothing > 0) {
        SUM_EACH_STEP(s, totals[i], shifted_at(s, at, own[at.strip].max, share));
        FOR_EACH_STRIP(s, i)
            totals[i] *= (compute_t)call->smoothing;
    }
    for (int64_t index = labels->first; index < labels->end && call->smoothing < 1; index++)
        FOR_STEP(s, index,
                 totals[at.strip] += slice_total(
                     s, only_if(is_label(s, at, labels), shifted_at(s, at, own[at.strip].max, own_share))));
}

/* Returns sum(target * (x - max)) over the whole slices of `strip`, from the second partials. It must be
 * called in segment 0, whose length all but the last segment share. */
INLINE compute_vec combine_targets(const subtile *s, int64_t strip, compute_vec max)
{
    const xg_cpu_tile *tile = s->tile;
    double smoothing = tile->call->smoothing;
    int64_t classes = class_count(tile->call);
    running_sum total = {0};
    for (int64_t segment = 0, start = 0; segment < tile->segments; segment++, start += tile->length) {
        int64_t length = segment + 1 < tile->segments ? tile->length : classes - start;
        compute_vec position = index_positions(s, strip, start, length);
        compute_vec share =
            only_if((position >= 0) & (position < (compute_t)length), splat(1 - smoothing)) +
            (compute_t)(smoothing * (double)length / (double)classes);
        partial own = load_partial(s, strip, segment, REDUCE_BACK);
        total.recent += own.sum + only_if(share != 0, share * (own.max - max));
        settle(&total);
    }
    return total.settled + total.recent;
}

/* Sets all[i] to the partial of strip i: the segment's own in REDUCE, and otherwise that of the whole
 * slices. With `keep`, a pass that sums the terms leaves them in TERMS. */
INLINE void find_partials(const subtile *s, tile_pass pass, bool keep, partial *all)
{
    if (pass == APPLY)
        load_combined_partials(s, all);
    else
        sum_exponentials(s, keep, all);
    if (pass == REDUCE)
        FOR_EACH_STRIP(s, i)
            store_own_partial(s, i, all[i]);
}

/* Stores the strips' losses, if the call asks for them. REDUCE stores the second partials instead. */
INLINE void store_losses(const subtile *s, tile_pass pass, const label_places *labels, const partial *all)
{
    const xg_cpu_tile *tile = s->tile;
    compute_vec targets[MAX_STRIPS];
    if (!tile->slice_out || (pass == APPLY && tile->segment > 0))
        return;
    if (pass != APPLY)
        sum_targets(s, labels, all, targets);
    FOR_EACH_STRIP(s, i) {
        if (pass == REDUCE) {
            store_partial(s, i, tile->segment, REDUCE_BACK, (partial){all[i].max, targets[i]});
            continue;
        }
        /* A slice that is all -inf has a sum of 0, and is NaN as in log_softmax. */
        compute_vec loss =
            plus_logarithm(pass == APPLY ? -combine_targets(s, i, all[i].max) : -targets[i], all[i].sum);
        loss = nan_if(all[i].sum == 0, loss / (compute_t)tile->constant);
        store_for_slice(s, tile->slice_out, slice_of(s, i), only_if(counted_lanes(s, i), loss));
    }
}

/* An ignored slice of an inner tile is not read at all. Returns whether `s` is one, after giving it an
 * empty partial or a loss of 0. */
INLINE bool skip_ignored(const subtile *s, tile_pass pass)
{
    if (!s->inner || any(counted_lanes(s, 0)))
        return false;
    if (pass == REDUCE)
        store_own_partial(s, 0, (partial){0});
    else if (s->tile->slice_out)
        store_for_slice(s, s->tile->slice_out, slice_of(s, 0), splat(0));
    return true;
}

INLINE void cross_entropy_subtile(const subtile *s, tile_pass pass)
{
    partial all[MAX_STRIPS];
    label_places labels;
    if (skip_ignored(s, pass))
        return;
    find_labels(s, &labels);
    find_partials(s, pass, false, all);
    store_losses(s, pass, &labels, all);
}

static void cross_entropy(const xg_cpu_tile *tile, tile_pass pass)
{
    FOR_EACH_SUBTILE(tile, cross_entropy_subtile(s, pass));
}

SLICE_OP(cross_entropy, (ELEMENT_IN, INDEX_IN, SLICE_OUT), combine_exponentials, reduce_once, 0,
         .skips[APPLY] = 1 << 0, .has_second_partials = in_every_call);

/* The label's share of the target is taken off its term in scratch memory, so that the loop that stores the
 * results treats all elements alike. */
INLINE void cross_entropy_grad_subtile(const subtile *s, tile_pass pass)
{
    const xg_cpu_tile *tile = s->tile;
    partial all[MAX_STRIPS];
    label_places labels;
    if (skip_ignored(s, pass)) {
        store_zeros_from(s, 0);
        return;
    }
    find_labels(s, &labels);
    find_partials(s, pass, true, all);
    store_losses(s, pass, &labels, all);
    if (pass == APPLY)
        FOR_EACH_STEP(s, (void)term_at(s, at, all[at.strip].max, true));
    const compute_t own_share = (compute_t)(1 - tile->call->smoothing);
    for (int64_t index = labels.first; index < labels.end; index++)
        FOR_STEP(s, index,
                 *scratch_at(s, TERMS, at) -=
                 only_if(is_label(s, at, &labels), own_share * all[at.strip].sum));

    struct {
        compute_vec reciprocal, weight;
        condition counted;
    } factors[MAX_STRIPS];
    FOR_EACH_STRIP(s, i) {
        compute_vec loss_grad =
            tile->slice_in[0] ? load_for_slice(s, tile->slice_in[0], slice_of(s, i)) : splat(1);
        factors[i].reciprocal = 1 / all[i].sum;
        factors[i].weight = loss_grad / (compute_t)tile->constant;
        factors[i].counted = s->inner ? ~(condition){0} : counted_lanes(s, i);
    }
    const compute_vec share = splat(-tile->call->smoothing / (double)class_count(tile->call));
    STORE_GRADIENT(s, factors[0].reciprocal * factors[0].weight,
                   only_if(factors[at.strip].counted,
                           multiply_add(load_scratch(s, TERMS, at), factors[at.strip].reciprocal, share) *
                               factors[at.strip].weight));
}

static void cross_entropy_grad(const xg_cpu_tile *tile, tile_pass pass)
{
    if (pass == REDUCE)
        cross_entropy(tile, pass);
    else
        FOR_EACH_SUBTILE(tile, cross_entropy_grad_subtile(s, pass == APPLY ? APPLY : WHOLE));
}

SLICE_OP(cross_entropy_grad, (ELEMENT_IN, INDEX_IN, SLICE_IN, SLICE_OUT, ELEMENT_OUT), combine_exponentials,
         reduce_once, 1, .has_second_partials = in_every_call);
