/* Shares a job's chunks among a few runners, each of which is one task for the pool or the app's own. */
#include "backends/cpu/cpu.h"
#include "backends/cpu/float_mode.h"

#include <stdatomic.h>

typedef struct shared_job {
    xg_cpu_task *task;
    void *job;
    int64_t chunks;
    _Atomic int64_t next;
} shared_job;

static void take_chunks(void *argument, size_t runner)
{
    shared_job *shared = argument;
    float_mode previous = enter_standard_mode();
    for (int64_t chunk; (chunk = shared->next++) < shared->chunks;)
        shared->task(shared->job, chunk, (int)runner);
    restore_mode(previous);
}

void xg_cpu_share(const xg_cpu *cpu, int64_t chunks, xg_cpu_task *task, void *job)
{
    shared_job shared = {.task = task, .job = job, .chunks = chunks};
    int runners = runners_for(cpu, chunks);
    if (runners > 1)
        cpu->parallel_for(cpu->parallel_for_user, (size_t)runners, take_chunks, &shared);
    else
        take_chunks(&shared, 0);
}
