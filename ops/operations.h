/* Every op's description for the dispatcher. */
#ifndef XG_OPS_OPERATIONS_H
#define XG_OPS_OPERATIONS_H

#include "runtime/dispatch.h"

extern const xg_operation xg_copy_operation;
extern const xg_operation xg_masked_fill_operation, xg_masked_fill_grad_operation;
extern const xg_operation xg_masked_select_operation, xg_masked_select_grad_operation;
extern const xg_operation xg_softmax_operation, xg_softmax_grad_operation;
extern const xg_operation xg_logcumsumexp_operation, xg_logcumsumexp_grad_operation;
extern const xg_operation xg_p_norm_operation, xg_p_norm_grad_operation;

/* The shape that some operands of a request, from first to last, broadcast to. Absent ones are skipped. */
xg_status xg_common_shape(const xg_request *request, int first, int last, xg_shape *shape, xg_error *error);

#endif
