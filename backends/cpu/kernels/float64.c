#define REAL_BYTES 8
#include "backends/cpu/kernels/slice_kernels.h"

const xg_cpu_slice_kernels SLICE_KERNELS(64) = SLICE_KERNEL_LIST;
