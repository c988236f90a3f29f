#define REAL_BYTES 4
#include "backends/cpu/kernels/slice_kernels.h"

const xg_cpu_slice_kernels SLICE_KERNELS(32) = SLICE_KERNEL_LIST;
