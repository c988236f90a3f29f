/* The state of a context on the CPU, which every op is given. */
#ifndef XG_CPU_CPU_H
#define XG_CPU_CPU_H

#include "backends/cpu/kernels/kernels.h"

typedef struct xg_cpu {
    const xg_cpu_kernels *kernels;
    int64_t large_bytes; /* an operand of this size or more won't stay in the cache */
    int threads;
    xg_parallel_for *parallel_for;
    void *parallel_for_user;
} xg_cpu;

/* An op is called in the standard floating-point mode of float_mode.h. */
typedef xg_status xg_cpu_op(const xg_cpu *cpu, const xg_call *call);

/* Sets `*memory` to `bytes` of scratch memory, which lasts until `call` is done. */
static inline xg_status allocate_scratch(const xg_call *call, int64_t bytes, char **memory)
{
    void *data = NULL;
    xg_status status = call->scratch(call, (uint64_t)bytes, &data);
    *memory = data;
    return status;
}

/* Returns the most scratch memory that all the workers together may take beside an operand of `bytes`. It
 * is a sixteenth, less the eighth of that which the context's cache may add in rounding. */
static inline int64_t scratch_limit(int64_t bytes)
{
    return bytes / 18;
}

/* Leaves `cpu` as many threads as can have `each` of `bytes` of scratch memory, but at least one. */
static inline void limit_workers(xg_cpu *cpu, int64_t bytes, int64_t each)
{
    cpu->threads = (int)max(1, min(cpu->threads, bytes / each));
}

/* Fills in the `record` of a mistake that the data showed, unless it holds an earlier one. */
static inline void record_error(const xg_operand *record, xg_op op, int64_t found, int64_t allowed)
{
    int64_t *words = (int64_t *)((char *)record->data + record->offset);
    if (words[0] == 0)
        words[0] = op, words[1] = found, words[2] = allowed;
}

#endif
