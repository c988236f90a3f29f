/* A copy of a call that the backend may change, to run the op on other views or in another order. */
#ifndef XG_CPU_STRIDED_OWN_CALL_H
#define XG_CPU_STRIDED_OWN_CALL_H

#include "backends/cpu/cpu.h"

/* This must not be copied, since the call points at the operands. */
typedef struct own_call {
    xg_call call;
    xg_operand operands[XG_MAX_OPERANDS];
    const xg_call *original; /* It provides the scratch memory. */
} own_call;

/* Copies `call` with its first `operands`. The others are absent. */
void xg_cpu_copy_call(own_call *own, const xg_call *call, int operands);

/* Moves `axis` inside all the others. */
void xg_cpu_make_innermost(own_call *own, int axis);

#endif
