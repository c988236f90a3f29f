/* A context's state on the CPU, and the ops that run on it. */
#ifndef XG_CPU_CPU_H
#define XG_CPU_CPU_H

#include "backends/cpu/kernels/kernels.h"

typedef struct xg_cpu {
    const xg_cpu_kernels *kernels;
    int64_t large_bytes; /* an operand of this size won't stay in the cache, so is written past it */
    int threads;
    xg_parallel_for *parallel_for;
    void *parallel_for_user;
} xg_cpu;

/* Does one chunk of a job. No two tasks that run at once have the same runner, which is below
 * runners_for() and may index scratch memory. Results must not depend on it. */
typedef void xg_cpu_task(void *job, int64_t chunk, int runner);

static inline int runners_for(const xg_cpu *cpu, int64_t chunks)
{
    return (int)smaller(cpu->threads, chunks);
}

void xg_cpu_share(const xg_cpu *cpu, int64_t chunks, xg_cpu_task *task, void *job);

/* Runs the task for each chunk. A single chunk stays on the calling thread. */
static inline void run_chunks(const xg_cpu *cpu, int64_t chunks, xg_cpu_task *task, void *job)
{
    if (chunks == 1)
        task(job, 0, 0);
    else
        xg_cpu_share(cpu, chunks, task, job);
}

/* Converts a dense array as xg_copy does. */
void xg_cpu_convert(const xg_cpu_kernels *kernels, void *to, xg_dtype to_dtype, const void *from,
                    xg_dtype from_dtype, int64_t count);

/* Each is called in the standard floating-point mode. */
typedef xg_status xg_cpu_op(const xg_cpu *cpu, const xg_call *call);
xg_cpu_op xg_cpu_copy, xg_cpu_map, xg_cpu_reduce, xg_cpu_scan, xg_cpu_gather, xg_cpu_scatter;
xg_cpu_op xg_cpu_masked_fill, xg_cpu_masked_fill_grad, xg_cpu_masked_select, xg_cpu_masked_select_grad;
xg_cpu_op xg_cpu_slices; /* softmax, logcumsumexp, p_norm and their gradients */

/* masked_fill_grad with a value_grad, which is also how any other sum is done. */
xg_status xg_cpu_sum_masked(const xg_cpu *cpu, const xg_call *call, const xg_operand *mask,
                            const xg_operand *out_grad, const xg_operand *x_grad,
                            const xg_operand *value_grad);

#endif
