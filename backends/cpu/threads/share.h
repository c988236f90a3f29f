/* Shares the chunks of a job among workers. */
#ifndef XG_CPU_THREADS_SHARE_H
#define XG_CPU_THREADS_SHARE_H

#include "backends/cpu/cpu.h"

/* A task does one `chunk` of `job`. `worker` is below workers_for(), and tasks that run at once have
 * different workers, so it may index scratch memory. Results must not depend on it. */
typedef void xg_cpu_task(void *job, int64_t chunk, int worker);

static inline int workers_for(const xg_cpu *cpu, int64_t chunks)
{
    return (int)min(cpu->threads, chunks);
}

/* This is the general case of run_chunks. */
void xg_cpu_share(const xg_cpu *cpu, int64_t chunks, xg_cpu_task *task, void *job);

/* Runs `task` for each of the `chunks`, and returns when all are done. A single chunk stays on the calling
 * thread. */
static inline void run_chunks(const xg_cpu *cpu, int64_t chunks, xg_cpu_task *task, void *job)
{
    if (chunks == 1)
        task(job, 0, 0);
    else
        xg_cpu_share(cpu, chunks, task, job);
}

#endif
