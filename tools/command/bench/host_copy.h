/* The plain copies that the cpu's kernels are measured against. */
#ifndef TOOLS_BENCH_HOST_COPY_H
#define TOOLS_BENCH_HOST_COPY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct host_copy {
    char *target; /* on a cache line */
    const char *source;
    size_t size;
    int threads;
    bool streaming; /* by stores that bypass the cache, where the processor has them; else by memcpy */
};

/* Seconds for so many copies, each split over the threads; negative if those can't be started. */
double time_host_copy(const struct host_copy *copy, int64_t repeats);

#endif
