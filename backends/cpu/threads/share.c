/* Shares a job's chunks among a few runners, each of which is one task for the pool or the app's own.
 *
 * A runner begins with a stretch of its own, and then helps with the others. So its prefetches carry on
 * from one chunk into the next, and from call to call it tends to get the data that its caches hold. */
#include "backends/cpu/threads/share.h"

#include "backends/cpu/float_mode.h"

#include <stdatomic.h>

enum { MOST_STRETCHES = 32 };

typedef struct stretch {
    _Alignas(LINE_BYTES) _Atomic int64_t next;
    int64_t end;
} stretch;

typedef struct shared_job {
    xg_cpu_task *task;
    void *job;
    size_t count;
    stretch stretches[MOST_STRETCHES];
} shared_job;

static void take_chunks(void *argument, size_t runner)
{
    shared_job *shared = argument;
    float_mode previous = enter_standard_mode();
    for (size_t i = 0; i < shared->count; i++) {
        stretch *s = &shared->stretches[(runner + i) % shared->count];
        for (int64_t chunk; s->next < s->end && (chunk = s->next++) < s->end;)
            shared->task(shared->job, chunk, (int)runner);
    }
    restore_mode(previous);
}

void xg_cpu_share(const xg_cpu *cpu, int64_t chunks, xg_cpu_task *task, void *job)
{
    int runners = (int)larger(1, runners_for(cpu, chunks));
    int64_t count = smaller(runners, MOST_STRETCHES);
    shared_job shared;
    shared.task = task;
    shared.job = job;
    shared.count = (size_t)count;
    for (int64_t i = 0; i < count; i++) {
        atomic_init(&shared.stretches[i].next, chunks * i / count);
        shared.stretches[i].end = chunks * (i + 1) / count;
    }
    if (runners > 1)
        cpu->parallel_for(cpu->parallel_for_user, (size_t)runners, take_chunks, &shared);
    else
        take_chunks(&shared, 0);
}
