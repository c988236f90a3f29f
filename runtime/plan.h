/* The planner: from views that broadcast to one shape, to the short loop nest that a kernel gets.
 *
 * Start a plan over a shape, bind its operands, say which axes the op works along, simplify, launch.
 */
#ifndef XG_RUNTIME_PLAN_H
#define XG_RUNTIME_PLAN_H

#include "runtime/frame.h"

enum { XG_MOST_OPERANDS = 4 };

/* A tensor flag of the runtime's own: one host element, which a kernel takes by value. */
#define XG_TENSOR_CONSTANT (UINT64_C(1) << 63)

/* Not to be copied: the call points at the operands. */
typedef struct xg_plan {
    xg_call call;
    xg_operand operands[XG_MOST_OPERANDS];
    xg_frame *frame;
} xg_plan;

void xg_plan_start(xg_plan *plan, xg_frame *frame, xg_op op, xg_dtype dtype, int rank,
                   const int64_t *shape);

/* Broadcasts a view to the plan's shape. NULL leaves the operand absent. */
void xg_plan_bind(xg_plan *plan, int index, const xg_tensor *view);

/* Makes the op work along the axes over which this output broadcasts. */
void xg_plan_sum_into(xg_plan *plan, const xg_tensor *output);

/* Both drop axes of extent 1 and merge neighbours. The first also sorts the axes by the strides of the
 * leading operand, and where those say nothing, by the others'. */
void xg_plan_simplify(xg_plan *plan, int leading);
void xg_plan_simplify_in_order(xg_plan *plan);

/* Binds an operand that is outside the nest, once that is simplified. */
void xg_plan_bind_flat(xg_plan *plan, int index, const xg_tensor *view, int64_t stride);

/* Runs the device's kernel, unless the nest is empty. A kernel that declines fails the frame with
 * XG_DECLINED. */
void xg_plan_launch(xg_plan *plan);

#endif
