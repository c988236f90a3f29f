/* Declares each listed op's xg_operation, which its file in ops/ must define, and the checks that ops
 * share. */
#ifndef XG_OPS_TABLE_H
#define XG_OPS_TABLE_H

#include "runtime/dispatch/dispatch.h"
#include "runtime/tensor/view.h"

#define XG_OP(NUMBER, name, ...) extern const xg_operation xg_##name##_operation;
#include "include/internal/op_list.h"

/* Checks that operand `index` of the request, if it is present, broadcasts to operand `target`. */
static inline xg_status xg_check_broadcast(const xg_request *request, int index, int target,
                                           xg_error *error)
{
    const xg_tensor *view = request->tensors[index], *whole = request->tensors[target];
    if (!view || xg_broadcasts_to(view, whole->rank, whole->shape))
        return XG_OK;
    const xg_parameter *parameters = request->operation->signature->parameters;
    return xg_explain_broadcast(view, parameters[index].name, whole, parameters[target].name, error);
}

/* Checks that operand `index` of the request, if it is present, has the shape of operand `model`. */
xg_status xg_check_same_shape(const xg_request *request, int index, int model, xg_error *error);

/* Checks that operand `index` of the request, if it is present, has rank 0. */
xg_status xg_check_scalar(const xg_request *request, int index, xg_error *error);

/* Returns the positive `number`, or the nearest normal number of the type that `dtype` is computed in if it
 * lies outside their range. */
double xg_clamp_to_normal(double number, xg_dtype dtype);

/* Finds the shape that operands `first` to `last` broadcast to, skipping absent ones. */
xg_status xg_common_shape(const xg_request *request, int first, int last, xg_shape *shape, xg_error *error);

#endif
