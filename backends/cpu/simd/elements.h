/* Reals as a tensor of ELEMENT_DTYPE stores them. */
#ifndef XG_CPU_SIMD_ELEMENTS_H
#define XG_CPU_SIMD_ELEMENTS_H

#include "backends/cpu/simd/compute.h"

enum {
    IS_FLOAT16 = ELEMENT_DTYPE == XG_FLOAT16,   /* NOLINT(misc-redundant-expression) */
    IS_BFLOAT16 = ELEMENT_DTYPE == XG_BFLOAT16, /* NOLINT(misc-redundant-expression) */
    IS_HALF = IS_FLOAT16 || IS_BFLOAT16,
    ELEMENT_BYTES = IS_HALF ? 2 : COMPUTE_BYTES,
    STORED_BYTES = LANES * ELEMENT_BYTES /* of one vector */
};

INLINE compute_vec load_elements(const char *from)
{
    return IS_BFLOAT16  ? (compute_vec)vector_load_raised(from)
           : IS_FLOAT16 ? (compute_vec)vector_widen_f16(vector_load_half(from), false)
                        : load_vec(from);
}

/* Two vectors of reals in one of 16-bit floats. A NaN must be the default one or stem from an element, and
 * so have its lower bits clear. */
INLINE vector narrow_pair(compute_vec lower, compute_vec upper)
{
    return IS_BFLOAT16 ? vector_narrow_bf16((vector_f32)lower, (vector_f32)upper)
                       : vector_narrow_f16((vector_f32)lower, (vector_f32)upper);
}

INLINE void store_elements(char *to, compute_vec value)
{
    if (IS_HALF)
        vector_store_half(to, narrow_pair(value, value));
    else
        store_vec(to, value);
}

/* Two vectors, side by side. */
INLINE void store_element_pair(char *to, compute_vec first, compute_vec second)
{
    vector_store(to, IS_HALF ? narrow_pair(first, second) : (vector)first);
    if (!IS_HALF)
        store_vec(to + VECTOR_BYTES, second);
}

/* The same, as vector_stream does. */
INLINE void store_element_pair_nontemporal(char *to, compute_vec first, compute_vec second)
{
    vector_store_nontemporal(to, IS_HALF ? narrow_pair(first, second) : (vector)first);
    if (!IS_HALF)
        vector_store_nontemporal(to + VECTOR_BYTES, (vector)second);
}

#endif
