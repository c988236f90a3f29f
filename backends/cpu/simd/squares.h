/* Transposes of squares whose side is a vec16. With `side` as the elements in a vec16, `side` vectors hold
 * one square in each of their vec16s. In memory, that is either `side` runs of a vector, or a run of a
 * vec16 for each lane. */
#ifndef XG_CPU_SIMD_SQUARES_H
#define XG_CPU_SIMD_SQUARES_H

#include "backends/cpu/simd/vector.h"

/* ZIPPED is the number of the byte that zip_in_vec16s takes for byte `i`, counting through `a` and then
 * `b`. The others list it for several bytes, since clang needs the numbers as constant expressions. */
#define ZIPPED(i, upper, width)                                                                            \
    (((i) & -16) + (upper)*8 + (i) % 16 / (width) / 2 * (width) + (i) % (width) +                          \
     (i) / (width) % 2 * VECTOR_BYTES)
#define ZIPPED_4(i, ...)                                                                                   \
    ZIPPED(i, __VA_ARGS__), ZIPPED((i) + 1, __VA_ARGS__), ZIPPED((i) + 2, __VA_ARGS__),                    \
        ZIPPED((i) + 3, __VA_ARGS__)
#define ZIPPED_16(i, ...)                                                                                  \
    ZIPPED_4(i, __VA_ARGS__), ZIPPED_4((i) + 4, __VA_ARGS__), ZIPPED_4((i) + 8, __VA_ARGS__),              \
        ZIPPED_4((i) + 12, __VA_ARGS__)
#define ZIPPED_32(i, ...) ZIPPED_16(i, __VA_ARGS__), ZIPPED_16((i) + 16, __VA_ARGS__)
#define ZIPPED_64(i, ...) ZIPPED_32(i, __VA_ARGS__), ZIPPED_32((i) + 32, __VA_ARGS__)
#if VECTOR_BYTES == 16
#define ALL_ZIPPED(...) ZIPPED_16(0, __VA_ARGS__)
#elif VECTOR_BYTES == 32
#define ALL_ZIPPED(...) ZIPPED_32(0, __VA_ARGS__)
#else
#define ALL_ZIPPED(...) ZIPPED_64(0, __VA_ARGS__)
#endif

/* Interleaves the elements of `a` and `b`, from the lower or the `upper` half of each vec16. Requires width
 * <= 8. */
INLINE vector zip_in_vec16s(vector a, vector b, bool upper, int width)
{
    const vector_u8 x = (vector_u8)a, y = (vector_u8)b;
#define ZIP(bytes) (upper ? PICK_BYTES(x, y, ALL_ZIPPED(1, bytes)) : PICK_BYTES(x, y, ALL_ZIPPED(0, bytes)))
    return (vector)(width == 1 ? ZIP(1) : width == 2 ? ZIP(2) : width == 4 ? ZIP(4) : ZIP(8));
#undef ZIP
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
        for (int64_t i = 0; i < side / 2; i++) {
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
    const int side = VEC16_BYTES / width, lanes = VECTOR_BYTES / width;
    transpose_squares(v, width);
#pragma GCC unroll 64
    for (int lane = 0; lane < lanes; lane++) {
        vec16 part = vector_to_vec16(v[lane % side], lane / side);
        memcpy(to + lane * step, &part, VEC16_BYTES);
    }
}

#endif
