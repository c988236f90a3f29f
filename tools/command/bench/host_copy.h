/* Times the plain memory copies that the cpu's kernels are compared with. */
#ifndef TOOLS_BENCH_HOST_COPY_H
#define TOOLS_BENCH_HOST_COPY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* tools/peers/timing.py declares this struct too. */
struct host_copy {
    char *target; /* aligned to a cache line */
    const char *source;
    size_t size; /* in bytes */
    int threads;
    bool non_temporal; /* Use non-temporal stores if the processor has them, instead of memcpy. */
};

/* Returns the seconds that `repeats` copies take, or a negative number if a thread can't be started. Each
 * copy is split among copy->threads threads, but no more than there are processors to run them. */
double time_host_copy(const struct host_copy *copy, int64_t repeats);

#endif
