/* Times a workload against the device's own copy, in alternation, so that both meet the same noise. */
#ifndef TOOLS_BENCH_MEASURE_H
#define TOOLS_BENCH_MEASURE_H

#include "tools/command/bench/workload.h"

/* One for each xg_kernel_choice, and 0 for the environment's. */
enum { KERNEL_CHOICES = XG_KERNELS_COMPOSITE + 1 };

/* The fastest of each, for one call. The copy reads and writes as many bytes in all as the op. */
struct timings {
    double op[KERNEL_CHOICES], copy;
    int64_t copy_bytes;
};

/* Runs the workload on each context that is not NULL, all on the trial's device, for about so long. */
struct timings measure(struct trial *trial, const struct workload *workload,
                       xg_context *const contexts[KERNEL_CHOICES], double seconds);

#endif
