/* scale_add is out = a * x + b * y, which is an optimizer's update or a running average. */
#include "ops/table.h"
#include "runtime/autodiff/primitives.h"
#include "runtime/dispatch/staging.h"

enum { X, Y, OUT };

static xg_status check(xg_request *request, xg_error *error)
{
    xg_status status = xg_check_broadcast(request, X, OUT, error);
    return status == XG_OK ? xg_check_broadcast(request, Y, OUT, error) : status;
}

static void fused(xg_frame *frame, xg_request *request)
{
    const xg_tensor *out = request->tensors[OUT];
    xg_plan plan;
    xg_plan_start(&plan, frame, XG_OP_SCALE_ADD, request->dtype, out->rank, out->shape);
    plan.wide = request->wide;
    plan.call.a = request->attributes.a;
    plan.call.b = request->attributes.b;
    for (int i = X; i <= OUT; i++)
        xg_plan_bind(&plan, i, request->tensors[i]);
    xg_plan_simplify(&plan, OUT);
    xg_plan_launch(&plan);
}

static xg_value *scaled(xg_scope *s, const xg_tensor *tensor, double factor)
{
    xg_value *value = xg_widen(s, xg_borrow(s, tensor));
    return xg_multiply(s, xg_like(s, value, factor), value);
}

static void rule(xg_scope *s, const xg_request *request)
{
    xg_value *first = scaled(s, request->tensors[X], request->attributes.a),
             *second = scaled(s, request->tensors[Y], request->attributes.b);
    xg_frame_copy(s->frame, &xg_add(s, first, second)->tensor, request->tensors[OUT]);
}

const xg_operation xg_scale_add_operation = {
    .signature = &xg_scale_add_signature,
    .check = check,
    .fused = fused,
    .rule = rule,
};

xg_status xg_scale_add(xg_context *context, double a, const xg_tensor *x, double b, const xg_tensor *y,
                       const xg_tensor *out)
{
    return xg_dispatch(context, &(xg_request){&xg_scale_add_operation, .tensors = {x, y, out},
                                              .attributes = {.a = a, .b = b}});
}
