#define ELEMENT_DTYPE XG_FLOAT32
#define REAL_BYTES 4
#define KERNELS TILE_KERNELS(float32)
#include "backends/cpu/kernels/slice_kernels.h"
