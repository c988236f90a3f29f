#define REAL_BYTES 4
#define KERNELS TILE_KERNELS(32)
#include "backends/cpu/kernels/tile_kernels.h"
