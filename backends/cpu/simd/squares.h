/* Transposes of squares whose side is a vec16. With `side` as the elements in a vec16, `side` vectors hold
 * one square in each of their vec16s. In memory, that is either `side` runs of a vector, or a run of a
 * vec16 for each lane. */
#ifndef XG_CPU_SIMD_SQUARES_H
#define XG_CPU_SIMD_SQUARES_H

#include "backends/cpu/simd/vector.h"

/* Interleaves the elements of `a` and `b`, from the lower or the `upper` half of each vec16. */
INLINE vector zip_in_vec16s(vector a, vector b, bool upper, int width)
{
    vector_u8 picked = {0};
#pragma GCC unroll 64
    for (int i = 0; i < VECTOR_BYTES; i++) {
        int element = i % VEC16_BYTES / width;
        int byte = (i & -VEC16_BYTES) + upper * VEC16_BYTES / 2 + element / 2 * width + i % width;
#ifdef __clang__
        picked[i] = ((vector_u8)(element % 2 ? b : a))[byte];
#else
        picked[i] = (uint8_t)(byte + element % 2 * VECTOR_BYTES);
#endif
    }
#ifndef __clang__
    picked = __builtin_shuffle((vector_u8)a, (vector_u8)b, picked);
#endif
    return (vector)picked;
}

/* Each round interleaves the first half of the vectors with the second, and log2(side) rounds turn columns
 * into rows. */
INLINE void transpose_squares(vector *v, int width)
{
    const int side = VEC16_BYTES / width;
    vector zipped[VEC16_BYTES];
#pragma GCC unroll 4
    for (int round = 0; round < __builtin_ctz((unsigned)side); round++) {
#pragma GCC unroll 8
        for (int i = 0; i < side / 2; i++) {
            zipped[2 * i] = zip_in_vec16s(v[i], v[i + side / 2], false, width);
            zipped[2 * i + 1] = zip_in_vec16s(v[i], v[i + side / 2], true, width);
        }
#pragma GCC unroll 16
        for (int i = 0; i < side; i++)
            v[i] = zipped[i];
    }
}

/* Loads a vec16 for each lane, `step` bytes apart, and sets v[i] to element i of them all. */
INLINE void load_transposed(vector *v, const char *from, int64_t step, int width)
{
    const int side = VEC16_BYTES / width;
#pragma GCC unroll 16
    for (int i = 0; i < side; i++, from += step) {
        vec16 vec16s[VEC16_COUNT];
#pragma GCC unroll 4
        for (int64_t k = 0; k < VEC16_COUNT; k++)
            vec16s[k] = vec16_load(from + k * side * step, VEC16_BYTES);
        v[i] = vector_from_vec16s(vec16s);
    }
    transpose_squares(v, width);
}

/* This is the inverse of load_transposed, and spoils `v`. It stores the lanes in rising order. */
INLINE void store_transposed(char *to, int64_t step, vector *v, int width)
{
    const int side = VEC16_BYTES / width;
    transpose_squares(v, width);
#pragma GCC unroll 64
    for (int lane = 0; lane < VECTOR_BYTES / width; lane++) {
        vec16 part = vector_to_vec16(v[lane % side], lane / side);
        memcpy(to + lane * step, &part, VEC16_BYTES);
    }
}

#endif
