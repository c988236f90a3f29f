/* Choosing elements by a mask, and adding to an output that accumulates. */
#include "backends/gpu/kernels/common/compute.h"

/* Returns a word with the top bit set in each byte of `word` that is not zero. */
INLINE uint32_t true_bytes(uint32_t word)
{
    return (((word & 0x7f7f7f7f) + 0x7f7f7f7f) | word) & 0x80808080;
}

/* Turns one mask byte for each element into a vector whose true elements have all their bits set. `invert`
 * swaps true and false. */
INLINE vec16 widen_mask(vec16 bytes, bool invert)
{
    vec16 ones;
    UNROLLED
    for (uint32_t i = 0; i < 4; i++) {
        if (WIDTH == 1)
            ones.words[i] = (true_bytes(bytes.words[i]) >> 7) * 0xff;
        else if (WIDTH == 2)
            ones.words[i] = (extract(bytes, 2 * i, 1).words[0] ? 0xffffu : 0) |
                            (extract(bytes, 2 * i + 1, 1).words[0] ? 0xffff0000u : 0);
        else
            ones.words[i] = bytes.words[0] & 0xffu << i * 4 / WIDTH * 8 ? ~0u : 0;
        if (invert)
            ones.words[i] = ~ones.words[i];
    }
    return ones;
}

INLINE vec16 load_mask(view mask, range elements)
{
    return widen_mask(load_range(mask, elements, 1, VEC_LENGTH), is(mask, XG_GPU_INVERTED));
}

/* A GPU has an instruction that chooses between two words. On a CPU the choice would become a branch. */
INLINE uint32_t blend_words(uint32_t ones, uint32_t if_true, uint32_t if_false)
{
#if WIDTH >= 4 && GROUP_SIZE > 1
    return ones ? if_true : if_false;
#else
    return (if_true & ones) | (if_false & ~ones);
#endif
}

INLINE vec16 blend(vec16 ones, vec16 if_true, vec16 if_false)
{
    UNROLLED
    for (int i = 0; i < 4; i++)
        ones.words[i] = blend_words(ones.words[i], if_true.words[i], if_false.words[i]);
    return ones;
}

INLINE uint32_t add_floats(uint32_t a, uint32_t b, int dtype)
{
    return float_bits(float_value(a, dtype) + float_value(b, dtype), dtype);
}

/* Returns the bits of a + b, for two elements of `dtype`. If WIDTH is 16, `a` and `b` are one component
 * each. */
INLINE uint64_t add_bits(uint64_t a, uint64_t b, int dtype)
{
    if (WIDTH == 1 && dtype == XG_GPU_BOOL)
        return (a | b) != 0;
    if (WIDTH == 2 && dtype != XG_GPU_INT16)
        return dtype == XG_GPU_FLOAT16 ? add_floats((uint32_t)a, (uint32_t)b, XG_GPU_FLOAT16)
                                       : add_floats((uint32_t)a, (uint32_t)b, XG_GPU_BFLOAT16);
    if (WIDTH == 4 && dtype == XG_GPU_FLOAT32)
        return add_floats((uint32_t)a, (uint32_t)b, XG_GPU_FLOAT32);
    if (WIDTH == 8 && dtype == XG_GPU_COMPLEX64)
        return add_floats((uint32_t)a, (uint32_t)b, XG_GPU_FLOAT32) |
               (uint64_t)add_floats((uint32_t)(a >> 32), (uint32_t)(b >> 32), XG_GPU_FLOAT32) << 32;
#if XG_FP64
    if (WIDTH >= 8 && dtype != XG_GPU_INT64)
        return float64_bits(float64_value(a) + float64_value(b));
#endif
    return low_bits(extract(vec16_of(a + b, 0), 0, WIDTH));
}

/* Stores `p` in the `elements` of `out`, or adds it to them in `dtype` if `out` accumulates. */
INLINE void store_or_add(view out, range elements, vec16 p, int dtype)
{
    if (is(out, XG_GPU_ACCUMULATE)) {
        const int width = WIDTH < 8 ? WIDTH : 8;
        vec16 old = load_data(out, elements), sum = vec16_of(0, 0);
        UNROLLED
        for (int j = 0; j < XG_GPU_VEC_BYTES / width; j++) {
            uint64_t bits =
                add_bits(low_bits(extract(old, j, width)), low_bits(extract(p, j, width)), dtype);
            sum = insert(sum, j, vec16_of(bits, 0), width);
        }
        p = sum;
    }
    store_data(out, elements, p);
}
