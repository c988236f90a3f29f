#define ELEMENT_DTYPE XG_FLOAT64
#define REAL_BYTES 8
#define KERNELS TILE_KERNELS(float64)
#include "backends/cpu/kernels/slice_kernels.h"
