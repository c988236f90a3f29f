/* The functions of interface.h for AArch64's Advanced SIMD. */
#define VECTOR_BYTES 16
#include "backends/cpu/simd/narrow_vectors.h"
#include "backends/cpu/simd/shuffle_compress.h"

#include <arm_neon.h>

INLINE vector vector_load_raised(const void *from)
{
    return (vector)vshll_n_u16((uint16x4_t)vld1_u8(from), 16);
}

INLINE vector vector_false_lanes(const uint8_t *mask, int width)
{
    vec16 bytes = (vec16)vceqzq_u8((uint8x16_t)vec16_load(mask, VECTOR_BYTES / width));
    return (vector)vec16_repeat_each(bytes, 1, width);
}

/* Turns each true byte of `mask` into its bit's value within a group of eight, so that adding the group
 * gives its bits. */
INLINE uint8x16_t weigh_bytes(const uint8_t *mask)
{
    const uint8x16_t weights = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
    uint8x16_t bytes = vld1q_u8(mask);
    return vandq_u8(vtstq_u8(bytes, bytes), weights);
}

INLINE uint64_t mask_bits(const uint8_t *mask)
{
    uint8x16_t fours = vpaddq_u8(vpaddq_u8(weigh_bytes(mask), weigh_bytes(mask + 16)),
                                 vpaddq_u8(weigh_bytes(mask + 32), weigh_bytes(mask + 48)));
    return vgetq_lane_u64(vreinterpretq_u64_u8(vpaddq_u8(fours, fours)), 0);
}

INLINE vec16 vec16_shuffle(vec16 bytes, vec16 shuffle)
{
    return (vec16)vqtbl1q_u8((uint8x16_t)bytes, (uint8x16_t)shuffle);
}

INLINE void vector_compress(char *to, const char *from, uint64_t bits, int width)
{
    compress_by_shuffles(to, from, bits, width);
}

INLINE vector vector_expand(const char *from, uint64_t bits, int width)
{
    return expand_by_shuffles(from, bits, width);
}

INLINE vector vector_widen_u16(vector value, bool upper)
{
    uint16x8_t lanes = (uint16x8_t)value;
    return (vector)(upper ? vmovl_high_u16(lanes) : vmovl_u16(vget_low_u16(lanes)));
}

INLINE vector vector_narrow_bf16(vector_f32 lower, vector_f32 upper)
{
    return (vector)vuzp2q_u16((uint16x8_t)round_upper_half(lower), (uint16x8_t)round_upper_half(upper));
}

INLINE vector_f32 vector_widen_f16(vector value, bool upper)
{
    float16x8_t lanes = vreinterpretq_f16_u32((uint32x4_t)value);
    return (vector_f32)(upper ? vcvt_high_f32_f16(lanes) : vcvt_f32_f16(vget_low_f16(lanes)));
}

INLINE vector vector_narrow_f16(vector_f32 lower, vector_f32 upper)
{
    float16x8_t lanes = vcvt_high_f16_f32(vcvt_f16_f32((float32x4_t)lower), (float32x4_t)upper);
    return (vector)vreinterpretq_u32_f16(lanes);
}

INLINE bool vector_any(vector condition)
{
    return vmaxvq_u32((uint32x4_t)condition) != 0;
}

INLINE vector vector_choose(vector condition, vector if_set, vector if_clear)
{
    return (vector)vbslq_u32((uint32x4_t)condition, (uint32x4_t)if_set, (uint32x4_t)if_clear);
}

INLINE vector vector_multiply_add(vector a, vector b, vector c, int width)
{
    return width == 4 ? (vector)vfmaq_f32((float32x4_t)c, (float32x4_t)a, (float32x4_t)b)
                      : (vector)vfmaq_f64((float64x2_t)c, (float64x2_t)a, (float64x2_t)b);
}

INLINE vector vector_square_root(vector a, int width)
{
    return width == 4 ? (vector)vsqrtq_f32((float32x4_t)a) : (vector)vsqrtq_f64((float64x2_t)a);
}
