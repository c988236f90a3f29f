/* The masked ops. */
#ifndef XG_CPU_MASKED_H
#define XG_CPU_MASKED_H

#include "backends/cpu/cpu.h"

xg_cpu_op xg_cpu_masked_fill, xg_cpu_masked_fill_grad, xg_cpu_masked_select, xg_cpu_masked_select_grad;

/* masked_fill_grad with a value_grad, which is also how any other sum is done. */
xg_status xg_cpu_sum_masked(const xg_cpu *cpu, const xg_call *call, const xg_operand *mask,
                            const xg_operand *out_grad, const xg_operand *x_grad,
                            const xg_operand *value_grad);

#endif
