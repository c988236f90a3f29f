#define ELEMENT_DTYPE XG_FLOAT64
#define COMPUTE_BYTES 8
#define KERNELS SLICE_KERNELS(float64)
#include "backends/cpu/kernels/slice_kernels.h"
