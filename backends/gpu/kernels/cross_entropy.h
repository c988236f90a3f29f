/* cross_entropy and its gradient. The slots are (x, x_grad, labels, loss?), and the second scratch buffer
 * is the table of labels.h. With s for the smoothing, and a weight of loss_grad / divisor:
 *
 *     loss = (log(sum) + (1 - s) * (max - x[label]) + s * mean(max - x)) / divisor
 *     x_grad = weight * (exp(x - max) / sum - s / length), less weight * (1 - s) at the label
 *
 * The passes treat all elements alike. The thread that holds the label's element reads it between them,
 * stores the loss, and afterwards replaces that element's gradient. */
#include "backends/gpu/kernels/slices/listed.h"

#define DTYPE_OF(slot) XG_VARIANT
#define TRIMS true
#define MAY_OMIT_OUTPUTS true
enum { LISTED_CONSTANTS(cross_entropy), SAVES_TERMS = true };
enum { X, X_GRAD, LABELS, LOSS };

/* The constants, which are s, 1 - s and 1 / length. */
enum { SMOOTHING, LABEL_SHARE, ELEMENT_SHARE };

#include "backends/gpu/kernels/slices/exp_sum.h"
#include "backends/gpu/kernels/common/label.h"
#include "backends/gpu/kernels/slices/element.h"
#include "backends/gpu/kernels/slices/gaps.h"

/* This stands for the distance to a label's element that the thread does not hold. */
enum { NOT_HELD = XG_GPU_MAX_SEGMENT };

/* Returns the label of the thread's slice `c`, or -1 if that is ignored. A label outside the axis, which
 * labels.h has reported, counts as ignored. */
INLINE int64_t label_of(const place *at, uint32_t c)
{
    int64_t label = load_label(at->operands[LABELS], slice_offset(at, LABELS, c));
    return label == at->arguments->index || (uint64_t)label >= at->arguments->length ? -1 : label;
}

INLINE compute_t loss_grad_of(const place *at, uint32_t c)
{
    GLOBAL const compute_t *weights = (GLOBAL const compute_t *)(at->scratch[1] + sizeof(uint64_t));
    uint32_t kind = at->arguments->function;
    return kind == XG_GPU_NO_WEIGHT ? 1 : weights[kind == XG_GPU_ONE_WEIGHT ? 0 : slice_index(at, c)];
}

INLINE void finish_slice(const place *at, uint32_t column, slice *s, partial total, compute_t own_weight)
{
    s->normalizer = quick_divide(own_weight, total.sum);
}

/* An ignored row has been trimmed to nothing, so only the other layouts meet one here. */
INLINE void apply(const slice *s, const run *r, uint32_t length, compute_t *results)
{
    FOR_EACH_ITEM(j, length)
        results[j] = XG_LAYOUT != XG_GPU_ROWS && s->is_ignored
                         ? 0
                         : multiply_add(r->of[X][j], s->normalizer, s->offset);
}

INLINE void store_loss(const place *at, uint32_t c, compute_t loss)
{
    if (at->operands[LOSS].data)
        ((GLOBAL compute_t *)at->operands[LOSS].data)[slice_offset(at, LOSS, c)] = loss;
}

/* Returns the distance to the element `label` of the thread's slice `c`, or NOT_HELD. No thread holds it in
 * an ignored slice, so the first one stores that slice's loss here. */
INLINE int find_label(const place *at, const tile *t, uint32_t c, int64_t label)
{
    int64_t distance = label - (int64_t)t->position;
    if (c >= at->breadth)
        return NOT_HELD;
    if (label < 0 && at->team.lane == 0 && at->segment == 0)
        store_loss(at, c, 0);
    return label >= 0 && holds(at, t, distance) ? (int)distance : NOT_HELD;
}

/* Prepares `s` for apply. If the thread holds the label's element, this also stores the loss of slice `c`,
 * and returns that element's gradient. A term whose share of the target is 0 is left out, since it may be
 * infinite. */
INLINE compute_t weigh_slice(const place *at, const tile *t, uint32_t c, slice *s, partial total,
                             compute_t gap, int distance)
{
    compute_t smoothing = constant_of(at, SMOOTHING), label_share = constant_of(at, LABEL_SHARE);
    compute_t share = smoothing * constant_of(at, ELEMENT_SHARE);
    compute_t divisor = (compute_t)((GLOBAL const uint64_t *)at->scratch[1])[0];
    compute_t slice_weight = quick_divide(loss_grad_of(at, c), divisor);
    s->normalizer *= slice_weight;
    s->offset = smoothing > 0 ? -share * slice_weight : 0;
    if (distance == NOT_HELD)
        return 0;
    compute_t shifted = load_held(at, t, X, c, distance) - total.max;
    compute_t loss = quick_log(total.sum) - (label_share > 0 ? label_share * shifted : 0) + smoothing * gap;
    store_loss(at, c, quick_divide(loss, divisor));
    return slice_weight * (quick_divide(quick_exp(shifted), total.sum) - (label_share + share));
}

INLINE void reduce_logits(const place *at, const tile *t, column *columns, gaps *own_gaps, bool needs_gap)
{
    FOR_EACH_COLUMN(c, at) {
        compute_t earlier_max = columns[c].total.max;
        find_max(at, t, c, &columns[c]);
        if (needs_gap)
            add_terms_and_gaps(at, t, &columns[c], &own_gaps[c], earlier_max);
        else
            add_terms(at, t, c, &columns[c]);
    }
}

INLINE void classify_slices(place *at)
{
    tile t;
    column columns[BREADTH];
    gaps own_gaps[BREADTH] = {{0}};
    int distances[BREADTH];
    compute_t label_gradients[BREADTH] = {0};
    int64_t first_label = label_of(at, 0);
    if (XG_LAYOUT == XG_GPU_ROWS && first_label < 0)
        trim_row(at, 0);
    begin_columns(at, &t, columns);
    FOR_EACH_COLUMN(c, at) {
        int64_t label = c == 0 ? first_label : label_of(at, c);
        columns[c].state.is_ignored = label < 0;
        distances[c] = in_register(applies(at) ? find_label(at, &t, c, label) : NOT_HELD);
    }

    bool needs_gap = constant_of(at, SMOOTHING) > 0 && at->operands[LOSS].data;
    FIRST_PASS(at, &t, columns, reduce_logits(at, &t, columns, own_gaps, needs_gap))
    FOR_EACH_COLUMN(c, at) {
        partial total = reduce_team(at, c, &columns[c]);
        compute_t gap =
            needs_gap || !SKIPS_BARRIERS ? reduce_gaps(at, c, &columns[c], own_gaps[c], total.max) : 0;
        if (applies(at))
            label_gradients[c] = weigh_slice(at, &t, c, &columns[c].state, total, gap, distances[c]);
    }
    apply_columns(at, &t, columns);
    FOR_EACH_COLUMN(c, at)
        if (distances[c] != NOT_HELD && writes_outputs(at))
            store_held(at, &t, X_GRAD, c, distances[c], label_gradients[c]);
}

SLICE_KERNEL(cross_entropy, classify_slices,
             XG_LAYOUT == XG_GPU_COLUMNS || IS_DOUBLE ? 512 : XG_GPU_HEAVY_GROUPS * GROUP_SIZE)
