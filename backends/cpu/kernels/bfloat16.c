#define ELEMENT_DTYPE XG_BFLOAT16
#define REAL_BYTES 4
#define KERNELS TILE_KERNELS(bfloat16)
#include "backends/cpu/kernels/slice_kernels.h"
