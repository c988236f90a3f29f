/* What the ops that work along one axis share. Their first operand has the whole shape; their last is the
 * one output. */
#ifndef XG_OPS_ALONG_H
#define XG_OPS_ALONG_H

#include "ops/table.h"
#include "runtime/autodiff/tape.h"

/* Checks an axis, and turns it into an index or, also for rank 0, XG_ALL_AXES. */
xg_status xg_resolve_axis(const xg_tensor *x, const char *name, int *axis, xg_error *error);

/* The shape of x without the axes that a resolved axis stands for, or with them as 1. */
xg_shape xg_reduced_shape(const xg_tensor *x, int axis, bool keep);

/* The checks for an op whose operands all have one shape. */
xg_status xg_check_along(xg_request *request, xg_error *error);

/* Runs the fused kernel. An operand of a reduced shape must have its axes kept. */
void xg_launch_along(xg_frame *frame, xg_request *request);

/* For rules: x in its compute dtype, and flattened for XG_ALL_AXES, so that the op works along
 * xg_line_axis. */
xg_value *xg_lines(xg_scope *s, xg_value *x, int axis);

static inline int xg_line_axis(int axis)
{
    return axis == XG_ALL_AXES ? 0 : axis;
}

/* The same for an operand of a request. */
static inline xg_value *xg_operand_lines(xg_scope *s, const xg_request *request, int index)
{
    return xg_lines(s, xg_borrow(s, request->tensors[index]), request->axis);
}

/* Gives lines back the output's shape, and stores them. */
static inline void xg_store_lines(xg_scope *s, xg_value *lines, const xg_tensor *output)
{
    xg_store(s, xg_reshape_like(s, lines, output), output);
}

/* For tapes: resolves an axis, or fails the scope. */
int xg_tape_axis(xg_scope *s, const xg_value *x, int axis);

#endif
