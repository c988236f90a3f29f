/* masked_fill is out = mask ? value : x. */
#include "ops/table.h"
#include "runtime/autodiff/tape.h"
#include "runtime/dispatch/staging.h"

enum { X, MASK, VALUE, OUT };

static xg_status check(xg_request *request, xg_error *error)
{
    const xg_tensor *out = request->tensors[OUT];
    xg_shape shape;
    xg_status status = xg_common_shape(request, X, VALUE, &shape, error);
    if (status == XG_OK && !xg_has_shape(out, shape.rank, shape.extents))
        return xg_fail(error, XG_ERROR_INVALID_ARGUMENT, "out is %s, but x, mask and value broadcast to %s",
                       XG_SHAPE_TEXT(out), xg_format_shape(shape.rank, shape.extents).text);
    return status;
}

static void fused(xg_frame *frame, xg_request *request)
{
    const xg_tensor *out = request->tensors[OUT];
    xg_plan plan;
    xg_plan_start(&plan, frame, XG_OP_MASKED_FILL, request->dtype, out->rank, out->shape);
    for (int i = X; i <= OUT; i++)
        xg_plan_bind(&plan, i, request->tensors[i]);
    xg_plan_simplify(&plan, OUT);
    xg_plan_launch(&plan);
}

static void rule(xg_scope *s, const xg_request *request)
{
    xg_value *x = xg_borrow(s, request->tensors[X]), *mask = xg_borrow(s, request->tensors[MASK]);
    xg_store(s, xg_where(s, mask, xg_borrow(s, request->tensors[VALUE]), x), request->tensors[OUT]);
}

const xg_operation xg_masked_fill_operation = {
    .signature = &xg_masked_fill_signature,
    .check = check,
    .fused = fused,
    .rule = rule,
};

xg_status xg_masked_fill(xg_context *context, const xg_tensor *x, const xg_tensor *mask,
                         const xg_tensor *value, const xg_tensor *out)
{
    return xg_dispatch(context, &(xg_request){&xg_masked_fill_operation, .tensors = {x, mask, value, out}});
}

enum { GRAD_MASK, OUT_GRAD, X_GRAD, VALUE_GRAD };

static xg_status check_grad(xg_request *request, xg_error *error)
{
    xg_status status = xg_check_broadcast(request, GRAD_MASK, OUT_GRAD, error);
    if (status == XG_OK)
        status = xg_check_broadcast(request, X_GRAD, OUT_GRAD, error);
    return status == XG_OK ? xg_check_broadcast(request, VALUE_GRAD, OUT_GRAD, error) : status;
}

static xg_value *x_gradient(xg_scope *s, xg_value *mask, xg_value *g)
{
    return xg_where(s, mask, xg_like(s, g, 0), g);
}

static xg_value *value_gradient(xg_scope *s, xg_value *mask, xg_value *g)
{
    return xg_where(s, mask, g, xg_like(s, g, 0));
}

static void grad_rule(xg_scope *s, const xg_request *request)
{
    xg_value *mask = xg_borrow(s, request->tensors[GRAD_MASK]),
             *g = xg_borrow(s, request->tensors[OUT_GRAD]);
    if (request->tensors[VALUE_GRAD])
        xg_store(s, value_gradient(s, mask, g), request->tensors[VALUE_GRAD]);
    if (request->tensors[X_GRAD])
        xg_store(s, x_gradient(s, mask, g), request->tensors[X_GRAD]);
}

/* Launches one pass, in which `moved` gets out_grad where the mask is false, and `summed` its sums where
 * the mask is true. Either may be NULL. `invert` negates the mask. */
static void launch_grad(xg_frame *frame, const xg_request *request, const xg_tensor *moved,
                        const xg_tensor *summed, bool invert)
{
    const xg_tensor *g = request->tensors[OUT_GRAD];
    xg_plan plan;
    xg_plan_start(&plan, frame, XG_OP_MASKED_FILL_GRAD, request->dtype, g->rank, g->shape);
    plan.wide = summed && summed->dtype != request->dtype;
    plan.call.flags = invert ? XG_CALL_INVERT_MASK : 0;
    xg_plan_bind(&plan, GRAD_MASK, request->tensors[GRAD_MASK]);
    xg_plan_bind(&plan, OUT_GRAD, g);
    xg_plan_bind(&plan, X_GRAD, moved);
    xg_plan_bind(&plan, VALUE_GRAD, summed);
    if (summed)
        xg_plan_sum_into(&plan, summed);
    xg_plan_simplify(&plan, OUT_GRAD);
    xg_plan_launch(&plan);
}

/* Launches a pass for value_grad alone. With `widen`, it runs on a float32 copy of out_grad. */
static void launch_value_grad(xg_frame *frame, xg_request request, bool summed, bool widen)
{
    const xg_tensor *value_grad = request.tensors[VALUE_GRAD];
    xg_tensor widened;
    if (widen) {
        const xg_tensor *g = request.tensors[OUT_GRAD];
        widened = xg_frame_temporary(frame, XG_FLOAT32, g->rank, g->shape);
        xg_frame_copy(frame, g, &widened);
        request.tensors[OUT_GRAD] = &widened;
        request.dtype = XG_FLOAT32;
    }
    if (!xg_failed(frame))
        launch_grad(frame, &request, summed ? NULL : value_grad, summed ? value_grad : NULL, !summed);
}

static void fused_grad(xg_frame *frame, xg_request *request)
{
    const xg_tensor *x_grad = request->tensors[X_GRAD], *value_grad = request->tensors[VALUE_GRAD];
    int64_t count = xg_count(request->tensors[OUT_GRAD]);
    if (count == 0) {
        xg_run_rule(frame, request);
        return;
    }
    bool sum_x = x_grad && xg_count(x_grad) != count,
         sum_value = value_grad && xg_count(value_grad) != count;
    /* A wide kernel sums into float32, but moves elements only within one dtype. */
    bool widen = (request->wide && !sum_value) || xg_lacks_wide_kernel(frame, request);
    if (x_grad && value_grad && sum_x != sum_value && !widen) {
        launch_grad(frame, request, sum_x ? value_grad : x_grad, sum_x ? x_grad : value_grad, sum_x);
        return;
    }
    /* Here each output needs its own pass. x_grad comes last, because it may overwrite out_grad. */
    if (value_grad)
        launch_value_grad(frame, *request, sum_value, widen);
    if (xg_failed(frame))
        return;
    request->tensors[VALUE_GRAD] = NULL;
    if (x_grad)
        launch_grad(frame, request, sum_x ? NULL : x_grad, sum_x ? x_grad : NULL, sum_x);
}

const xg_operation xg_masked_fill_grad_operation = {
    .signature = &xg_masked_fill_grad_signature,
    .check = check_grad,
    .fused = fused_grad,
    .rule = grad_rule,
};

xg_status xg_masked_fill_grad(xg_context *context, const xg_tensor *mask, const xg_tensor *out_grad,
                              const xg_tensor *x_grad, const xg_tensor *value_grad)
{
    return xg_dispatch(context, &(xg_request){&xg_masked_fill_grad_operation,
                                              .tensors = {mask, out_grad, x_grad, value_grad}});
}

static void derivative(xg_scope *s, const xg_node *node, xg_value *g)
{
    xg_value *mask = node->saved[0], *gradients[2] = {NULL};
    xg_request request = {&xg_masked_fill_grad_operation, .tensors = {&mask->tensor, &g->tensor}};
    for (int i = 0; i < 2; i++) {
        if (!xg_wanted(node->inputs[i]))
            continue;
        gradients[i] = s->recording ? (i == 0 ? x_gradient : value_gradient)(s, mask, g)
                                    : xg_new_like(s, node->inputs[i]);
        request.tensors[X_GRAD + i] = &gradients[i]->tensor;
    }
    if (!s->recording)
        xg_scope_call(s, request);
    for (int i = 0; i < 2; i++)
        if (gradients[i])
            xg_contribute(s, node->inputs[i], gradients[i]);
}

xg_value *xg_tape_masked_fill(xg_tape *tape, xg_value *x, xg_value *mask, xg_value *value)
{
    xg_scope *s = XG_STEP_BEGIN(tape, x, mask, value);
    if (!s)
        return NULL;
    if (value->tensor.rank == 0 && !xg_is_complex(value->tensor.dtype))
        value = xg_cast(s, value, x->tensor.dtype);
    xg_request request = {&xg_masked_fill_operation,
                          .tensors = {&x->tensor, &mask->tensor, &value->tensor}};
    xg_shape shape = {0};
    if (!xg_scope_failed(s))
        s->frame->status = xg_common_shape(&request, X, VALUE, &shape, xg_frame_error(s->frame));
    xg_value *out = xg_new(s, x->tensor.dtype, shape.rank, shape.extents);
    request.tensors[OUT] = &out->tensor;
    xg_scope_call(s, request);
    return xg_step_end(tape,
                       xg_record(s, out, (xg_node){derivative, .inputs = {x, value}, .saved = {mask}}));
}
