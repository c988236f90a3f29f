#define REAL_BYTES 8
#define KERNELS TILE_KERNELS(64)
#include "backends/cpu/kernels/tile_kernels.h"
