/* What an instruction set's header provides. It defines VECTOR_BYTES, includes this file, and defines the
 * functions below. Everything else is written with the compiler's vector operators.
 *
 * A width is the bytes in a lane, and is always a constant. */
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

/* Half a vector of 16-bit lanes from memory, each in the upper half of 32 bits. */
INLINE vector vector_load_raised(const void *from);

/* The lower half of a vector. The other loads as anything. */
INLINE vector vector_load_half(const void *from);
INLINE void vector_store_half(void *to, vector value);

/* Stores to an aligned address, past the caches if possible. Other threads may not see it until a fence. */
INLINE void vector_store_nontemporal(void *to, vector value);
INLINE void vector_store_fence(void);

/* Reads a mask byte for each lane, and sets the lanes whose byte is zero. */
INLINE vector vector_false_lanes(const uint8_t *mask, int width);

/* A bit for each of 64 mask bytes, set unless the byte is zero. */
INLINE uint64_t mask_bits(const uint8_t *mask);

/* Given a bit for each lane, the first writes the lanes whose bits are set side by side, and the second
 * reads them back with zeros between. Either may touch a whole vector on the packed side. */
INLINE void vector_compress(char *to, const char *from, uint64_t bits, int width);
INLINE vector vector_expand(const char *from, uint64_t bits, int width);

INLINE vector vector_from_vec16s(const vec16 vec16s[VEC16_COUNT]);
INLINE vec16 vector_to_vec16(vector value, int index);

/* The lower or the upper half of the 16-bit lanes, in 32 bits each, and back. Floats round to nearest even.
 * A NaN that goes to bfloat16 must have its lower 16 bits clear, or rounding may carry it into a number. */
INLINE vector vector_widen_u16(vector value, bool upper);
INLINE vector_f32 vector_widen_f16(vector value, bool upper);
INLINE vector vector_narrow_f16(vector_f32 lower, vector_f32 upper);
INLINE vector vector_narrow_bf16(vector_f32 lower, vector_f32 upper);

/* For the last: a float rounded to bfloat16, in the upper half of its bits. */
INLINE vector round_upper_half(vector_f32 value)
{
    return (vector)value + 0x7fff + ((vector)value >> 16 & 1);
}

/* A condition has each lane all set or all clear, in lanes of 4 bytes or more. */
INLINE bool vector_any(vector condition);
INLINE vector vector_choose(vector condition, vector if_set, vector if_clear);

/* On floats of width 4 or 8. a * b + c may round once or twice. The maximum and minimum give b if either
 * is NaN. */
INLINE vector vector_multiply_add(vector a, vector b, vector c, int width);
INLINE vector vector_maximum(vector a, vector b, int width);
INLINE vector vector_minimum(vector a, vector b, int width);
INLINE vector vector_square_root(vector a, int width);

#endif
