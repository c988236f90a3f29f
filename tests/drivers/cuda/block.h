/* Running a kernel on the host: what the driver, in C, and the kernels, in C++, know of each other. */
#ifndef XG_TESTS_CUDA_BLOCK_H
#define XG_TESTS_CUDA_BLOCK_H

#include "platform.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { BLOCK_SIZE = 256, WARP_SIZE = 32 };

typedef struct grid_index {
    unsigned x;
} grid_index;

extern grid_index threadIdx, blockIdx;

/* Each suspends the running thread until the rest of its block, or of its warp, has made the same call. */
void wait_at_barrier(void);
unsigned shuffle(unsigned mask, unsigned value, unsigned lane);

/* Runs a whole grid, one at a time in the process. Returns the rule that the kernel broke, or NULL. */
const char *run_grid(xg_symbol kernel, unsigned blocks, void *const *buffers, const void *arguments);

/* Only the dialect knows the type of a kernel's last parameter. */
size_t kernel_arguments_size(void);
void call_kernel(xg_symbol kernel, void *const *buffers, const void *arguments);

#ifdef __cplusplus
}
#endif

#endif
