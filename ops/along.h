/* What the ops that work along one axis share. Their first operand has the whole shape, and their last
 * is an output. A slice is the elements that differ only in their index along the axis. */
#ifndef XG_OPS_ALONG_H
#define XG_OPS_ALONG_H

#include "ops/table.h"
#include "runtime/autodiff/tape.h"

/* Checks an axis of x, which `name` stands for in the message. A negative axis becomes its index, and
 * any axis of rank 0 becomes XG_ALL_AXES. */
xg_status xg_resolve_axis(const xg_tensor *x, const char *name, int *axis, xg_error *error);

/* In a set of axes, bit i stands for axis i. */
static inline bool xg_has_axis(uint32_t axes, int axis)
{
    return axes >> axis & 1;
}

/* Returns the set that a valid `axis` of x stands for. */
static inline uint32_t xg_axis_set(const xg_tensor *x, int axis)
{
    return axis == XG_ALL_AXES || x->rank == 0 ? UINT32_MAX : 1U << (axis < 0 ? axis + x->rank : axis);
}

/* Returns the shape of x without the set `axes` or, with `keep`, with them as 1. */
xg_shape xg_shape_without(const xg_tensor *x, uint32_t axes, bool keep);

static inline xg_shape xg_reduced_shape(const xg_tensor *x, int axis, bool keep)
{
    return xg_shape_without(x, xg_axis_set(x, axis), keep);
}

/* Checks that operand `index`, if it is present, has the shape of the first operand with the set `axes`
 * dropped or kept as 1. */
xg_status xg_check_reduced(const xg_request *request, int index, uint32_t axes, xg_error *error);

/* Returns `view`, which has one element for each slice of x, with the reduced axes kept as 1. */
xg_tensor xg_with_kept_axes(const xg_tensor *view, const xg_tensor *x, int axis);

/* Returns element `index` of a vector, as a view of rank 0. */
static inline xg_tensor xg_element_of(const xg_tensor *vector, int64_t index)
{
    xg_tensor element = *vector;
    element.rank = 0;
    element.offset += (uint64_t)(index * xg_dtypes[vector->dtype].width);
    return element;
}

/* Checks the axis, and that the operands all have one shape, or broadcast to it if they are masks. */
xg_status xg_check_along(xg_request *request, xg_error *error);

/* Launches the fused kernel. An operand with one element for each slice must have the reduced axes kept
 * as 1. An op that can record an error gets the deferred record as one more operand. */
void xg_launch_along(xg_frame *frame, xg_request *request);

/* Prepares x for a rule: casts it to its compute dtype, and flattens it for XG_ALL_AXES. Its slices then
 * run along xg_slice_axis(axis). */
xg_value *xg_slices(xg_scope *s, xg_value *x, int axis);

static inline int xg_slice_axis(int axis)
{
    return axis == XG_ALL_AXES ? 0 : axis;
}

/* Acts as xg_slices on operand `index` of the request. */
static inline xg_value *xg_operand_slices(xg_scope *s, const xg_request *request, int index)
{
    return xg_slices(s, xg_borrow(s, request->tensors[index]), request->attributes.axis);
}

/* Undoes xg_slices, and stores the result in `output`. */
static inline void xg_store_slices(xg_scope *s, xg_value *slices, const xg_tensor *output)
{
    xg_store(s, xg_reshape_like(s, slices, output), output);
}

/* Returns the resolved axis for a step of a tape, or fails the scope. */
int xg_tape_axis(xg_scope *s, const xg_value *x, int axis);

#endif
