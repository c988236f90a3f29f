#include "backends/gpu/gpu.h"

const xg_kernel_entry xg_gpu_kernels[] = {{0}};
