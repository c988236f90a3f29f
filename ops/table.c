#include "ops/table.h"

#include "runtime/core/error.h"
#include "runtime/tensor/view.h"

#include <float.h>
#include <math.h>

static const xg_operation *const operations[XG_OP_END] = {
#define XG_OP(NUMBER, name, ...) [XG_OP_##NUMBER] = &xg_##name##_operation,
#include "include/internal/op_list.h"
};

const char *xg_op_name(xg_op op)
{
    return xg_is_op(op) ? xg_signature_name(operations[op]->signature) : NULL;
}

bool xg_supports(const xg_context *context, xg_op op, xg_dtype dtype)
{
    return context && xg_is_op(op) && xg_is_dtype(dtype) && xg_can_run(context, operations[op], dtype);
}

xg_status xg_check_same_shape(const xg_request *request, int index, int model, xg_error *error)
{
    const xg_tensor *view = request->tensors[index], *wanted = request->tensors[model];
    if (!view || xg_has_shape(view, wanted->rank, wanted->shape))
        return XG_OK;
    const xg_parameter *parameters = request->operation->signature->parameters;
    return xg_fail(error, XG_ERROR_INVALID_ARGUMENT, "%s is %s, and must have the shape of %s, %s",
                   parameters[index].name, XG_SHAPE_TEXT(view), parameters[model].name,
                   XG_SHAPE_TEXT(wanted));
}

xg_status xg_check_scalar(const xg_request *request, int index, xg_error *error)
{
    const xg_tensor *view = request->tensors[index];
    if (!view || view->rank == 0)
        return XG_OK;
    return xg_fail(error, XG_ERROR_INVALID_ARGUMENT, "%s is %s, and must have rank 0",
                   request->operation->signature->parameters[index].name, XG_SHAPE_TEXT(view));
}

double xg_clamp_to_normal(double number, xg_dtype dtype)
{
    return xg_dtypes[dtype].compute == XG_FLOAT32 ? fmin(fmax(number, FLT_MIN), FLT_MAX)
                                                  : fmax(number, DBL_MIN);
}

xg_status xg_common_shape(const xg_request *request, int first, int last, xg_shape *shape, xg_error *error)
{
    *shape = (xg_shape){0};
    bool fits = true;
    for (int i = first; i <= last; i++)
        fits = fits && (!request->tensors[i] || xg_broadcast_with(shape, request->tensors[i]));
    if (fits)
        return xg_check_shape(shape->rank, shape->extents, "the broadcast shape", error);
    *error->message = '\0';
    for (int i = first; i <= last; i++)
        if (request->tensors[i])
            xg_append(error, "%s%s %s", i == first ? "" : " and ",
                      request->operation->signature->parameters[i].name,
                      XG_SHAPE_TEXT(request->tensors[i]));
    xg_append(error, " do not broadcast together");
    return XG_ERROR_INVALID_ARGUMENT;
}
