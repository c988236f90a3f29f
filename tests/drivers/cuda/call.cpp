#include "tests/drivers/cuda/builtins.h"

#define XG_VARIANT 0
#include "backends/cuda/dialect.h"

size_t kernel_arguments_size(void)
{
    static_assert(sizeof(xg_gpu_arguments) <= 1024, "a command holds 1024 bytes of arguments");
    return sizeof(xg_gpu_arguments);
}

void call_kernel(xg_symbol kernel, void *const *buffers, const void *arguments)
{
    typedef void kernel_type(void *, void *, void *, void *, void *, void *, xg_gpu_arguments);
    ((kernel_type *)kernel)(buffers[0], buffers[1], buffers[2], buffers[3], buffers[4], buffers[5],
                            *(const xg_gpu_arguments *)arguments);
}
