#define ELEMENT_DTYPE XG_FLOAT32
#define COMPUTE_BYTES 4
#define KERNELS SLICE_KERNELS(float32)
#include "backends/cpu/kernels/slice_kernels.h"
