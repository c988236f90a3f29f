#define COMPUTE_BYTES 4
#define MAP MAP_KERNEL(float32)
#include "backends/cpu/kernels/map.h"
