#include "ops/along.h"

#include "runtime/dispatch/staging.h"
#include "runtime/tensor/view.h"

xg_status xg_resolve_axis(const xg_tensor *x, const char *name, int *axis, xg_error *error)
{
    if (x->rank == 0 && (*axis == 0 || *axis == -1))
        *axis = XG_ALL_AXES;
    return *axis == XG_ALL_AXES ? XG_OK : xg_check_axis(x, name, axis, error);
}

xg_shape xg_reduced_shape(const xg_tensor *x, int axis, bool keep)
{
    xg_shape shape = {0};
    for (int i = 0; i < x->rank; i++) {
        bool reduced = axis == XG_ALL_AXES || axis == i;
        if (keep || !reduced)
            shape.extents[shape.rank++] = reduced ? 1 : x->shape[i];
    }
    return shape;
}

xg_status xg_check_along(xg_request *request, xg_error *error)
{
    const xg_parameter *parameters = request->operation->signature->parameters;
    const xg_tensor *first = request->tensors[0];
    for (int i = 1; i < XG_MAX_OPERANDS && request->tensors[i]; i++)
        if (!xg_has_shape(request->tensors[i], first->rank, first->shape))
            return xg_fail(error, XG_ERROR_INVALID_ARGUMENT, "%s is %s, and must have the shape of %s, %s",
                           parameters[i].name, XG_SHAPE_TEXT(request->tensors[i]), parameters[0].name,
                           XG_SHAPE_TEXT(first));
    return xg_resolve_axis(first, parameters[0].name, &request->axis, error);
}

/* Launches the kernel and returns true, unless XG_ALL_AXES spans axes that don't merge into one. */
static bool launch_if_one_axis(xg_frame *frame, const xg_request *request)
{
    const xg_tensor *x = request->tensors[0];
    xg_op op = request->operation->signature->op;
    bool all = request->axis == XG_ALL_AXES;
    xg_plan plan;
    xg_plan_start(&plan, frame, op, request->dtype, x->rank, x->shape);
    plan.call.along = all ? UINT32_MAX : 1U << request->axis;
    plan.call.flags = request->flags;
    plan.call.p = request->p;
    for (int i = 0; i < XG_MAX_OPERANDS; i++)
        xg_plan_bind(&plan, i, request->tensors[i]);
    if (all && request->operation->ordered)
        xg_plan_simplify_in_order(&plan);
    else
        xg_plan_simplify(&plan, 0);
    if (all && plan.call.rank > 1)
        return false;
    xg_plan_launch(&plan);
    return true;
}

/* Kernels take one axis and never accumulate, so here they get row-major inputs and a temporary output.
 * To accumulate with a single rounding, those are in the compute dtype. */
static void launch_on_copies(xg_frame *frame, const xg_request *request)
{
    int output = xg_first_output(request->operation->signature);
    const xg_tensor *target = request->tensors[output];
    xg_request copied = *request;
    if (target->flags & XG_TENSOR_ACCUMULATE)
        copied.dtype = xg_dtypes[request->dtype].compute;
    xg_scope s;
    xg_scope_begin(&s, frame);
    for (int i = 0; i < output; i++)
        if (request->tensors[i])
            copied.tensors[i] =
                &xg_contiguous(&s, xg_cast(&s, xg_borrow(&s, request->tensors[i]), copied.dtype))->tensor;
    xg_value *result = xg_new(&s, copied.dtype, target->rank, target->shape);
    copied.tensors[output] = &result->tensor;
    if (!xg_failed(frame))
        launch_if_one_axis(frame, &copied);
    xg_store(&s, result, target);
    xg_scope_end(&s);
}

void xg_launch_along(xg_frame *frame, xg_request *request)
{
    if (request->tensors[xg_first_output(request->operation->signature)]->flags & XG_TENSOR_ACCUMULATE ||
        !launch_if_one_axis(frame, request))
        launch_on_copies(frame, request);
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
