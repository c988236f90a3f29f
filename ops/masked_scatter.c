/* masked_scatter is the inverse of masked_select: it expands a source into the places of x where the mask
 * is true. Its gradient is masked_select's kernel followed by masked_fill's gradient. */
#include "ops/selection.h"

enum { X, MASK, SOURCE, OUT, COUNT };
static const xg_selection_roles ROLES = {
    .mask = MASK, .compressed = SOURCE, .expanded = OUT, .count = COUNT};

static xg_status check(xg_request *request, xg_error *error)
{
    xg_status status = xg_check_broadcast(request, X, OUT, error);
    if (status == XG_OK)
        status = xg_check_broadcast(request, MASK, OUT, error);
    return status == XG_OK ? xg_check_scalar(request, COUNT, error) : status;
}

static void fused(xg_frame *frame, xg_request *request)
{
    if (xg_selects_from_nothing(request, ROLES))
        xg_run_rule(frame, request);
    else
        xg_launch_expand(frame, request, ROLES);
}

static void rule(xg_scope *s, const xg_request *request)
{
    xg_value *expanded = xg_expand_selected(s, request, ROLES);
    xg_value *x = xg_borrow(s, request->tensors[X]), *mask = xg_borrow(s, request->tensors[MASK]);
    xg_store(s, xg_where(s, mask, expanded, x), request->tensors[OUT]);
}

const xg_operation xg_masked_scatter_operation = {
    .signature = &xg_masked_scatter_signature,
    .check = check,
    .fused = fused,
    .rule = rule,
    .explain = xg_explain_length,
};

xg_status xg_masked_scatter(xg_context *context, const xg_tensor *x, const xg_tensor *mask,
                            const xg_tensor *source, const xg_tensor *out, const xg_tensor *count)
{
    return xg_dispatch(
        context, &(xg_request){&xg_masked_scatter_operation, .tensors = {x, mask, source, out, count}});
}

enum { GRAD_MASK, OUT_GRAD, X_GRAD, SOURCE_GRAD };

static xg_status check_grad(xg_request *request, xg_error *error)
{
    xg_status status = xg_check_broadcast(request, GRAD_MASK, OUT_GRAD, error);
    if (status == XG_OK)
        status = xg_check_broadcast(request, X_GRAD, OUT_GRAD, error);
    return status == XG_OK ? xg_check_scalar(request, COUNT, error) : status;
}

/* Returns the part of the request that gives source_grad and count, in masked_select's order. It keeps its
 * own op, so that a wrong length is reported under that name. */
static xg_request source_part(const xg_request *request)
{
    const xg_tensor *const *t = request->tensors;
    return (xg_request){request->operation,
                        .tensors = {t[OUT_GRAD], t[GRAD_MASK], t[SOURCE_GRAD], t[COUNT]},
                        .dtype = request->dtype};
}

/* Returns the part of the request that gives x_grad. It must run last, since it may overwrite out_grad. */
static xg_request x_part(const xg_request *request)
{
    const xg_tensor *const *t = request->tensors;
    return (xg_request){&xg_masked_fill_grad_operation, .tensors = {t[GRAD_MASK], t[OUT_GRAD], t[X_GRAD]},
                        .dtype = request->dtype};
}

static bool needs_source_part(const xg_request *request)
{
    return request->tensors[SOURCE_GRAD] || request->tensors[COUNT];
}

static void fused_grad(xg_frame *frame, xg_request *request)
{
    xg_request source = source_part(request), x = x_part(request);
    if (xg_selects_from_nothing(&source, XG_COMPRESSING)) {
        xg_run_rule(frame, request);
        return;
    }
    if (needs_source_part(request))
        xg_launch_compress(frame, &source);
    if (xg_failed(frame) || !request->tensors[X_GRAD])
        return;
    request->tensors[SOURCE_GRAD] = request->tensors[COUNT] = NULL;
    x.operation->fused(frame, &x);
}

static void grad_rule(xg_scope *s, const xg_request *request)
{
    xg_request source = source_part(request), x = x_part(request);
    if (needs_source_part(request))
        xg_compress(s, &source);
    x.operation->rule(s, &x);
}

const xg_operation xg_masked_scatter_grad_operation = {
    .signature = &xg_masked_scatter_grad_signature,
    .check = check_grad,
    .fused = fused_grad,
    .rule = grad_rule,
    .explain = xg_explain_length,
};

xg_status xg_masked_scatter_grad(xg_context *context, const xg_tensor *mask, const xg_tensor *out_grad,
                                 const xg_tensor *x_grad, const xg_tensor *source_grad,
                                 const xg_tensor *count)
{
    return xg_dispatch(context, &(xg_request){&xg_masked_scatter_grad_operation,
                                              .tensors = {mask, out_grad, x_grad, source_grad, count}});
}

static void derivative(xg_scope *s, const xg_node *node, xg_value *g)
{
    xg_value *x = node->inputs[0], *source = node->inputs[1], *mask = node->saved[0];
    xg_value *x_grad = NULL, *source_grad = NULL;
    if (xg_wanted(x))
        x_grad = s->recording ? xg_replace(s, g, mask, 0) : xg_new_like(s, x);
    if (xg_wanted(source) && s->recording) {
        xg_value *indices = xg_selected_indices(s, mask, xg_shape_of(&g->tensor));
        source_grad =
            xg_reshape_like(s, xg_scatter(s, g, indices, xg_count(&source->tensor)), &source->tensor);
    } else if (xg_wanted(source)) {
        source_grad = xg_new_like(s, source);
    }
    if (!s->recording)
        xg_scope_call(s, (xg_request){&xg_masked_scatter_grad_operation,
                                      .tensors = {&mask->tensor, &g->tensor, xg_tensor_of(x_grad),
                                                  xg_tensor_of(source_grad)}});
    if (x_grad)
        xg_contribute(s, x, x_grad);
    if (source_grad)
        xg_contribute(s, source, source_grad);
}

xg_value *xg_tape_masked_scatter(xg_tape *tape, xg_value *x, xg_value *mask, xg_value *source)
{
    xg_scope *s = XG_STEP_BEGIN(tape, x, mask, source);
    if (!s)
        return NULL;
    xg_request request = {&xg_masked_scatter_operation,
                          .tensors = {&x->tensor, &mask->tensor, &source->tensor}};
    xg_shape shape = {0};
    s->frame->status = xg_common_shape(&request, X, MASK, &shape, xg_frame_error(s->frame));
    xg_value *out = xg_new(s, x->tensor.dtype, shape.rank, shape.extents);
    request.tensors[OUT] = &out->tensor;
    xg_scope_call(s, request);
    return xg_step_end(tape,
                       xg_record(s, out, (xg_node){derivative, .inputs = {x, source}, .saved = {mask}}));
}
