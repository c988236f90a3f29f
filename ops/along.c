#include "ops/along.h"

#include "runtime/dispatch/staging.h"
#include "runtime/tensor/view.h"

xg_status xg_resolve_axis(const xg_tensor *x, const char *name, int *axis, xg_error *error)
{
    if (x->rank == 0 && (*axis == 0 || *axis == -1))
        *axis = XG_ALL_AXES;
    return *axis == XG_ALL_AXES ? XG_OK : xg_check_axis(x, name, axis, error);
}

xg_shape xg_shape_without(const xg_tensor *x, uint32_t axes, bool keep)
{
    xg_shape shape = {0};
    for (int i = 0; i < x->rank; i++) {
        bool reduced = xg_has_axis(axes, i);
        if (keep || !reduced)
            shape.extents[shape.rank++] = reduced ? 1 : x->shape[i];
    }
    return shape;
}

xg_status xg_check_reduced(const xg_request *request, int index, uint32_t axes, xg_error *error)
{
    const xg_tensor *x = request->tensors[0], *view = request->tensors[index];
    xg_shape dropped = xg_shape_without(x, axes, false), kept = xg_shape_without(x, axes, true);
    if (view && !xg_has_shape(view, dropped.rank, dropped.extents) &&
        !xg_has_shape(view, kept.rank, kept.extents))
        return xg_fail(error, XG_ERROR_INVALID_ARGUMENT, "%s is %s, and must be %s or %s for x %s",
                       request->operation->signature->parameters[index].name, XG_SHAPE_TEXT(view),
                       xg_format_shape(dropped.rank, dropped.extents).text,
                       xg_format_shape(kept.rank, kept.extents).text, XG_SHAPE_TEXT(x));
    return XG_OK;
}

xg_tensor xg_with_kept_axes(const xg_tensor *view, const xg_tensor *x, int axis)
{
    xg_tensor kept = *view;
    xg_shape shape = xg_reduced_shape(x, axis, true);
    xg_restride(&kept, shape.rank, shape.extents);
    return kept;
}

xg_status xg_check_along(xg_request *request, xg_error *error)
{
    const xg_parameter *parameters = request->operation->signature->parameters;
    for (int i = 1; i < XG_MAX_OPERANDS && parameters[i].name; i++) {
        xg_status status = parameters[i].dtype == XG_BOOL ? xg_check_broadcast(request, i, 0, error)
                                                          : xg_check_same_shape(request, i, 0, error);
        if (status != XG_OK)
            return status;
    }
    return xg_resolve_axis(request->tensors[0], parameters[0].name, &request->attributes.axis, error);
}

/* Launches the kernel and returns true, unless XG_ALL_AXES spans axes that don't merge into one. */
static bool launch_if_one_axis(xg_frame *frame, const xg_request *request)
{
    const xg_operation *operation = request->operation;
    const xg_attributes *attributes = &request->attributes;
    const xg_tensor *x = request->tensors[0];
    bool all = attributes->axis == XG_ALL_AXES;
    xg_plan plan;
    xg_plan_start(&plan, frame, operation->signature->op, request->dtype, x->rank, x->shape);
    plan.wide = request->wide;
    plan.call.along = all ? UINT32_MAX : 1U << attributes->axis;
    plan.call.flags = attributes->flags;
    plan.call.p = attributes->p;
    plan.call.scale = attributes->scale;
    plan.call.diagonal = attributes->diagonal;
    plan.call.smoothing = attributes->smoothing;
    plan.call.ignore = attributes->ignore;
    for (int i = 0; i < XG_MAX_OPERANDS; i++)
        xg_plan_bind(&plan, i, request->tensors[i]);
    if (all && operation->ordered)
        xg_plan_simplify_in_order(&plan);
    else
        xg_plan_simplify(&plan, 0);
    if (all && plan.call.rank > 1)
        return false;
    if (operation->explain) {
        xg_tensor record = xg_arm_record(frame, operation);
        xg_plan_bind_flat(&plan, xg_operand_count(operation->signature), &record, 0);
    }
    xg_plan_launch(&plan);
    xg_collect_on_host(frame);
    return true;
}

/* Launches the kernel on row-major inputs, whose axes all merge, and a temporary in place of `output`. With
 * `widen`, those are in the compute dtype. */
static void launch_on_copies(xg_frame *frame, const xg_request *request, int output, bool widen)
{
    const xg_tensor *target = request->tensors[output];
    xg_shape whole = xg_shape_of(request->tensors[0]);
    xg_request copied = *request;
    if (widen) {
        copied.dtype = xg_dtypes[request->dtype].compute;
        copied.wide = false;
    }
    xg_scope s;
    xg_scope_begin(&s, frame);
    for (int i = 0; i < xg_first_output(request->operation->signature); i++) {
        if (!request->tensors[i])
            continue;
        xg_value *input = xg_borrow(&s, request->tensors[i]);
        if (input->tensor.dtype == XG_BOOL)
            input = xg_broadcast(&s, input, whole.rank, whole.extents);
        else if (widen && xg_is_narrow_float(input->tensor.dtype))
            input = xg_widen(&s, input);
        copied.tensors[i] = &xg_contiguous(&s, input)->tensor;
    }
    xg_value *result = xg_new(&s, widen ? copied.dtype : target->dtype, target->rank, target->shape);
    copied.tensors[output] = &result->tensor;
    if (!xg_failed(frame))
        launch_if_one_axis(frame, &copied);
    xg_store(&s, result, target);
    xg_scope_end(&s);
}

void xg_launch_along(xg_frame *frame, xg_request *request)
{
    int output = 31 - __builtin_clz(request->outputs);
    /* Only the host's kernels accumulate. A sum outside the kernel is taken in the compute dtype, so that
     * it is rounded only once. */
    bool adds = request->tensors[output]->flags & XG_TENSOR_ACCUMULATE;
    bool lacks_kernel = xg_lacks_wide_kernel(frame, request);
    if (lacks_kernel || (adds && !frame->context->device->host) || !launch_if_one_axis(frame, request))
        launch_on_copies(frame, request, output, adds || lacks_kernel);
}

xg_value *xg_slices(xg_scope *s, xg_value *x, int axis)
{
    x = xg_widen(s, x);
    return axis == XG_ALL_AXES ? xg_flatten(s, x) : x;
}

int xg_tape_axis(xg_scope *s, const xg_value *x, int axis)
{
    return xg_succeeds(s->frame, xg_resolve_axis(&x->tensor, "x", &axis, xg_frame_error(s->frame)))
               ? axis
               : XG_ALL_AXES;
}
