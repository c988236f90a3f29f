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

/* The label's element in one slice. */
typedef struct labelled {
    bool is_held;
    int distance;
    compute_t gradient;
} labelled;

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

/* Prepares `s` for apply, and stores the loss of slice `c`. A term whose share of the target is 0 is left
 * out, since it may be infinite. */
INLINE labelled weigh_slice(const place *at, const tile *t, uint32_t c, slice *s, partial total,
                            compute_t gap)
{
    compute_t smoothing = constant_of(at, SMOOTHING), label_share = constant_of(at, LABEL_SHARE);
    compute_t share = smoothing * constant_of(at, ELEMENT_SHARE);
    compute_t divisor = (compute_t) * (GLOBAL const uint64_t *)at->scratch[1];
    compute_t slice_weight = quick_divide(loss_grad_of(at, c), divisor), loss = 0;
    int64_t label = label_of(at, c), distance = label - (int64_t)t->position;
    s->normalizer *= slice_weight;
    s->offset = smoothing > 0 ? -share * slice_weight : 0;
    s->is_ignored = label < 0;

    labelled own = {label >= 0 && c < at->breadth && holds(at, t, distance), (int)distance, 0};
    if (own.is_held) {
        compute_t shifted = load_held(at, t, X, c, own.distance) - total.max;
        own.gradient = slice_weight * (quick_divide(quick_exp(shifted), total.sum) - (label_share + share));
        loss = quick_log(total.sum) - (label_share > 0 ? label_share * shifted : 0) + smoothing * gap;
    }
    bool clears_loss = label < 0 && c < at->breadth && at->team.lane == 0 && at->segment == 0;
    if ((own.is_held || clears_loss) && at->operands[LOSS].data)
        ((GLOBAL compute_t *)at->operands[LOSS].data)[slice_offset(at, LOSS, c)] =
            quick_divide(loss, divisor);
    return own;
}

INLINE void reduce_logits(const place *at, const tile *t, column *columns, gaps *own_gaps, bool needs_gap)
{
    FOR_EACH_COLUMN(c, at) {
        find_max(at, t, c, &columns[c]);
        if (needs_gap)
            add_terms_and_gaps(at, t, &columns[c], &own_gaps[c]);
        else
            add_terms(at, t, c, &columns[c]);
    }
}

INLINE void classify_slices(place *at)
{
    tile t;
    column columns[BREADTH];
    gaps own_gaps[BREADTH] = {{0}};
    labelled labels[BREADTH] = {{0}};
    bool needs_gap = constant_of(at, SMOOTHING) > 0 && at->operands[LOSS].data;
    if (XG_LAYOUT == XG_GPU_ROWS && label_of(at, 0) < 0)
        trim_row(at, 0);
    begin_columns(at, &t, columns);
    FIRST_PASS(at, &t, columns, reduce_logits(at, &t, columns, own_gaps, needs_gap))
    FOR_EACH_COLUMN(c, at) {
        partial total = reduce_team(at, c, &columns[c]);
        compute_t gap = needs_gap || !SKIPS_BARRIERS ? reduce_gaps(at, c, own_gaps[c], total.max) : 0;
        if (applies(at))
            labels[c] = weigh_slice(at, &t, c, &columns[c].state, total, gap);
    }
    apply_columns(at, &t, columns, false);
    FOR_EACH_COLUMN(c, at)
        if (labels[c].is_held && writes_outputs(at))
            store_held(at, &t, X_GRAD, c, labels[c].distance, labels[c].gradient);
}

SLICE_KERNEL(cross_entropy, classify_slices, XG_LAYOUT == XG_GPU_COLUMNS || IS_DOUBLE ? 512 : 1024)
