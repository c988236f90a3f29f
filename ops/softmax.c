/* softmax is exp(x) divided by its sum along an axis. */
#include "ops/along.h"

static void rule(xg_scope *s, const xg_request *request)
{
    if (xg_count(request->tensors[0]) == 0)
        return;
    int axis = xg_slice_axis(request->attributes.axis);
    xg_value *x = xg_operand_slices(s, request, 0);
    /* An infinite maximum gives inf - inf, and so the NaN that such a slice is to have throughout. */
    xg_value *e = xg_exp(s, xg_subtract(s, x, xg_extremum_along(s, XG_FUNCTION_MAXIMUM, x, axis)));
    xg_store_slices(s, xg_divide(s, e, xg_sum_along(s, e, axis)), request->tensors[1]);
}

static xg_value *gradient(xg_scope *s, xg_value *out, xg_value *g, int axis)
{
    xg_value *y = xg_slices(s, out, axis);
    g = xg_slices(s, g, axis);
    xg_value *mean = xg_sum_along(s, xg_multiply(s, y, g), xg_slice_axis(axis));
    return xg_reshape_like(s, xg_multiply(s, y, xg_subtract(s, g, mean)), &out->tensor);
}

static void grad_rule(xg_scope *s, const xg_request *request)
{
    xg_value *out = xg_borrow(s, request->tensors[0]), *g = xg_borrow(s, request->tensors[1]);
    xg_store(s, gradient(s, out, g, request->attributes.axis), request->tensors[2]);
}

const xg_operation xg_softmax_operation = {
    .signature = &xg_softmax_signature,
    .check = xg_check_along,
    .fused = xg_launch_along,
    .rule = rule,
};

const xg_operation xg_softmax_grad_operation = {
    .signature = &xg_softmax_grad_signature,
    .check = xg_check_along,
    .fused = xg_launch_along,
    .rule = grad_rule,
};

xg_status xg_softmax(xg_context *context, const xg_tensor *x, int axis, const xg_tensor *out)
{
    return xg_dispatch(
        context, &(xg_request){&xg_softmax_operation, .tensors = {x, out}, .attributes = {.axis = axis}});
}

xg_status xg_softmax_grad(xg_context *context, const xg_tensor *out, const xg_tensor *out_grad, int axis,
                          const xg_tensor *x_grad)
{
    return xg_dispatch(context,
                       &(xg_request){&xg_softmax_grad_operation, .tensors = {out, out_grad, x_grad},
                                     .attributes = {.axis = axis}});
}

static void derivative(xg_scope *s, const xg_node *node, xg_value *g)
{
    xg_value *out = node->saved[0];
    xg_request request = {&xg_softmax_grad_operation, .tensors = {&out->tensor, &g->tensor},
                          .attributes = node->attributes};
    xg_contribute(s, node->inputs[0],
                  s->recording ? gradient(s, out, g, request.attributes.axis)
                               : xg_call_into_new(s, request, out));
}

xg_value *xg_tape_softmax(xg_tape *tape, xg_value *x, int axis)
{
    xg_scope *s = XG_STEP_BEGIN(tape, x);
    if (!s)
        return NULL;
    axis = xg_tape_axis(s, x, axis);
    xg_value *out = xg_call_into_new(
        s, (xg_request){&xg_softmax_operation, .tensors = {&x->tensor}, .attributes = {.axis = axis}}, x);
    return xg_step_end(tape, xg_record(s, out,
                                       (xg_node){derivative, .inputs = {x}, .saved = {out},
                                                 .attributes = {.axis = axis}}));
}
