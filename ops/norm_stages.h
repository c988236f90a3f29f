/* Runs p_norm over any set of axes with kernels that work along one. */
#ifndef XG_OPS_NORM_STAGES_H
#define XG_OPS_NORM_STAGES_H

#include "ops/along.h"

/* These index the operands of p_norm and its gradient. */
enum { XG_NORM_X, XG_NORM_OUT, XG_NORM_OUT_GRAD, XG_NORM_X_GRAD, XG_NORM_OPERANDS };

/* The norm of a whole is a norm of the norms of its parts, and this returns its order. Counts, for p = 0,
 * just add up. */
static inline double xg_order_of_parts(double p)
{
    return p == 0 ? 1 : p;
}

/* Returns whether the device has a kernel that gives the norms of `dtype` in its compute dtype. Without
 * one, axes that don't merge cost a copy. */
static inline bool xg_has_norm_stages(const xg_frame *frame, xg_dtype dtype)
{
    return (xg_is_narrow_float(dtype) ? xg_find_wide_kernel : xg_find_kernel)(frame->context->device,
                                                                              XG_OP_P_NORM, dtype);
}

/* Launches p_norm, or its gradient if there is an x_grad. x must have elements, and out and out_grad its
 * rank. `axes` must not be empty. It may have bits beyond that rank, if the rank is 0 or it has one within.
 */
void xg_launch_norm(xg_frame *frame, const xg_tensor *const operands[XG_NORM_OPERANDS], double p,
                    uint32_t axes);

#endif
