/* Running a kernel on the host: what the driver, in C, and the kernels, in C++, know of each other. */
#ifndef XG_TESTS_CUDA_BLOCK_H
#define XG_TESTS_CUDA_BLOCK_H

#include "include/internal/platform.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { LARGEST_BLOCK = 512, LANES = 32, ARGUMENT_BYTES = 1024 };

typedef struct grid_index {
    unsigned x;
} grid_index;

extern grid_index threadIdx, blockIdx, blockDim;
extern void *dynamic_shared;

/* Each suspends the running thread until the rest of its block, or of its warp, has made the same call. A
 * barrier returns whether any thread voted true. */
bool wait_at_barrier(bool vote);
uint64_t shuffle(unsigned mask, uint64_t value, unsigned lane);

typedef struct grid {
    xg_symbol kernel;
    unsigned blocks, threads;
    size_t shared_bytes;
    void *const *buffers;
    const void *arguments; /* ARGUMENT_BYTES of them, of which the kernel knows how many it uses */
} grid;

/* Runs a whole grid, one at a time in the process. Returns the rule that the kernel broke, or NULL. */
const char *run_grid(grid work);

void call_kernel(xg_symbol kernel, void *const *buffers, const void *arguments);

#ifdef __cplusplus
}
#endif

#endif
