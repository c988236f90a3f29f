#define ELEMENT_DTYPE XG_FLOAT16
#define COMPUTE_BYTES 4
#define KERNELS SLICE_KERNELS(float16)
#include "backends/cpu/kernels/slice_kernels.h"
