/* What an instruction set's header provides. The header defines VECTOR_BYTES, includes this file, and
 * defines the functions below. Everything else is written with the compiler's vector operators.
 *
 * `width` is the bytes in a lane, and is always a constant. A word is 32 bits. */
#ifndef XG_CPU_SIMD_INTERFACE_H
#define XG_CPU_SIMD_INTERFACE_H

#include "backends/cpu/simd/vec16.h"

enum { VEC16_COUNT = VECTOR_BYTES / VEC16_BYTES, WORDS = VECTOR_BYTES / 4 };

typedef uint32_t vector __attribute__((vector_size(VECTOR_BYTES)));
typedef uint8_t vector_u8 __attribute__((vector_size(VECTOR_BYTES)));
typedef uint16_t vector_u16 __attribute__((vector_size(VECTOR_BYTES)));
typedef int32_t vector_i32 __attribute__((vector_size(VECTOR_BYTES)));
typedef uint64_t vector_u64 __attribute__((vector_size(VECTOR_BYTES)));
typedef float vector_f32 __attribute__((vector_size(VECTOR_BYTES)));
typedef double vector_f64 __attribute__((vector_size(VECTOR_BYTES)));

/* Loads half a vector of 16-bit values, each into the upper half of a word. That widens bfloat16 to
 * float32. */
INLINE vector vector_load_raised(const void *from);

/* These load and store the lower half of a vector. After a load, the upper half is unspecified. */
INLINE vector vector_load_half(const void *from);
INLINE void vector_store_half(void *to, vector value);

/* Stores `value` at the aligned address `to`, bypassing the caches if possible. Other threads may not see
 * it until vector_store_fence. */
INLINE void vector_store_nontemporal(void *to, vector value);
INLINE void vector_store_fence(void);

/* Reads a byte of `mask` for each lane, and sets all the bits of the lanes whose byte is zero. */
INLINE vector vector_false_lanes(const uint8_t *mask, int width);

/* Returns a bit for each of the 64 bytes at `mask`, which is set unless the byte is zero. */
INLINE uint64_t mask_bits(const uint8_t *mask);

/* `bits` has a bit for each lane. vector_compress writes the lanes whose bits are set, side by side.
 * vector_expand reads them back into those lanes, and clears the others. Either may touch a whole vector on
 * the compressed side. */
INLINE void vector_compress(char *to, const char *from, uint64_t bits, int width);
INLINE vector vector_expand(const char *from, uint64_t bits, int width);

INLINE vector vector_from_vec16s(const vec16 vec16s[VEC16_COUNT]);
INLINE vec16 vector_to_vec16(vector value, int index);

/* These widen the lower or the `upper` half of a vector's 16-bit lanes to words, and narrow two vectors
 * back, rounding to nearest even. A NaN that goes to bfloat16 must have its lower 16 bits clear, or
 * rounding may carry it into a number. */
INLINE vector vector_widen_u16(vector value, bool upper);
INLINE vector_f32 vector_widen_f16(vector value, bool upper);
INLINE vector vector_narrow_f16(vector_f32 lower, vector_f32 upper);
INLINE vector vector_narrow_bf16(vector_f32 lower, vector_f32 upper);

/* Returns `value` rounded to bfloat16, in the upper half of each word. It is a helper for
 * vector_narrow_bf16. */
INLINE vector round_upper_half(vector_f32 value)
{
    return (vector)value + 0x7fff + ((vector)value >> 16 & 1);
}

/* In a `condition`, each lane is at least a word wide, and has all its bits set or all clear. */
INLINE bool vector_any(vector condition);
INLINE vector vector_choose(vector condition, vector if_set, vector if_clear);

/* These work on floats of `width` 4 or 8. a * b + c may round once or twice. The maximum and the minimum
 * return `b` if either argument is NaN. */
INLINE vector vector_multiply_add(vector a, vector b, vector c, int width);
INLINE vector vector_maximum(vector a, vector b, int width);
INLINE vector vector_minimum(vector a, vector b, int width);
INLINE vector vector_square_root(vector a, int width);

#endif
