/* The functions of interface.h for AVX2, with FMA, F16C and BMI2. */
#define VECTOR_BYTES 32
#include "backends/cpu/simd/shuffle_compress.h"

#include <immintrin.h>

INLINE vector vector_load_raised(const void *from)
{
    const vector shuffle = (vector){0, 1, 2, 3, 4, 5, 6, 7} * 0x02020000 + 0x0100ffff;
    return (vector)_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(_mm_loadu_si128(from)),
                                       (__m256i)shuffle);
}

INLINE vector vector_load_half(const void *from)
{
    return (vector)_mm256_castsi128_si256(_mm_loadu_si128(from));
}

INLINE void vector_store_half(void *to, vector value)
{
    _mm_storeu_si128(to, _mm256_castsi256_si128((__m256i)value));
}

INLINE void vector_store_nontemporal(void *to, vector value)
{
    _mm256_stream_si256(to, (__m256i)value);
}

INLINE void vector_store_fence(void)
{
    _mm_sfence();
}

INLINE vector vector_false_lanes(const uint8_t *mask, int width)
{
    const __m256i zero = _mm256_setzero_si256();
    if (width == 1)
        return (vector)_mm256_cmpeq_epi8(_mm256_loadu_si256((const void *)mask), zero);
    __m128i bytes = (__m128i)vec16_load(mask, VECTOR_BYTES / width);
    if (width == 2)
        return (vector)_mm256_cmpeq_epi16(_mm256_cvtepu8_epi16(bytes), zero);
    if (width == 4)
        return (vector)_mm256_cmpeq_epi32(_mm256_cvtepu8_epi32(bytes), zero);
    if (width == 16)
        bytes = _mm_unpacklo_epi8(bytes, bytes);
    return (vector)_mm256_cmpeq_epi64(_mm256_cvtepu8_epi64(bytes), zero);
}

INLINE uint64_t mask_bits(const uint8_t *mask)
{
    uint32_t lower = (uint32_t)_mm256_movemask_epi8((__m256i)vector_false_lanes(mask, 1));
    uint32_t upper = (uint32_t)_mm256_movemask_epi8((__m256i)vector_false_lanes(mask + 32, 1));
    return ~((uint64_t)upper << 32 | lower);
}

INLINE vec16 vec16_shuffle(vec16 bytes, vec16 shuffle)
{
    return (vec16)_mm_shuffle_epi8((__m128i)bytes, (__m128i)shuffle);
}

/* Returns a shuffle of words. AVX2 can move words across the middle of a vector, but not bytes, so narrower
 * lanes go a vec16 at a time. */
INLINE __m256i word_shuffle(shuffle_direction direction, uint64_t bits, int width)
{
    return _mm256_cvtepi8_epi32((__m128i)*shuffle_for(direction, (unsigned)bits, width / 4));
}

INLINE void vector_compress(char *to, const char *from, uint64_t bits, int width)
{
    if (width < 4) {
        compress_by_shuffles(to, from, bits, width);
        return;
    }
    __m256i lanes = _mm256_loadu_si256((const void *)from);
    _mm256_storeu_si256((void *)to,
                        _mm256_permutevar8x32_epi32(lanes, word_shuffle(COMPRESS, bits, width)));
}

INLINE vector vector_expand(const char *from, uint64_t bits, int width)
{
    if (width < 4)
        return expand_by_shuffles(from, bits, width);
    __m256i shuffle = word_shuffle(EXPAND, bits, width);
    __m256i lanes = _mm256_permutevar8x32_epi32(_mm256_loadu_si256((const void *)from), shuffle);
    return (vector)_mm256_andnot_si256(_mm256_srai_epi32(shuffle, 31), lanes);
}

INLINE vector vector_from_vec16s(const vec16 vec16s[VEC16_COUNT])
{
    return (vector)_mm256_set_m128i((__m128i)vec16s[1], (__m128i)vec16s[0]);
}

INLINE __m128i half_of(vector value, bool upper)
{
    return upper ? _mm256_extracti128_si256((__m256i)value, 1) : _mm256_castsi256_si128((__m256i)value);
}

INLINE vec16 vector_to_vec16(vector value, int index)
{
    return (vec16)half_of(value, index);
}

INLINE vector vector_widen_u16(vector value, bool upper)
{
    return (vector)_mm256_cvtepu16_epi32(half_of(value, upper));
}

INLINE vector vector_narrow_bf16(vector_f32 lower, vector_f32 upper)
{
    __m256i interleaved = _mm256_packus_epi32((__m256i)(round_upper_half(lower) >> 16),
                                              (__m256i)(round_upper_half(upper) >> 16));
    return (vector)_mm256_permute4x64_epi64(interleaved, _MM_SHUFFLE(3, 1, 2, 0));
}

INLINE vector_f32 vector_widen_f16(vector value, bool upper)
{
    return _mm256_cvtph_ps(half_of(value, upper));
}

INLINE vector vector_narrow_f16(vector_f32 lower, vector_f32 upper)
{
    return (vector)_mm256_set_m128i(_mm256_cvtps_ph(upper, _MM_FROUND_TO_NEAREST_INT),
                                    _mm256_cvtps_ph(lower, _MM_FROUND_TO_NEAREST_INT));
}

INLINE bool vector_any(vector condition)
{
    return _mm256_movemask_ps((__m256)condition) != 0;
}

INLINE vector vector_choose(vector condition, vector if_set, vector if_clear)
{
    return (vector)_mm256_blendv_ps((__m256)if_clear, (__m256)if_set, (__m256)condition);
}

INLINE vector vector_multiply_add(vector a, vector b, vector c, int width)
{
    return width == 4 ? (vector)_mm256_fmadd_ps((__m256)a, (__m256)b, (__m256)c)
                      : (vector)_mm256_fmadd_pd((__m256d)a, (__m256d)b, (__m256d)c);
}

INLINE vector vector_maximum(vector a, vector b, int width)
{
    return width == 4 ? (vector)_mm256_max_ps((__m256)a, (__m256)b)
                      : (vector)_mm256_max_pd((__m256d)a, (__m256d)b);
}

INLINE vector vector_minimum(vector a, vector b, int width)
{
    return width == 4 ? (vector)_mm256_min_ps((__m256)a, (__m256)b)
                      : (vector)_mm256_min_pd((__m256d)a, (__m256d)b);
}

INLINE vector vector_square_root(vector a, int width)
{
    return width == 4 ? (vector)_mm256_sqrt_ps((__m256)a) : (vector)_mm256_sqrt_pd((__m256d)a);
}
