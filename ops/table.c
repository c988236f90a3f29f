#include "ops/table.h"

#include "runtime/core/error.h"
#include "runtime/tensor/view.h"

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
