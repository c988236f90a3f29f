/* Boxes serve a call whose operands disagree on the inner axis.
 *
 * An operand crosses the nest if it is dense along an outer axis, as a transposed matrix is. In the nest's
 * order, each of its elements would cost a cache line. So the nest is cut into boxes that have long runs in
 * every operand, and each box becomes a small call of its own. In that call, buffers in the nest's order
 * stand in for the operands that cross:
 *
 *                  the nest's order ->
 *                +--------+--------+----+
 *     dense in   |  box   |  box   |    |      transpose        +----------+
 *     the        +--------+--------+----+    <----------->      |  buffer  |
 *     operand |  |  box   |########|    |                       +----------+
 *             v  +--------+--------+----+
 *
 * The boxes depend only on the shape and the strides. */
#ifndef XG_CPU_STRIDED_BOXES_H
#define XG_CPU_STRIDED_BOXES_H

#include "backends/cpu/strided/own_call.h"

typedef struct boxes {
    own_call whole;                      /* Its axes may be in another order. */
    uint32_t in_nest, outputs, crossing; /* Each has a bit for each operand. */
    bool in_order;
    int64_t sides[XG_MAX_RANK]; /* of a whole box */
    int64_t count;
    int64_t buffer_bytes; /* of all the buffers of a box */
    char *scratch;        /* the buffers of each worker, once a run has needed more than the stack */
} boxes;

/* Cuts `call` into boxes, or returns false if it needs none. `in_nest` has the operands that the loops
 * index, and `outputs` those of them that are written. With `in_order`, each box is one range of the nest,
 * and they are numbered in its order. Operands after the last in the nest are left out. */
bool xg_cpu_plan_boxes(boxes *b, const xg_call *call, uint32_t in_nest, uint32_t outputs, bool in_order);

static inline int64_t boxes_along(const boxes *b, int axis)
{
    return divide_up(b->whole.call.extents[axis], b->sides[axis]);
}

typedef struct box {
    xg_cpu cpu; /* It has one thread. */
    xg_call call;
    xg_operand operands[XG_MAX_OPERANDS];
    int64_t number, origin[XG_MAX_RANK];
} box;

/* A task runs an op on `part`, which it may change. The op must need no scratch memory. */
typedef void xg_cpu_box_task(void *job, box *part);

/* Runs `task` on each box. The caller may first take operands out of `crossing`, to leave them where they
 * lie. Fails if scratch memory runs out. */
xg_status xg_cpu_run_boxes(const xg_cpu *cpu, boxes *b, xg_cpu_box_task *task, void *job);

/* Runs `op` on the call, in boxes if it needs them. The elements must be independent of each other, and no
 * operand may follow operand number `output`. */
xg_status xg_cpu_run_elementwise(const xg_cpu *cpu, const xg_call *call, int output, xg_cpu_op *op);

#endif
