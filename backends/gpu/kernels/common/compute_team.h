/* Includes team.h for teams that exchange a compute_t. */

typedef compute_t team_value;

INLINE compute_t combine(int function, compute_t a, compute_t b)
{
#if IS_FLOAT
    if (function == XG_GPU_MAXIMUM)
        return max_num(a, b);
#endif
    return a + b;
}

#include "backends/gpu/kernels/common/team.h"
