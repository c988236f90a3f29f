/* The functions of interface.h for AVX-512 F, BW, DQ and VL. Every processor with AVX-512 since Skylake and
 * Zen 4 has those four. */
#define VECTOR_BYTES 64
#include "backends/cpu/simd/shuffle_compress.h"

#include <immintrin.h>

#define WORD_NUMBERS ((vector){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15})

INLINE vector vector_load_raised(const void *from)
{
    return (vector)_mm512_maskz_permutexvar_epi16(0xaaaaaaaa, (__m512i)(WORD_NUMBERS << 16),
                                                  (__m512i)vector_load_half(from));
}

INLINE vector vector_load_half(const void *from)
{
    return (vector)_mm512_castsi256_si512(_mm256_loadu_si256(from));
}

INLINE void vector_store_half(void *to, vector value)
{
    _mm256_storeu_si256(to, _mm512_castsi512_si256((__m512i)value));
}

INLINE void vector_store_nontemporal(void *to, vector value)
{
    _mm512_stream_si512(to, (__m512i)value);
}

INLINE void vector_store_fence(void)
{
    _mm_sfence();
}

INLINE vector vector_false_lanes(const uint8_t *mask, int width)
{
    const __m512i zero = _mm512_setzero_si512();
    if (width == 1)
        return (vector)_mm512_movm_epi8(_mm512_cmpeq_epi8_mask(_mm512_loadu_si512(mask), zero));
    if (width == 2) {
        __m512i lanes = _mm512_cvtepu8_epi16(_mm256_loadu_si256((const void *)mask));
        return (vector)_mm512_movm_epi16(_mm512_cmpeq_epi16_mask(lanes, zero));
    }
    __m128i bytes = (__m128i)vec16_load(mask, VECTOR_BYTES / width);
    if (width == 4)
        return (vector)_mm512_movm_epi32(_mm512_cmpeq_epi32_mask(_mm512_cvtepu8_epi32(bytes), zero));
    if (width == 16)
        bytes = _mm_unpacklo_epi8(bytes, bytes);
    return (vector)_mm512_movm_epi64(_mm512_cmpeq_epi64_mask(_mm512_cvtepu8_epi64(bytes), zero));
}

INLINE uint64_t mask_bits(const uint8_t *mask)
{
    __m512i bytes = _mm512_loadu_si512(mask);
    return _mm512_test_epi8_mask(bytes, bytes);
}

INLINE vec16 vec16_shuffle(vec16 bytes, vec16 shuffle)
{
    return (vec16)_mm_shuffle_epi8((__m128i)bytes, (__m128i)shuffle);
}

/* Turns `bits`, with one for each lane, into one for each word. Requires width >= 4. */
INLINE __mmask16 word_bits(uint64_t bits, int width)
{
    unsigned own = (unsigned)bits;
    return (__mmask16)(width == 4   ? own
                       : width == 8 ? _pdep_u32(own, 0x5555) * 0x3
                                    : _pdep_u32(own, 0x1111) * 0xf);
}

INLINE __m256i half_of(vector value, bool upper)
{
    return upper ? _mm512_extracti64x4_epi64((__m512i)value, 1) : _mm512_castsi512_si256((__m512i)value);
}

/* These two gather the lower or the upper 16 bits of each word of `a`, and then of `b`. */
INLINE __m512i lower_halves(__m512i a, __m512i b)
{
    return _mm512_permutex2var_epi16(a, (__m512i)(WORD_NUMBERS * 0x40004 + 0x20000), b);
}

INLINE __m512i upper_halves(__m512i a, __m512i b)
{
    return _mm512_permutex2var_epi16(a, (__m512i)(WORD_NUMBERS * 0x40004 + 0x30001), b);
}

INLINE vector concatenate_halves(__m256i lower, __m256i upper)
{
    return (vector)_mm512_inserti64x4(_mm512_castsi256_si512(lower), upper, 1);
}

/* On Zen, the zeroing forms of these two instructions wait for their register's previous value, and the
 * form that stores is many times slower. So both use the merging form. The empty asm keeps the compiler
 * from seeing the zeros and choosing the zeroing form after all. */
INLINE __m512i compress_words(__mmask16 bits, __m512i lanes)
{
    return _mm512_mask_compress_epi32(lanes, bits, lanes);
}

INLINE __m512i expand_words(__mmask16 bits, __m512i lanes)
{
    __m512i zero = _mm512_setzero_si512();
#ifdef __AVX512F__
    __asm__("" : "+v"(zero));
#endif
    return _mm512_mask_expand_epi32(zero, bits, lanes);
}

/* Compressing 16-bit lanes would need VBMI2, so they are widened to words first. */
INLINE __m512i load_widened(const char *from)
{
    return _mm512_cvtepu16_epi32(_mm256_loadu_si256((const void *)from));
}

INLINE void vector_compress(char *to, const char *from, uint64_t bits, int width)
{
    if (width == 1) {
        compress_by_shuffles(to, from, bits, width);
    } else if (width == 2) {
        vector both =
            (vector)lower_halves(compress_words((__mmask16)bits, load_widened(from)),
                                 compress_words((__mmask16)(bits >> 16), load_widened(from + 32)));
        vector_store_half(to, both);
        _mm256_storeu_si256((void *)(to + INT64_C(2) * __builtin_popcount((uint16_t)bits)),
                            half_of(both, true));
    } else {
        _mm512_storeu_si512(to, compress_words(word_bits(bits, width), _mm512_loadu_si512(from)));
    }
}

INLINE vector vector_expand(const char *from, uint64_t bits, int width)
{
    if (width == 1)
        return expand_by_shuffles(from, bits, width);
    if (width > 2)
        return (vector)expand_words(word_bits(bits, width), _mm512_loadu_si512(from));
    const char *next = from + INT64_C(2) * __builtin_popcount((uint16_t)bits);
    return (vector)lower_halves(expand_words((__mmask16)bits, load_widened(from)),
                                expand_words((__mmask16)(bits >> 16), load_widened(next)));
}

INLINE vector vector_from_vec16s(const vec16 vec16s[VEC16_COUNT])
{
    return concatenate_halves(_mm256_set_m128i((__m128i)vec16s[1], (__m128i)vec16s[0]),
                              _mm256_set_m128i((__m128i)vec16s[3], (__m128i)vec16s[2]));
}

INLINE vec16 vector_to_vec16(vector value, int index)
{
    __m256i half = half_of(value, index / 2);
    return (vec16)(index % 2 ? _mm256_extracti128_si256(half, 1) : _mm256_castsi256_si128(half));
}

INLINE vector vector_widen_u16(vector value, bool upper)
{
    return (vector)_mm512_cvtepu16_epi32(half_of(value, upper));
}

/* Separating the kept halves from the lost ones first lets one rounding serve both vectors. */
INLINE vector vector_narrow_bf16(vector_f32 lower, vector_f32 upper)
{
    __m512i kept = upper_halves((__m512i)lower, (__m512i)upper),
            lost = lower_halves((__m512i)lower, (__m512i)upper);
    __m512i broken_ties = (__m512i)((vector)lost | ((vector)kept & 0x10001));
    return (vector)_mm512_mask_add_epi16(kept,
                                         _mm512_cmpgt_epu16_mask(broken_ties, _mm512_set1_epi16(INT16_MIN)),
                                         kept, _mm512_set1_epi16(1));
}

INLINE vector_f32 vector_widen_f16(vector value, bool upper)
{
    return _mm512_cvtph_ps(half_of(value, upper));
}

INLINE vector vector_narrow_f16(vector_f32 lower, vector_f32 upper)
{
    return concatenate_halves(_mm512_maskz_cvtps_ph(0xffff, lower, _MM_FROUND_TO_NEAREST_INT),
                              _mm512_maskz_cvtps_ph(0xffff, upper, _MM_FROUND_TO_NEAREST_INT));
}

INLINE bool vector_any(vector condition)
{
    return _mm512_movepi32_mask((__m512i)condition) != 0;
}

INLINE vector vector_choose(vector condition, vector if_set, vector if_clear)
{
    return (condition & if_set) | (~condition & if_clear);
}

INLINE vector vector_multiply_add(vector a, vector b, vector c, int width)
{
    return width == 4 ? (vector)_mm512_fmadd_ps((__m512)a, (__m512)b, (__m512)c)
                      : (vector)_mm512_fmadd_pd((__m512d)a, (__m512d)b, (__m512d)c);
}

INLINE vector vector_maximum(vector a, vector b, int width)
{
    return width == 4 ? (vector)_mm512_max_ps((__m512)a, (__m512)b)
                      : (vector)_mm512_max_pd((__m512d)a, (__m512d)b);
}

INLINE vector vector_minimum(vector a, vector b, int width)
{
    return width == 4 ? (vector)_mm512_min_ps((__m512)a, (__m512)b)
                      : (vector)_mm512_min_pd((__m512d)a, (__m512d)b);
}

INLINE vector vector_square_root(vector a, int width)
{
    return width == 4 ? (vector)_mm512_sqrt_ps((__m512)a) : (vector)_mm512_sqrt_pd((__m512d)a);
}
