#define ELEMENT_DTYPE XG_BFLOAT16
#define COMPUTE_BYTES 4
#define KERNELS SLICE_KERNELS(bfloat16)
#include "backends/cpu/kernels/slice_kernels.h"
