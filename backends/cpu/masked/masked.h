/* The masked ops. They run on the strided engine, which strided/blocks.h draws. */
#ifndef XG_CPU_MASKED_H
#define XG_CPU_MASKED_H

#include "backends/cpu/cpu.h"

xg_cpu_op xg_cpu_masked_fill, xg_cpu_masked_fill_grad, xg_cpu_masked_select, xg_cpu_masked_select_grad,
    xg_cpu_masked_scatter;

/* Sums `out_grad` over call->along into `value_grad`, where `mask` is true. `x_grad`, which may be absent,
 * gets the other elements, and zeros in place of those summed. XG_CALL_INVERT_MASK inverts the mask. */
xg_status xg_cpu_sum_masked(const xg_cpu *cpu, const xg_call *call, const xg_operand *mask,
                            const xg_operand *out_grad, const xg_operand *x_grad,
                            const xg_operand *value_grad);

/* These two run the ops above, in boxes if the call needs them: the first masked_fill_grad with a
 * value_grad, and the second masked_select, masked_scatter and their gradients. */
xg_cpu_op xg_cpu_sum_in_boxes, xg_cpu_select_in_boxes;

#endif
