/* Reals as a tensor of ELEMENT_DTYPE stores them. */
#ifndef XG_CPU_SIMD_ELEMENTS_H
#define XG_CPU_SIMD_ELEMENTS_H

#include "backends/cpu/simd/compute.h"

enum {
    IS_FLOAT16 = ELEMENT_DTYPE == XG_FLOAT16,   /* NOLINT(misc-redundant-expression) */
    IS_BFLOAT16 = ELEMENT_DTYPE == XG_BFLOAT16, /* NOLINT(misc-redundant-expression) */
    IS_HALF = IS_FLOAT16 || IS_BFLOAT16,
    ELEMENT_BYTES = IS_HALF ? 2 : REAL_BYTES,
    STORED_BYTES = LANES * ELEMENT_BYTES /* of one vector */
};

INLINE reals load_elements(const char *from)
{
    return IS_BFLOAT16  ? (reals)vector_load_raised(from)
           : IS_FLOAT16 ? (reals)vector_widen_f16(vector_load_half(from), false)
                        : load(from);
}

/* Two vectors of reals in one of 16-bit floats. A NaN must be the default one or stem from an element, and
 * so have its lower bits clear. */
INLINE vector narrow_pair(reals lower, reals upper)
{
    return IS_BFLOAT16 ? vector_narrow_bf16((vector_f32)lower, (vector_f32)upper)
                       : vector_narrow_f16((vector_f32)lower, (vector_f32)upper);
}

INLINE void store_elements(char *to, reals value)
{
    if (IS_HALF)
        vector_store_half(to, narrow_pair(value, value));
    else
        store(to, value);
}

/* Two vectors, side by side. */
INLINE void store_element_pair(char *to, reals first, reals second)
{
    vector_store(to, IS_HALF ? narrow_pair(first, second) : (vector)first);
    if (!IS_HALF)
        store(to + VECTOR_BYTES, second);
}

/* The same, as vector_stream does. */
INLINE void stream_element_pair(char *to, reals first, reals second)
{
    vector_stream(to, IS_HALF ? narrow_pair(first, second) : (vector)first);
    if (!IS_HALF)
        vector_stream(to + VECTOR_BYTES, (vector)second);
}

#endif
