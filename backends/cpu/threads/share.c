/* Each worker is one task for the pool, or for the app's parallel_for.
 *
 * A worker begins with a range of chunks of its own, and then helps with the other ranges. So its
 * prefetches carry on from one chunk into the next, and from call to call it tends to get the data that its
 * caches hold. */
#include "backends/cpu/threads/share.h"

#include "backends/cpu/float_mode.h"

#include <stdatomic.h>

/* Any further workers begin in another's range. */
enum { MAX_RANGES = 32 };

/* The chunks [next, end) are unclaimed. Each range has a cache line to itself, to avoid false sharing. */
typedef struct range {
    _Alignas(LINE_BYTES) _Atomic int64_t next;
    int64_t end;
} range;

typedef struct shared_job {
    xg_cpu_task *task;
    void *job;
    size_t count; /* of ranges in use */
    range ranges[MAX_RANGES];
} shared_job;

static void take_chunks(void *argument, size_t worker)
{
    shared_job *shared = argument;
    float_mode previous = enter_standard_mode();
    for (size_t i = 0; i < shared->count; i++) {
        range *r = &shared->ranges[(worker + i) % shared->count];
        for (int64_t chunk; r->next < r->end && (chunk = r->next++) < r->end;)
            shared->task(shared->job, chunk, (int)worker);
    }
    restore_mode(previous);
}

void xg_cpu_share(const xg_cpu *cpu, int64_t chunks, xg_cpu_task *task, void *job)
{
    int workers = (int)max(1, workers_for(cpu, chunks));
    int64_t count = min(workers, MAX_RANGES);
    shared_job shared;
    shared.task = task;
    shared.job = job;
    shared.count = (size_t)count;
    for (int64_t i = 0; i < count; i++) {
        atomic_init(&shared.ranges[i].next, chunks * i / count);
        shared.ranges[i].end = chunks * (i + 1) / count;
    }
    if (workers > 1)
        cpu->parallel_for(cpu->parallel_for_user, (size_t)workers, take_chunks, &shared);
    else
        take_chunks(&shared, 0);
}
