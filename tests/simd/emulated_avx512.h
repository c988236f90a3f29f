/* Compiles the real avx512.h over intrinsics that need no AVX-512. Most are SIMDe's. Those that it lacks
 * are written lane by lane, from their definitions in Intel's manual. */
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <immintrin.h>
#include <simde/x86/avx512.h>
#include <stdint.h>
#include <string.h>

typedef union zmm {
    simde__m512i whole;
    simde__m256i halves[2];
    simde__m128i quarters[4];
    uint8_t u8[64];
    uint16_t u16[32];
    uint32_t u32[16];
} zmm;

static inline simde__m512i zero_extend(zmm from, size_t from_width, size_t to_width)
{
    zmm to = {0};
    for (size_t i = 0; i < sizeof to / to_width; i++)
        memcpy(to.u8 + i * to_width, from.u8 + i * from_width, from_width);
    return to.whole;
}

static inline uint32_t above_16(zmm a, zmm b)
{
    uint32_t bits = 0;
    for (int i = 0; i < 32; i++)
        bits |= (uint32_t)(a.u16[i] > b.u16[i]) << i;
    return bits;
}

/* SIMDe's version adds signed numbers, whose overflow is undefined. */
static inline simde__m512i add_16(zmm to, uint32_t bits, zmm a, zmm b)
{
    for (int i = 0; i < 32; i++)
        if (bits >> i & 1)
            to.u16[i] = (uint16_t)(a.u16[i] + b.u16[i]);
    return to.whole;
}

static inline simde__m512i expand_32(zmm to, unsigned bits, zmm from)
{
    for (int i = 0, next = 0; i < 16; i++)
        if (bits >> i & 1)
            to.u32[i] = from.u32[next++];
    return to.whole;
}

static inline simde__m512 widen_halves(zmm from)
{
    zmm to = {
        .halves = {(__m256i)_mm256_cvtph_ps(from.quarters[0]), (__m256i)_mm256_cvtph_ps(from.quarters[1])}};
    return (simde__m512)to.whole;
}

static inline simde__m256i keep_16(unsigned bits, zmm from)
{
    for (int i = 0; i < 16; i++)
        if (!(bits >> i & 1))
            from.u16[i] = 0;
    return from.halves[0];
}

/* Like the instruction, it faults unless the address is aligned. */
static inline void store_aligned(void *to, zmm value)
{
    if ((uintptr_t)to % sizeof value != 0)
        __builtin_trap();
    memcpy(to, &value, sizeof value);
}

#define WHOLE_LANES(value) ((zmm){.whole = (simde__m512i)(value)})
#define NARROW_HALF(value, half, rounding)                                                                 \
    _mm256_cvtps_ph((__m256)WHOLE_LANES(value).halves[half], rounding)

/* NOLINTBEGIN(bugprone-reserved-identifier) */
#undef _mm512_cvtepu8_epi16
#undef _mm512_cvtepu8_epi32
#undef _mm512_cvtepu8_epi64
#undef _mm512_cvtepu16_epi32
#undef _mm512_cmpeq_epi16_mask
#undef _mm512_cmpgt_epu16_mask
#undef _mm512_mask_add_epi16
#undef _mm512_mask_expand_epi32
#undef _mm512_cvtph_ps
#undef _mm512_maskz_cvtps_ph
#undef _mm512_stream_si512
#define _mm512_cvtepu8_epi16(a) zero_extend((zmm){.halves = {a}}, 1, 2)
#define _mm512_cvtepu8_epi32(a) zero_extend((zmm){.quarters = {a}}, 1, 4)
#define _mm512_cvtepu8_epi64(a) zero_extend((zmm){.quarters = {a}}, 1, 8)
#define _mm512_cvtepu16_epi32(a) zero_extend((zmm){.halves = {a}}, 2, 4)
#define _mm512_cmpeq_epi16_mask(a, b) (~(_mm512_cmpgt_epu16_mask(a, b) | _mm512_cmpgt_epu16_mask(b, a)))
#define _mm512_cmpgt_epu16_mask(a, b) above_16(WHOLE_LANES(a), WHOLE_LANES(b))
#define _mm512_mask_add_epi16(rest, bits, a, b)                                                            \
    add_16(WHOLE_LANES(rest), bits, WHOLE_LANES(a), WHOLE_LANES(b))
#define _mm512_mask_expand_epi32(rest, bits, a) expand_32(WHOLE_LANES(rest), bits, WHOLE_LANES(a))
#define _mm512_cvtph_ps(a) widen_halves((zmm){.halves = {a}})
#define _mm512_maskz_cvtps_ph(bits, a, rounding)                                                           \
    keep_16(bits, (zmm){.quarters = {NARROW_HALF(a, 0, rounding), NARROW_HALF(a, 1, rounding)}})
#define _mm512_stream_si512(to, a) store_aligned(to, WHOLE_LANES(a))
/* NOLINTEND(bugprone-reserved-identifier) */

#include "backends/cpu/simd/avx512.h"
