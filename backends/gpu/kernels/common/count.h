/* Includes team.h for teams that add up counts of selected elements. */

typedef uint32_t team_value;

INLINE uint32_t combine(int function, uint32_t a, uint32_t b)
{
    return a + b;
}

#include "backends/gpu/kernels/common/team.h"
