/* Reals as a tensor of ELEMENT_DTYPE stores them. */
#ifndef XG_CPU_SIMD_ELEMENTS_H
#define XG_CPU_SIMD_ELEMENTS_H

#include "backends/cpu/simd/reals.h"

enum {
    IS_HALF = ELEMENT_DTYPE == XG_FLOAT16 || ELEMENT_DTYPE == XG_BFLOAT16,
    ELEMENT_BYTES = IS_HALF ? 2 : REAL_BYTES,
    STORED_BYTES = LANES * ELEMENT_BYTES /* of one vector */
};

INLINE reals load_elements(const char *from)
{
    return IS_HALF ? (reals)vector_widen(vector_load_half(from), false, ELEMENT_DTYPE) : load(from);
}

/* A NaN must be the default one or stem from an element. Its lower bits are then clear, so that rounding
 * can't carry it into a number. */
INLINE void store_elements(char *to, reals value)
{
    const vector_f32 floats = (vector_f32)value;
    if (ELEMENT_DTYPE == XG_FLOAT16)
        vector_store_half(to, vector_narrow_f16(floats, floats));
    else if (ELEMENT_DTYPE == XG_BFLOAT16)
        vector_store_half(to, round_to_bfloat16(floats, floats));
    else
        store(to, value);
}

#endif
