/* The functions of interface.h that are the same for every instruction set whose vector is one vec16. */
#ifndef XG_CPU_SIMD_NARROW_VECTORS_H
#define XG_CPU_SIMD_NARROW_VECTORS_H

#include "backends/cpu/simd/interface.h"

INLINE vector vector_load_half(const void *from)
{
    return (vector)vec16_load(from, VECTOR_BYTES / 2);
}

INLINE void vector_store_half(void *to, vector value)
{
    memcpy(to, &value, VECTOR_BYTES / 2);
}

/* An ordinary store serves. Arm's processors notice a run of whole cache lines, and bypass the cache. */
INLINE void vector_store_nontemporal(void *to, vector value)
{
    memcpy(to, &value, sizeof value);
}

INLINE void vector_store_fence(void)
{
}

INLINE vector vector_from_vec16s(const vec16 vec16s[VEC16_COUNT])
{
    return (vector)vec16s[0];
}

INLINE vec16 vector_to_vec16(vector value, int index)
{
    (void)index;
    return (vec16)value;
}

INLINE vector is_greater(vector a, vector b, int width)
{
    return width == 4 ? (vector)((vector_f32)a > (vector_f32)b) : (vector)((vector_f64)a > (vector_f64)b);
}

/* These compare and choose, because NEON's own maximum and minimum don't return `b` for a NaN in `a`. */
INLINE vector vector_maximum(vector a, vector b, int width)
{
    return vector_choose(is_greater(a, b, width), a, b);
}

INLINE vector vector_minimum(vector a, vector b, int width)
{
    return vector_choose(is_greater(b, a, width), a, b);
}

#endif
