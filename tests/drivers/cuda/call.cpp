#include "tests/drivers/cuda/block.h"

/* A large struct is passed in memory, so a kernel whose own is smaller reads the start of this one. */
struct any_arguments {
    uint64_t words[ARGUMENT_BYTES / 8];
};

void call_kernel(xg_symbol kernel, void *const *buffers, const void *arguments)
{
    typedef void kernel_type(void *, void *, void *, void *, void *, void *, any_arguments);
    ((kernel_type *)kernel)(buffers[0], buffers[1], buffers[2], buffers[3], buffers[4], buffers[5],
                            *(const any_arguments *)arguments);
}
