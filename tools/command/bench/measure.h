/* Times a workload and the device's own copy in alternation, so that noise affects both alike. */
#ifndef TOOLS_BENCH_MEASURE_H
#define TOOLS_BENCH_MEASURE_H

#include "tools/command/bench/workload.h"

/* Arrays of this length are indexed by xg_kernel_choice. Index 0 stands for the environment's choice. */
enum { KERNEL_CHOICES = XG_KERNELS_COMPOSITE + 1 };

/* Each time is the fastest seen, in seconds for one call. The copy reads and writes `copy_bytes` in all,
 * which is about as many as the op. */
struct timings {
    double op[KERNEL_CHOICES], copy;
    int64_t copy_bytes;
};

/* Times `workload` on each of `contexts` that is not NULL, for about `seconds` in all. They must be on the
 * trial's device. */
struct timings measure(struct trial *trial, const struct workload *workload,
                       xg_context *const contexts[KERNEL_CHOICES], double seconds);

#endif
