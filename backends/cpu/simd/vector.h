/* Includes the instruction set that the build chose for this file, and adds the functions that are the same
 * for every set. */
#ifndef XG_CPU_SIMD_VECTOR_H
#define XG_CPU_SIMD_VECTOR_H

#include XG_ISA_HEADER

/* No load or store needs alignment. */
INLINE vector vector_load(const void *from)
{
    vector value;
    memcpy(&value, from, sizeof value);
    return value;
}

INLINE void vector_store(void *to, vector value)
{
    memcpy(to, &value, sizeof value);
}

/* Returns the numbers of a vector's words: 0, 1, 2 and so on. */
INLINE vector vector_word_numbers(void)
{
    vector numbers = {0};
#pragma GCC unroll 16
    for (unsigned i = 0; i < WORDS; i++)
        numbers[i] = i;
    return numbers;
}

/* Picks words by `numbers`, which count through `a` and then `b`. If the numbers are constant, the compiler
 * finds the best shuffle instruction. */
INLINE vector vector_pick(vector a, vector b, vector numbers)
{
#ifdef __clang__
    vector picked = {0};
#pragma clang loop unroll(full)
    for (int i = 0; i < WORDS; i++)
        picked[i] = numbers[i] < WORDS ? a[numbers[i] % WORDS] : b[numbers[i] % WORDS];
    return picked;
#else
    return __builtin_shuffle(a, b, numbers);
#endif
}

/* Counts the set `bits` of a mask with one for each lane. A target with 16-byte vectors may have no
 * instruction for that, and then a table of nibbles is faster than the compiler's library. */
INLINE int64_t vector_count_bits(uint64_t bits)
{
#ifndef __POPCNT__
    if (VECTOR_BYTES == 16) {
        const uint64_t by_nibble = UINT64_C(0x4332322132212110);
        int64_t count = 0;
#pragma GCC unroll 4
        for (int shift = 0; shift < 16; shift += 4)
            count += (int64_t)(by_nibble >> 4 * (bits >> shift & 15) & 15);
        return count;
    }
#endif
    return __builtin_popcountll(bits);
}

/* Swaps each group of `bytes` bytes with its neighbour. `bytes` must be a power of two. */
INLINE vector vector_swap(vector value, int bytes)
{
    if (bytes == 1)
        return (vector)((vector_u16)value << 8 | (vector_u16)value >> 8);
    if (bytes == 2)
        return value << 16 | value >> 16;
    return vector_pick(value, value, vector_word_numbers() ^ (unsigned)(bytes / 4));
}

/* Widens to float32 the lower or the `upper` half of `value`, whose `dtype` is a 16-bit float. */
INLINE vector_f32 vector_widen(vector value, bool upper, xg_dtype dtype)
{
    return dtype == XG_FLOAT16 ? vector_widen_f16(value, upper)
                               : (vector_f32)(vector_widen_u16(value, upper) << 16);
}

INLINE vector nan_lanes(vector_f32 value)
{
    return (vector)(value != value); /* NOLINT(misc-redundant-expression) */
}

/* Makes each NaN quiet and clears its lower half. Otherwise, rounding to bfloat16 could carry it into
 * infinity or into the sign. */
INLINE vector_f32 make_nans_exact(vector_f32 value)
{
    return (vector_f32)vector_choose(nan_lanes(value), ((vector)value | 0x400000) & 0xffff0000,
                                     (vector)value);
}

/* Narrows any two vectors of float32 to the 16-bit float `dtype`. */
INLINE vector vector_narrow(vector_f32 lower, vector_f32 upper, xg_dtype dtype)
{
    if (dtype == XG_FLOAT16)
        return vector_narrow_f16(lower, upper);
    if (__builtin_expect(vector_any(nan_lanes(lower + upper)), false))
        lower = make_nans_exact(lower), upper = make_nans_exact(upper);
    return vector_narrow_bf16(lower, upper);
}

#endif
