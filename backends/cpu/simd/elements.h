/* Loads and stores that convert between compute_vec and the including file's ELEMENT_DTYPE. */
#ifndef XG_CPU_SIMD_ELEMENTS_H
#define XG_CPU_SIMD_ELEMENTS_H

#include "backends/cpu/simd/compute.h"

enum {
    IS_FLOAT16 = ELEMENT_DTYPE == XG_FLOAT16,   /* NOLINT(misc-redundant-expression) */
    IS_BFLOAT16 = ELEMENT_DTYPE == XG_BFLOAT16, /* NOLINT(misc-redundant-expression) */
    IS_HALF = IS_FLOAT16 || IS_BFLOAT16,
    ELEMENT_BYTES = IS_HALF ? 2 : COMPUTE_BYTES,
    STORED_BYTES = LANES * ELEMENT_BYTES /* of one compute_vec's elements in memory */
};

INLINE compute_vec load_elements(const char *from)
{
    return IS_BFLOAT16  ? (compute_vec)vector_load_raised(from)
           : IS_FLOAT16 ? (compute_vec)vector_widen_f16(vector_load_half(from), false)
                        : load_vec(from);
}

/* Narrows two compute_vecs into one vector of 16-bit floats. A NaN must have its lower 16 bits clear, as
 * the default NaN and any NaN that stems from an element do. */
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

/* Stores two vectors side by side. For 16-bit floats that is faster than two calls of store_elements. */
INLINE void store_element_pair(char *to, compute_vec first, compute_vec second)
{
    vector_store(to, IS_HALF ? narrow_pair(first, second) : (vector)first);
    if (!IS_HALF)
        store_vec(to + VECTOR_BYTES, second);
}

/* This is store_element_pair with non-temporal stores, so `to` must be aligned. */
INLINE void store_element_pair_nontemporal(char *to, compute_vec first, compute_vec second)
{
    vector_store_nontemporal(to, IS_HALF ? narrow_pair(first, second) : (vector)first);
    if (!IS_HALF)
        vector_store_nontemporal(to + VECTOR_BYTES, (vector)second);
}

#endif
