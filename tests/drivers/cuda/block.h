/* Runs a kernel on the host. This is the interface between the stand-in driver, which is in C, and the
 * kernels, which are in C++. */
#ifndef XG_TESTS_CUDA_BLOCK_H
#define XG_TESTS_CUDA_BLOCK_H

#include "include/internal/platform.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { MAX_BLOCK_THREADS = 512, LANES = 32, ARGUMENT_BYTES = 4096 };

typedef struct grid_index {
    unsigned x;
} grid_index;

extern grid_index threadIdx, blockIdx, blockDim;
extern void *dynamic_shared;

/* wait_at_barrier suspends the running thread until its whole block has made the same call, and returns
 * whether any thread's `vote` was true. shuffle waits likewise for the warp, and returns the `value` that
 * `lane` offered. */
bool wait_at_barrier(bool vote);
uint64_t shuffle(unsigned mask, uint64_t value, unsigned lane);

typedef struct grid {
    xg_symbol kernel;
    unsigned blocks, threads;
    size_t shared_bytes;
    void *const *buffers;
    const void *arguments; /* ARGUMENT_BYTES bytes, of which the kernel uses the first */
} grid;

/* Runs a whole grid, and returns the rule that the kernel broke, or NULL. Only one grid may run at a time
 * in the process. */
const char *run_grid(grid work);

void call_kernel(xg_symbol kernel, void *const *buffers, const void *arguments);

#ifdef __cplusplus
}
#endif

#endif
