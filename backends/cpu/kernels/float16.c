#define ELEMENT_DTYPE XG_FLOAT16
#define REAL_BYTES 4
#define KERNELS TILE_KERNELS(float16)
#include "backends/cpu/kernels/slice_kernels.h"
