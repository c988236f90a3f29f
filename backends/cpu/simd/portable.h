/* The functions of interface.h without intrinsics. The compiler maps these vectors to whatever the target
 * has, which must be little-endian. */
#define VECTOR_BYTES 16
#include "backends/cpu/simd/narrow_vectors.h"

#include <math.h>

INLINE vector vector_load_raised(const void *from)
{
    return (vector)vec16_zip_low((vec16){0}, (vec16)vector_load_half(from), 2);
}

INLINE vector vector_false_lanes(const uint8_t *mask, int width)
{
    return (vector)vec16_repeat_each((vec16)(vec16_load(mask, VECTOR_BYTES / width) == 0), 1, width);
}

INLINE uint64_t mask_bits(const uint8_t *mask)
{
    /* The product moves the lowest bit of byte i to bit 56 + i. */
    const uint64_t collect = UINT64_C(0x0102040810204080);
    uint64_t bits = 0;
    for (int i = 0; i < 64; i += VECTOR_BYTES) {
        vector_u64 ones = (vector_u64)((vec16)(vec16_load(mask + i, VECTOR_BYTES) != 0) & 1);
        bits |= (ones[0] * collect >> 56 | ones[1] * collect >> 56 << 8) << i;
    }
    return bits;
}

INLINE void vector_compress(char *to, const char *from, uint64_t bits, int width)
{
    for (int at = 0; at < VECTOR_BYTES; at += width, bits >>= 1) {
        memcpy(to, from + at, (size_t)width);
        to += (bits & 1) * (uint64_t)width;
    }
}

INLINE vector vector_expand(const char *from, uint64_t bits, int width)
{
    uint64_t halves[2] = {0};
#pragma GCC unroll 16
    for (int at = 0; at < VECTOR_BYTES; at += width, bits >>= 1) {
        uint64_t element[2] = {0}, keep = -(bits & 1);
        memcpy(element, from, (size_t)width);
        halves[at / 8] |= (element[0] & keep) << at % 8 * 8;
        halves[1] |= element[1] & keep;
        from += (uint64_t)width & keep;
    }
    return (vector)(vector_u64){halves[0], halves[1]};
}

INLINE bool vector_any(vector condition)
{
    return (((vector_u64)condition)[0] | ((vector_u64)condition)[1]) != 0;
}

INLINE vector vector_choose(vector condition, vector if_set, vector if_clear)
{
    return (condition & if_set) | (~condition & if_clear);
}

INLINE vector vector_widen_u16(vector value, bool upper)
{
    const vec16 zero = {0};
    return (vector)(upper ? vec16_zip_high((vec16)value, zero, 2) : vec16_zip_low((vec16)value, zero, 2));
}

/* Gathers the upper 16 bits of each word of `lower`, and then of `upper`. Three rounds of interleaving undo
 * one. */
INLINE vector upper_halves(vector lower, vector upper)
{
    vec16 a = vec16_zip_low((vec16)lower, (vec16)upper, 2),
          b = vec16_zip_high((vec16)lower, (vec16)upper, 2);
    return (vector)vec16_zip_high(vec16_zip_low(a, b, 2), vec16_zip_high(a, b, 2), 2);
}

INLINE vector vector_narrow_bf16(vector_f32 lower, vector_f32 upper)
{
    return upper_halves(round_upper_half(lower), round_upper_half(upper));
}

/* This is the difference between the exponent biases of float32 and float16, shifted to a float32's
 * exponent field. */
enum { REBIAS = (127 - 15) << 23 };

INLINE vector_f32 vector_widen_f16(vector value, bool upper)
{
    vector half = vector_widen_u16(value, upper);
    vector_i32 size = (vector_i32)(half & 0x7fff);
    vector normal = ((vector)size << 13) + REBIAS + ((vector)(size >= 0x7c00) & REBIAS);
    /* At 0.5 a float32 counts in units of 2^-24, as a subnormal float16 does. */
    vector subnormal = (vector)((vector_f32)(size | 0x3f000000) - 0.5F);
    return (vector_f32)(vector_choose((vector)(size < 0x400), subnormal, normal) | (half & 0x8000) << 16);
}

/* Returns `value` rounded to float16, in the lower half of each word. */
INLINE vector round_to_f16(vector_f32 value)
{
    vector size = (vector)value & 0x7fffffff;
    vector normal = (size - REBIAS + 0xfff + (size >> 13 & 1)) >> 13;
    vector subnormal = (vector)((vector_f32)size + 0.5F) & 0x7ff;
    vector special = 0x7c00 | ((vector)((vector_i32)size > 0x7f800000) & 0x200);
    vector finite = vector_choose((vector)((vector_f32)size < 0x1p-14F), subnormal, normal);
    return vector_choose((vector)((vector_f32)size < 0x1p16F), finite, special) |
           ((vector)value >> 16 & 0x8000);
}

INLINE vector vector_narrow_f16(vector_f32 lower, vector_f32 upper)
{
    return upper_halves(round_to_f16(lower) << 16, round_to_f16(upper) << 16);
}

INLINE vector vector_multiply_add(vector a, vector b, vector c, int width)
{
    return width == 4 ? (vector)((vector_f32)a * (vector_f32)b + (vector_f32)c)
                      : (vector)((vector_f64)a * (vector_f64)b + (vector_f64)c);
}

INLINE vector vector_square_root(vector a, int width)
{
    vector_f32 narrow = (vector_f32)a;
    vector_f64 wide = (vector_f64)a;
    if (width == 4)
        return (vector)(vector_f32){sqrtf(narrow[0]), sqrtf(narrow[1]), sqrtf(narrow[2]), sqrtf(narrow[3])};
    return (vector)(vector_f64){sqrt(wide[0]), sqrt(wide[1])};
}
