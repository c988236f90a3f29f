#define COMPUTE_BYTES 8
#define MAP MAP_KERNEL(float64)
#include "backends/cpu/kernels/map.h"
