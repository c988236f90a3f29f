/* A vec16 is 16 bytes in a register. Every processor has such vectors, so code that is compiled only once
 * can use them. */
#ifndef XG_CPU_SIMD_VEC16_H
#define XG_CPU_SIMD_VEC16_H

#include "backends/cpu/common.h"

enum { VEC16_BYTES = 16 };

typedef uint8_t vec16 __attribute__((vector_size(VEC16_BYTES)));

#ifdef __clang__
#define PICK_BYTES(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define PICK_BYTES(a, b, ...) __builtin_shuffle(a, b, (__typeof__(a)){__VA_ARGS__})
#endif

/* These interleave the elements of `a` and `b`, from their lower or their upper halves. Requires width <=
 * 8. */
INLINE vec16 vec16_zip_low(vec16 a, vec16 b, int width)
{
    return width == 1   ? PICK_BYTES(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23)
           : width == 2 ? PICK_BYTES(a, b, 0, 1, 16, 17, 2, 3, 18, 19, 4, 5, 20, 21, 6, 7, 22, 23)
           : width == 4 ? PICK_BYTES(a, b, 0, 1, 2, 3, 16, 17, 18, 19, 4, 5, 6, 7, 20, 21, 22, 23)
                        : PICK_BYTES(a, b, 0, 1, 2, 3, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23);
}

INLINE vec16 vec16_zip_high(vec16 a, vec16 b, int width)
{
    return width == 1   ? PICK_BYTES(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31)
           : width == 2 ? PICK_BYTES(a, b, 8, 9, 24, 25, 10, 11, 26, 27, 12, 13, 28, 29, 14, 15, 30, 31)
           : width == 4 ? PICK_BYTES(a, b, 8, 9, 10, 11, 24, 25, 26, 27, 12, 13, 14, 15, 28, 29, 30, 31)
                        : PICK_BYTES(a, b, 8, 9, 10, 11, 12, 13, 14, 15, 24, 25, 26, 27, 28, 29, 30, 31);
}

/* Returns the elements of `a` in the opposite order. */
INLINE vec16 vec16_reverse(vec16 a, int width)
{
    typedef uint16_t pairs __attribute__((vector_size(VEC16_BYTES)));
    typedef uint32_t words __attribute__((vector_size(VEC16_BYTES)));
    if (width == 8)
        a = PICK_BYTES(a, a, 8, 9, 10, 11, 12, 13, 14, 15, 0, 1, 2, 3, 4, 5, 6, 7);
    if (width <= 4)
        a = PICK_BYTES(a, a, 12, 13, 14, 15, 8, 9, 10, 11, 4, 5, 6, 7, 0, 1, 2, 3);
    if (width <= 2)
        a = (vec16)((words)a << 16 | (words)a >> 16);
    return width == 1 ? (vec16)((pairs)a << 8 | (pairs)a >> 8) : a;
}

/* Loads `bytes` bytes, which must be 16 or at most 8, and zeros after them. Going through an integer keeps
 * a short load in registers. */
INLINE vec16 vec16_load(const void *from, int bytes)
{
    typedef uint64_t halves __attribute__((vector_size(VEC16_BYTES)));
    if (bytes == VEC16_BYTES) {
        vec16 whole;
        memcpy(&whole, from, VEC16_BYTES);
        return whole;
    }
    uint64_t low = 0;
    memcpy(&low, from, (size_t)bytes);
    return (vec16)(halves){low, 0};
}

/* Repeats each of the first `elements` until it fills `width` bytes. */
INLINE vec16 vec16_repeat_each(vec16 elements, int element_width, int width)
{
#pragma GCC unroll 4
    for (int size = element_width; size < width; size *= 2)
        elements = vec16_zip_low(elements, elements, size);
    return elements;
}

#endif
