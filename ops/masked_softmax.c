/* masked_softmax is the softmax of scale * x over the entries that are not hidden, and 0 at the others. */
#include "ops/along.h"
#include "runtime/context/settings.h"

#include <inttypes.h>
#include <math.h>

enum { X, MASK, OUT };
enum { GRAD_OUT, OUT_GRAD, X_GRAD };

/* A kernel finds a slice's row from this extra operand, which has strides but no data. */
enum { ROW = 3 };

static xg_status read_options(xg_request *request, xg_error *error)
{
    if (!request->options)
        return XG_OK;
    xg_softmax_options options;
    if (xg_copy_options(&options, sizeof options, request->options, "xg_softmax_options", error) != XG_OK)
        return XG_ERROR_INVALID_ARGUMENT;
    if (options.flags & ~(uint64_t)XG_SOFTMAX_CAUSAL)
        return xg_fail(error, XG_ERROR_INVALID_ARGUMENT,
                       "options.flags is 0x%" PRIx64 ", and may hold only XG_SOFTMAX_CAUSAL",
                       options.flags);
    request->attributes.flags = (uint32_t)options.flags;
    request->attributes.diagonal = options.diagonal;
    return XG_OK;
}

static xg_status check_causal(xg_request *request, xg_error *error)
{
    const xg_tensor *x = request->tensors[0];
    xg_attributes *attributes = &request->attributes;
    if (x->rank < 2 || attributes->axis != x->rank - 1)
        return xg_fail(error, XG_ERROR_INVALID_ARGUMENT,
                       "XG_SOFTMAX_CAUSAL needs rank 2 or more and the last axis, but %s is %s%s",
                       request->operation->signature->parameters[0].name, XG_SHAPE_TEXT(x),
                       x->rank < 2 ? "" : " and the axis is not its last");
    /* Beyond these bounds, everything or nothing is hidden already. */
    int64_t rows = x->shape[x->rank - 2], columns = x->shape[x->rank - 1];
    if (attributes->diagonal < -rows)
        attributes->diagonal = -rows;
    if (attributes->diagonal > columns)
        attributes->diagonal = columns;
    return XG_OK;
}

static xg_status check(xg_request *request, xg_error *error)
{
    double scale = request->attributes.scale;
    if (!(scale > 0 && isfinite(scale)))
        return xg_fail(error, XG_ERROR_INVALID_ARGUMENT, "scale is %g, and must be finite and positive",
                       scale);
    request->attributes.scale = xg_clamp_to_normal(scale, request->dtype);
    xg_status status = read_options(request, error);
    if (status == XG_OK)
        status = xg_check_along(request, error);
    return status == XG_OK && request->attributes.flags ? check_causal(request, error) : status;
}

/* Under XG_SOFTMAX_CAUSAL the operand ROW is [rows, 1] with strides [1, 0], so that its offset in the nest
 * is the index along the second last axis, however the planner merges and sorts the axes. */
static void fused(xg_frame *frame, xg_request *request)
{
    xg_request with_row = *request;
    xg_tensor row = {.dtype = XG_INT64, .rank = 2, .shape = {0, 1}, .strides = {1, 0}};
    if (request->attributes.flags & XG_SOFTMAX_CAUSAL) {
        const xg_tensor *x = request->tensors[0];
        row.shape[0] = x->shape[x->rank - 2];
        with_row.tensors[ROW] = &row;
    }
    xg_launch_along(frame, &with_row);
}

/* Returns x with `number` in the entries that XG_SOFTMAX_CAUSAL hides, if that flag is set. */
static xg_value *hide_future(xg_scope *s, xg_value *x, const xg_attributes *attributes, double number)
{
    if (!(attributes->flags & XG_SOFTMAX_CAUSAL) || xg_scope_failed(s))
        return x;
    xg_value *rows = xg_indices_along(s, &x->tensor, attributes->axis - 1),
             *columns = xg_indices_along(s, &x->tensor, attributes->axis);
    return xg_replace(s, x, xg_less(s, xg_add(s, rows, xg_integer(s, attributes->diagonal)), columns),
                      number);
}

static void rule(xg_scope *s, const xg_request *request)
{
    if (xg_count(request->tensors[X]) == 0)
        return;
    const xg_attributes *attributes = &request->attributes;
    xg_value *x = hide_future(s, xg_borrow(s, request->tensors[X]), attributes, -INFINITY);
    if (request->tensors[MASK])
        x = xg_replace(s, x, xg_borrow(s, request->tensors[MASK]), -INFINITY);
    x = xg_slices(s, x, attributes->axis);
    int axis = xg_slice_axis(attributes->axis);
    /* The maximum is subtracted first, so that scaling can't overflow to +inf. */
    xg_value *shifted = xg_subtract(s, x, xg_extremum_along(s, XG_FUNCTION_MAXIMUM, x, axis));
    xg_value *e = xg_exp(s, xg_multiply(s, shifted, xg_like(s, x, attributes->scale)));
    xg_value *out = xg_divide(s, e, xg_sum_along(s, e, axis));
    xg_store_slices(s, xg_replace(s, out, xg_is(s, x, -INFINITY), 0), request->tensors[OUT]);
}

static xg_value *gradient(xg_scope *s, xg_value *out, xg_value *g, const xg_attributes *attributes)
{
    if (xg_count(&out->tensor) == 0)
        return g;
    xg_value *y = xg_slices(s, hide_future(s, out, attributes, 0), attributes->axis);
    xg_value *hidden = xg_is(s, y, 0);
    g = xg_replace(s, xg_slices(s, g, attributes->axis), hidden, 0);
    xg_value *mean = xg_sum_along(s, xg_multiply(s, y, g), xg_slice_axis(attributes->axis));
    xg_value *x_grad =
        xg_multiply(s, xg_multiply(s, y, xg_subtract(s, g, mean)), xg_like(s, y, attributes->scale));
    return xg_reshape_like(s, xg_replace(s, x_grad, hidden, 0), &out->tensor);
}

static void grad_rule(xg_scope *s, const xg_request *request)
{
    xg_value *out = xg_borrow(s, request->tensors[GRAD_OUT]), *g = xg_borrow(s, request->tensors[OUT_GRAD]);
    xg_store(s, gradient(s, out, g, &request->attributes), request->tensors[X_GRAD]);
}

const xg_operation xg_masked_softmax_operation = {
    .signature = &xg_masked_softmax_signature,
    .check = check,
    .fused = fused,
    .rule = rule,
};

const xg_operation xg_masked_softmax_grad_operation = {
    .signature = &xg_masked_softmax_grad_signature,
    .check = check,
    .fused = fused,
    .rule = grad_rule,
};

xg_status xg_masked_softmax(xg_context *context, const xg_tensor *x, const xg_tensor *mask, double scale,
                            int axis, const xg_softmax_options *options, const xg_tensor *out)
{
    return xg_dispatch(context,
                       &(xg_request){&xg_masked_softmax_operation, .tensors = {x, mask, out},
                                     .attributes = {.axis = axis, .scale = scale}, .options = options});
}

xg_status xg_masked_softmax_grad(xg_context *context, const xg_tensor *out, const xg_tensor *out_grad,
                                 double scale, int axis, const xg_softmax_options *options,
                                 const xg_tensor *x_grad)
{
    return xg_dispatch(context,
                       &(xg_request){&xg_masked_softmax_grad_operation, .tensors = {out, out_grad, x_grad},
                                     .attributes = {.axis = axis, .scale = scale}, .options = options});
}

static void derivative(xg_scope *s, const xg_node *node, xg_value *g)
{
    xg_value *out = node->saved[0];
    xg_request request = {&xg_masked_softmax_grad_operation, .tensors = {&out->tensor, &g->tensor},
                          .attributes = node->attributes};
    xg_contribute(s, node->inputs[0],
                  s->recording ? gradient(s, out, g, &node->attributes)
                               : xg_call_into_new(s, request, out));
}

xg_value *xg_tape_masked_softmax(xg_tape *tape, xg_value *x, xg_value *mask, double scale, int axis,
                                 const xg_softmax_options *options)
{
    xg_scope *s = xg_step_begin(tape, __func__, mask ? 2 : 1, (xg_value *[]){x, mask});
    if (!s)
        return NULL;
    xg_value *out = xg_new_like(s, x);
    xg_attributes attributes =
        xg_scope_call(s, (xg_request){&xg_masked_softmax_operation,
                                      .tensors = {&x->tensor, xg_tensor_of(mask), &out->tensor},
                                      .attributes = {.axis = axis, .scale = scale}, .options = options});
    return xg_step_end(
        tape,
        xg_record(s, out, (xg_node){derivative, .inputs = {x}, .saved = {out}, .attributes = attributes}));
}
