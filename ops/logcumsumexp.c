/* logcumsumexp is log(cumsum(exp(x))). The running sum is carried as a maximum and a sum relative to it,
 * never as a rounded logarithm. An exclusive scan is the inclusive scan of x shifted by one. */
#include "ops/along.h"

#include <inttypes.h>
#include <math.h>

static xg_status check(xg_request *request, xg_error *error)
{
    if (request->attributes.flags & ~(uint32_t)(XG_SCAN_EXCLUSIVE | XG_SCAN_REVERSE))
        return xg_fail(error, XG_ERROR_INVALID_ARGUMENT,
                       "flags is 0x%" PRIx32 ", and may hold only XG_SCAN_EXCLUSIVE and XG_SCAN_REVERSE",
                       request->attributes.flags);
    return xg_check_along(request, error);
}

static xg_direction direction_of(int axis, uint32_t flags)
{
    return (xg_direction){xg_slice_axis(axis), flags & XG_SCAN_REVERSE};
}

static xg_value *scanned_inputs(xg_scope *s, xg_value *x, int axis, uint32_t flags)
{
    x = xg_slices(s, x, axis);
    return flags & XG_SCAN_EXCLUSIVE ? xg_shift(s, x, direction_of(axis, flags), -INFINITY) : x;
}

static void rule(xg_scope *s, const xg_request *request)
{
    xg_value *x = scanned_inputs(s, xg_borrow(s, request->tensors[0]), request->attributes.axis,
                                 request->attributes.flags);
    xg_scaled_sums running =
        xg_scan(s, xg_unit_exp(s, x), x, direction_of(request->attributes.axis, request->attributes.flags));
    xg_store_slices(s, xg_add(s, running.maxima, xg_log(s, running.sums)), request->tensors[1]);
}

/* This is the chain rule applied to `rule`. The sums are at least 1, even over -inf padding, so nothing
 * here or in a higher derivative divides by zero, and no logarithm of g is taken. */
static xg_value *gradient(xg_scope *s, xg_value *input, xg_value *g, int axis, uint32_t flags)
{
    xg_direction direction = direction_of(axis, flags);
    xg_value *x = scanned_inputs(s, input, axis, flags), *terms = xg_unit_exp(s, x);
    xg_scaled_sums running = xg_scan(s, terms, x, direction);
    xg_value *shares = xg_divide(s, xg_slices(s, g, axis), running.sums);
    xg_value *x_grad = xg_multiply(s, terms, xg_scan_adjoint(s, shares, x, running.maxima, direction));
    x_grad = xg_replace(s, x_grad, xg_is(s, x, -INFINITY), 0);
    if (flags & XG_SCAN_EXCLUSIVE)
        x_grad = xg_shift(s, x_grad, xg_reversed(direction), 0);
    return xg_reshape_like(s, x_grad, &input->tensor);
}

static void grad_rule(xg_scope *s, const xg_request *request)
{
    xg_value *x = xg_borrow(s, request->tensors[0]), *g = xg_borrow(s, request->tensors[1]);
    xg_store(s, gradient(s, x, g, request->attributes.axis, request->attributes.flags),
             request->tensors[2]);
}

const xg_operation xg_logcumsumexp_operation = {
    .signature = &xg_logcumsumexp_signature,
    .check = check,
    .fused = xg_launch_along,
    .rule = rule,
    .ordered = true,
};

const xg_operation xg_logcumsumexp_grad_operation = {
    .signature = &xg_logcumsumexp_grad_signature,
    .check = check,
    .fused = xg_launch_along,
    .rule = grad_rule,
    .ordered = true,
};

xg_status xg_logcumsumexp(xg_context *context, const xg_tensor *x, int axis, uint32_t flags,
                          const xg_tensor *out)
{
    return xg_dispatch(context, &(xg_request){&xg_logcumsumexp_operation, .tensors = {x, out},
                                              .attributes = {.axis = axis, .flags = flags}});
}

xg_status xg_logcumsumexp_grad(xg_context *context, const xg_tensor *x, const xg_tensor *out_grad, int axis,
                               uint32_t flags, const xg_tensor *x_grad)
{
    return xg_dispatch(context,
                       &(xg_request){&xg_logcumsumexp_grad_operation, .tensors = {x, out_grad, x_grad},
                                     .attributes = {.axis = axis, .flags = flags}});
}

static void derivative(xg_scope *s, const xg_node *node, xg_value *g)
{
    xg_value *x = node->saved[0];
    xg_request request = {&xg_logcumsumexp_grad_operation, .tensors = {&x->tensor, &g->tensor},
                          .attributes = node->attributes};
    xg_contribute(s, x,
                  s->recording ? gradient(s, x, g, request.attributes.axis, request.attributes.flags)
                               : xg_call_into_new(s, request, x));
}

xg_value *xg_tape_logcumsumexp(xg_tape *tape, xg_value *x, int axis, uint32_t flags)
{
    xg_scope *s = XG_STEP_BEGIN(tape, x);
    if (!s)
        return NULL;
    axis = xg_tape_axis(s, x, axis);
    xg_request request = {&xg_logcumsumexp_operation, .tensors = {&x->tensor},
                          .attributes = {.axis = axis, .flags = flags}};
    xg_node node = {derivative, .inputs = {x}, .saved = {x}, .attributes = {.axis = axis, .flags = flags}};
    return xg_step_end(tape, xg_record(s, xg_call_into_new(s, request, x), node));
}
