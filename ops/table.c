#include "ops/table.h"

#include "runtime/core/error.h"
#include "runtime/tensor/view.h"

#include <string.h>

static const xg_operation *const operations[XG_OP_END] = {
    [XG_OP_COPY] = &xg_copy_operation,
    [XG_OP_MASKED_FILL] = &xg_masked_fill_operation,
    [XG_OP_MASKED_FILL_GRAD] = &xg_masked_fill_grad_operation,
    [XG_OP_MASKED_SELECT] = &xg_masked_select_operation,
    [XG_OP_MASKED_SELECT_GRAD] = &xg_masked_select_grad_operation,
    [XG_OP_SOFTMAX] = &xg_softmax_operation,
    [XG_OP_SOFTMAX_GRAD] = &xg_softmax_grad_operation,
    [XG_OP_LOGCUMSUMEXP] = &xg_logcumsumexp_operation,
    [XG_OP_LOGCUMSUMEXP_GRAD] = &xg_logcumsumexp_grad_operation,
    [XG_OP_P_NORM] = &xg_p_norm_operation,
    [XG_OP_P_NORM_GRAD] = &xg_p_norm_grad_operation,
};

static bool is_op(xg_op op)
{
    return op > 0 && op < XG_OP_END;
}

const char *xg_op_name(xg_op op)
{
    return is_op(op) ? operations[op]->function + strlen("xg_") : NULL;
}

bool xg_supports(const xg_context *context, xg_op op, xg_dtype dtype)
{
    return context && is_op(op) && xg_is_dtype(dtype) && xg_can_run(context, operations[op], dtype);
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
            xg_append(error, "%s%s %s", i == first ? "" : " and ", request->operation->parameters[i].name,
                      XG_SHAPE_TEXT(request->tensors[i]));
    xg_append(error, " do not broadcast together");
    return XG_ERROR_INVALID_ARGUMENT;
}
