/* The planner turns views that broadcast to one shape into the short nest of loops that a kernel gets.
 *
 * An op starts a plan over a shape, binds its operands, marks the axes that it works along, simplifies
 * the plan, and launches it. */
#ifndef XG_RUNTIME_PLAN_H
#define XG_RUNTIME_PLAN_H

#include "runtime/dispatch/frame.h"

/* This tensor flag is private to the runtime. It marks one host element, which a kernel takes by value. */
#define XG_TENSOR_CONSTANT (UINT64_C(1) << 63)

/* A plan must not be copied, since its call points at its operands. */
typedef struct xg_plan {
    xg_call call;
    xg_operand operands[XG_MAX_OPERANDS];
    int operand_count; /* those that are initialised, present or not */
    bool wide;         /* The call needs a kernel that takes float32 beside its dtype. */
    xg_frame *frame;
} xg_plan;

/* Starts a plan with four absent operands, which is what nearly all calls need. */
void xg_plan_start(xg_plan *plan, xg_frame *frame, xg_op op, xg_dtype dtype, int rank,
                   const int64_t *shape);

/* Binds an operand that the loops don't index, with `stride` between its elements. Call this after
 * simplifying. A NULL view leaves the operand absent. */
static inline void xg_plan_bind_flat(xg_plan *plan, int index, const xg_tensor *view, int64_t stride)
{
    if (!view)
        return;
    while (plan->operand_count <= index)
        plan->operands[plan->operand_count++] = (xg_operand){0};
    xg_operand *operand = &plan->operands[index];
    operand->data = view->data;
    operand->offset = view->offset;
    operand->dtype = view->dtype;
    operand->width = (uint16_t)xg_dtypes[view->dtype].width;
    if (view->flags)
        operand->flags = view->flags & XG_TENSOR_CONSTANT ? XG_OPERAND_CONSTANT : XG_OPERAND_ACCUMULATE;
    operand->strides[0] = stride;
}

/* Binds an operand that broadcasts to the plan's shape. A NULL view leaves it absent. */
static inline void xg_plan_bind(xg_plan *plan, int index, const xg_tensor *view)
{
    xg_plan_bind_flat(plan, index, view, 0);
    if (!view)
        return;
    int64_t *strides = plan->operands[index].strides + (plan->call.rank - view->rank);
    for (int axis = 0; axis < view->rank; axis++)
        if (view->shape[axis] != 1)
            strides[axis] = view->strides[axis];
}

/* Marks the axes along which `output` broadcasts as those that the op works along. */
static inline void xg_plan_sum_into(xg_plan *plan, const xg_tensor *output)
{
    for (int axis = 0; axis < plan->call.rank; axis++)
        if (xg_aligned_extent(output, plan->call.rank, axis) != plan->call.extents[axis])
            plan->call.along |= 1U << axis;
}

/* Both drop axes of extent 1 and merge neighbouring axes. The first also sorts the axes by the strides
 * of operand `leading`, and where those don't decide, by the other operands'. */
void xg_plan_simplify(xg_plan *plan, int leading);
void xg_plan_simplify_in_order(xg_plan *plan);

/* Runs the device's kernel, unless the nest is empty. A kernel that declines fails the frame with
 * XG_DECLINED. */
void xg_plan_launch(xg_plan *plan);

/* Writes the trace's line for a primitive that a tape has launched. */
void xg_trace_primitive(const xg_frame *frame, const xg_call *call);

/* Requires a primitive, of which copy is one. */
const char *xg_primitive_name(xg_op op);

#endif
