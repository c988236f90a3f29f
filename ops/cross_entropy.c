/* cross_entropy is -sum(target * log_softmax(x)) for each slice, where the target comes from the slice's
 * label. Its gradient is loss_grad * (softmax(x) - target). */
#include "ops/cross_entropy.h"

#include "runtime/context/settings.h"
#include "runtime/dispatch/staging.h"

#include <inttypes.h>

static xg_status read_options(xg_request *request, xg_error *error)
{
    if (!request->options)
        return XG_OK;
    xg_loss_options options;
    if (xg_copy_options(&options, sizeof options, request->options, "xg_loss_options", error) != XG_OK)
        return XG_ERROR_INVALID_ARGUMENT;
    if (options.flags & ~(uint64_t)(XG_LOSS_MEAN | XG_LOSS_IGNORE))
        return xg_fail(error, XG_ERROR_INVALID_ARGUMENT,
                       "options.flags is 0x%" PRIx64 ", and may hold only XG_LOSS_MEAN and XG_LOSS_IGNORE",
                       options.flags);
    if (!(options.smoothing >= 0 && options.smoothing <= 1))
        return xg_fail(error, XG_ERROR_INVALID_ARGUMENT, "options.smoothing is %g, and must be from 0 to 1",
                       options.smoothing);
    request->attributes.flags = (uint32_t)options.flags;
    request->attributes.ignore = options.ignore;
    request->attributes.smoothing =
        options.smoothing ? xg_clamp_to_normal(options.smoothing, request->dtype) : 0;
    return XG_OK;
}

static xg_status check(xg_request *request, xg_error *error)
{
    const xg_tensor *labels = request->tensors[LABELS], *loss = request->tensors[loss_index(request)];
    xg_status status = read_options(request, error);
    if (status == XG_OK)
        status = xg_resolve_axis(request->tensors[X], "x", &request->attributes.axis, error);
    if (status == XG_OK)
        status = xg_check_reduced(request, LABELS,
                                  xg_axis_set(request->tensors[X], request->attributes.axis), error);
    if (status == XG_OK && loss && loss->rank != 0 && !xg_has_shape(loss, labels->rank, labels->shape))
        return xg_fail(error, XG_ERROR_INVALID_ARGUMENT,
                       "loss is %s, and must have rank 0 or the shape of labels, %s", XG_SHAPE_TEXT(loss),
                       XG_SHAPE_TEXT(labels));
    if (status != XG_OK || !is_gradient(request))
        return status;
    status = xg_check_broadcast(request, LOSS_GRAD, LABELS, error);
    return status == XG_OK ? xg_check_same_shape(request, X_GRAD, X, error) : status;
}

static xg_status explain_label(const int64_t record[XG_RECORD_WORDS], xg_error *error)
{
    return xg_fail(error, XG_ERROR_INVALID_ARGUMENT,
                   "xg_%s: label %" PRId64 " is outside the axis, which has %" PRId64 " classes",
                   xg_op_name((xg_op)record[0]), record[1], record[2]);
}

/* The formulas below share these. */
typedef struct loss_input {
    /* These have the shape of x. `shifted` is x less its maximum, and 0 throughout an ignored slice. */
    xg_value *shifted, *exponentials, *is_label;
    xg_value *labels, *ignored, *sum; /* one element for each slice; `sum` is that of the exponentials */
    xg_value *divisor;                /* one element */
    int axis;
    int64_t classes;
    double smoothing;
} loss_input;

/* Sets the fields that depend on the labels alone. `x` is a result of xg_slices. */
static loss_input read_labels(xg_scope *s, const xg_value *x, xg_value *labels,
                              const xg_attributes *attributes)
{
    loss_input v = {.axis = xg_slice_axis(attributes->axis), .smoothing = attributes->smoothing};
    v.classes = x->tensor.shape[v.axis];
    v.labels = per_slice(s, labels, &labels->tensor, &x->tensor, v.axis);
    v.ignored = ignored_among(s, v.labels, attributes);
    v.divisor = attributes->flags & XG_LOSS_MEAN
                    ? xg_cast(s, mean_divisor(s, xg_count(&v.labels->tensor), v.ignored), x->tensor.dtype)
                    : xg_like(s, x, 1);
    return v;
}

/* Sets the other fields. `x` must not be empty. An ignored slice is cleared first, so that whatever it
 * holds reaches no derivative. */
static void read_logits(xg_scope *s, xg_value *x, loss_input *v)
{
    if (!xg_scope_failed(s))
        v->is_label = xg_equal(s, xg_indices_along(s, &x->tensor, v->axis), v->labels);
    x = xg_replace(s, x, v->ignored, 0);
    v->shifted = xg_subtract(s, x, xg_extremum_along(s, XG_FUNCTION_MAXIMUM, x, v->axis));
    v->exponentials = xg_exp(s, v->shifted);
    v->sum = xg_sum_along(s, v->exponentials, v->axis);
}

/* Records the largest of the labels that are outside the axis and not ignored, if there is one. */
static void check_labels(xg_scope *s, const xg_request *request, const loss_input *v)
{
    xg_value *labels = xg_flatten(s, v->labels), *classes = xg_integer(s, v->classes);
    xg_value *inside = xg_replace(s, xg_less(s, labels, classes), xg_less(s, labels, xg_integer(s, 0)), 0);
    xg_value *valid = xg_or(s, inside, xg_flatten(s, v->ignored));
    xg_value *all_valid = xg_is(s, xg_extremum_along(s, XG_FUNCTION_MINIMUM, valid, 0), 1);
    xg_value *invalid = xg_where(s, valid, xg_integer(s, INT64_MIN), labels);
    xg_require(s, request->operation, all_valid, xg_extremum_along(s, XG_FUNCTION_MAXIMUM, invalid, 0),
               classes);
}

/* A term whose share of the target is 0 is left out, since it may be infinite. */
static xg_value *losses_of(xg_scope *s, const loss_input *v)
{
    xg_value *losses = xg_log(s, v->sum);
    if (v->smoothing < 1) {
        xg_value *own =
            xg_sum_along(s, xg_where(s, v->is_label, v->shifted, xg_like(s, losses, 0)), v->axis);
        losses = xg_subtract(s, losses, xg_multiply(s, own, xg_like(s, own, 1 - v->smoothing)));
    }
    if (v->smoothing > 0) {
        xg_value *mean =
            xg_sum_along(s, xg_divide(s, v->shifted, xg_like(s, losses, (double)v->classes)), v->axis);
        losses = xg_subtract(s, losses, xg_multiply(s, mean, xg_like(s, mean, v->smoothing)));
    }
    return xg_replace(s, xg_divide(s, losses, v->divisor), v->ignored, 0);
}

/* `g` has one element for each slice, or just one. */
static xg_value *gradient_of(xg_scope *s, const loss_input *v, xg_value *g)
{
    double share = v->smoothing / (double)v->classes;
    xg_value *target =
        xg_where(s, v->is_label, xg_like(s, g, 1 - v->smoothing + share), xg_like(s, g, share));
    xg_value *difference = xg_subtract(s, xg_divide(s, v->exponentials, v->sum), target);
    xg_value *weight = xg_divide(s, xg_replace(s, g, v->ignored, 0), v->divisor);
    return xg_replace(s, xg_multiply(s, weight, difference), v->ignored, 0);
}

/* This is the rule of both the op and its gradient. */
static void rule(xg_scope *s, const xg_request *request)
{
    const xg_tensor *labels = request->tensors[LABELS], *loss = request->tensors[loss_index(request)];
    xg_value *x = xg_operand_slices(s, request, X);
    loss_input v = read_labels(s, x, xg_borrow(s, labels), &request->attributes);
    if (xg_count(labels) > 0)
        check_labels(s, request, &v);
    if (xg_count(request->tensors[X]) == 0) {
        if (loss)
            xg_frame_copy(s->frame, &xg_like(s, x, 0)->tensor, loss);
        return;
    }
    read_logits(s, x, &v);
    if (xg_scope_failed(s))
        return;
    if (loss)
        xg_store(s, xg_reshape_like(s, losses_of(s, &v), labels), loss);
    if (!is_gradient(request))
        return;
    const xg_tensor *loss_grad = request->tensors[LOSS_GRAD];
    xg_value *g =
        loss_grad ? per_slice(s, xg_borrow(s, loss_grad), labels, &x->tensor, v.axis) : xg_like(s, x, 1);
    xg_store_slices(s, gradient_of(s, &v, g), request->tensors[X_GRAD]);
}

const xg_operation xg_cross_entropy_operation = {
    .signature = &xg_cross_entropy_signature,
    .check = check,
    .fused = xg_fused_cross_entropy,
    .rule = rule,
    .explain = explain_label,
    .ordered = true,
};

const xg_operation xg_cross_entropy_grad_operation = {
    .signature = &xg_cross_entropy_grad_signature,
    .check = check,
    .fused = xg_fused_cross_entropy,
    .rule = rule,
    .explain = explain_label,
    .ordered = true,
};

xg_status xg_cross_entropy(xg_context *context, const xg_tensor *x, const xg_tensor *labels, int axis,
                           const xg_loss_options *options, const xg_tensor *loss)
{
    return xg_dispatch(context, &(xg_request){&xg_cross_entropy_operation, .tensors = {x, labels, loss},
                                              .attributes = {.axis = axis}, .options = options});
}

xg_status xg_cross_entropy_grad(xg_context *context, const xg_tensor *x, const xg_tensor *labels,
                                const xg_tensor *loss_grad, int axis, const xg_loss_options *options,
                                const xg_tensor *loss, const xg_tensor *x_grad)
{
    return xg_dispatch(context, &(xg_request){&xg_cross_entropy_grad_operation,
                                              .tensors = {x, labels, loss_grad, loss, x_grad},
                                              .attributes = {.axis = axis}, .options = options});
}

static void derivative(xg_scope *s, const xg_node *node, xg_value *g)
{
    xg_value *x = node->saved[0], *labels = node->saved[1];
    if (!s->recording || xg_count(&x->tensor) == 0) {
        xg_request request = {&xg_cross_entropy_grad_operation,
                              .tensors = {&x->tensor, &labels->tensor, &g->tensor},
                              .attributes = node->attributes};
        xg_contribute(s, x, xg_call_into_new(s, request, x));
        return;
    }
    xg_value *slices = xg_slices(s, x, node->attributes.axis);
    loss_input v = read_labels(s, slices, labels, &node->attributes);
    read_logits(s, slices, &v);
    if (xg_scope_failed(s))
        return;
    g = per_slice(s, g, &labels->tensor, &slices->tensor, v.axis);
    xg_contribute(s, x, xg_reshape_like(s, gradient_of(s, &v, g), &x->tensor));
}

xg_value *xg_tape_cross_entropy(xg_tape *tape, xg_value *x, xg_value *labels, int axis,
                                const xg_loss_options *options)
{
    xg_scope *s = XG_STEP_BEGIN(tape, x, labels);
    if (!s)
        return NULL;
    xg_dtype dtype = xg_is_narrow_float(x->tensor.dtype) ? XG_FLOAT32 : x->tensor.dtype;
    xg_value *loss = xg_new(s, dtype, labels->tensor.rank, labels->tensor.shape);
    xg_attributes attributes =
        xg_scope_call(s, (xg_request){&xg_cross_entropy_operation,
                                      .tensors = {&x->tensor, &labels->tensor, &loss->tensor},
                                      .attributes = {.axis = axis}, .options = options});
    return xg_step_end(tape, xg_record(s, loss,
                                       (xg_node){derivative, .inputs = {x}, .saved = {x, labels},
                                                 .attributes = attributes}));
}
