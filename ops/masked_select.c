/* masked_select compresses the elements under a mask, in row-major order. Its gradient expands them
 * again. */
#include "ops/selection.h"

static xg_status check_roles(const xg_request *request, xg_selection_roles role, xg_error *error)
{
    xg_request uncompressed = *request;
    uncompressed.tensors[role.compressed] = NULL;
    xg_shape shape;
    xg_status status = xg_check_scalar(request, role.count, error);
    return status == XG_OK ? xg_common_shape(&uncompressed, 0, role.count - 1, &shape, error) : status;
}

static xg_status check(xg_request *request, xg_error *error)
{
    return check_roles(request, XG_COMPRESSING, error);
}

static xg_status check_grad(xg_request *request, xg_error *error)
{
    return check_roles(request, XG_EXPANDING, error);
}

static void fused(xg_frame *frame, xg_request *request)
{
    if (xg_selects_from_nothing(request, XG_COMPRESSING))
        xg_run_rule(frame, request);
    else
        xg_launch_compress(frame, request);
}

static void fused_grad(xg_frame *frame, xg_request *request)
{
    if (xg_selects_from_nothing(request, XG_EXPANDING)) {
        xg_run_rule(frame, request);
        return;
    }
    const xg_tensor *x_grad = request->tensors[XG_EXPANDING.expanded];
    xg_shape shape = xg_selection_domain(request, XG_EXPANDING);
    if (xg_count(x_grad) == xg_product(shape.rank, shape.extents))
        xg_launch_expand(frame, request, XG_EXPANDING);
    else
        xg_launch_summed_expand(frame, request);
}

static void grad_rule(xg_scope *s, const xg_request *request)
{
    xg_store(s, xg_expand_selected(s, request, XG_EXPANDING), request->tensors[XG_EXPANDING.expanded]);
}

const xg_operation xg_masked_select_operation = {
    .signature = &xg_masked_select_signature,
    .check = check,
    .fused = fused,
    .rule = xg_compress,
    .explain = xg_explain_length,
};

const xg_operation xg_masked_select_grad_operation = {
    .signature = &xg_masked_select_grad_signature,
    .check = check_grad,
    .fused = fused_grad,
    .rule = grad_rule,
    .explain = xg_explain_length,
};

xg_status xg_masked_select(xg_context *context, const xg_tensor *x, const xg_tensor *mask,
                           const xg_tensor *out, const xg_tensor *count)
{
    return xg_dispatch(context,
                       &(xg_request){&xg_masked_select_operation, .tensors = {x, mask, out, count}});
}

xg_status xg_masked_select_grad(xg_context *context, const xg_tensor *mask, const xg_tensor *out_grad,
                                const xg_tensor *x_grad, const xg_tensor *count)
{
    /* Without x_grad there is no shape to count over. */
    return xg_dispatch(context, &(xg_request){&xg_masked_select_grad_operation,
                                              .tensors = {mask, out_grad, x_grad, x_grad ? count : NULL}});
}

static void derivative(xg_scope *s, const xg_node *node, xg_value *g)
{
    xg_value *x = node->inputs[0], *mask = node->saved[0];
    if (s->recording) {
        xg_shape shape = xg_shape_of(&x->tensor);
        xg_broadcast_with(&shape, &mask->tensor);
        xg_contribute(s, x, xg_gather(s, g, xg_selected_indices(s, mask, shape)));
        return;
    }
    xg_request request = {&xg_masked_select_grad_operation, .tensors = {&mask->tensor, &g->tensor}};
    xg_contribute(s, x, xg_call_into_new(s, request, x));
}

xg_value *xg_tape_masked_select(xg_tape *tape, xg_value *x, xg_value *mask)
{
    xg_scope *s = XG_STEP_BEGIN(tape, x, mask);
    if (!s)
        return NULL;
    int64_t length = 0;
    xg_tensor count = {.data = &length, .dtype = XG_INT64};
    xg_scope_call(
        s, (xg_request){&xg_masked_select_operation, .tensors = {&x->tensor, &mask->tensor, NULL, &count}});
    xg_value *out = xg_new(s, x->tensor.dtype, 1, &length);
    xg_scope_call(
        s, (xg_request){&xg_masked_select_operation, .tensors = {&x->tensor, &mask->tensor, &out->tensor}});
    return xg_step_end(tape, xg_record(s, out, (xg_node){derivative, .inputs = {x}, .saved = {mask}}));
}
