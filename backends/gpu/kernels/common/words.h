/* Elements that lie side by side in an array of 32-bit words, as they do in memory. On a GPU every index is
 * a constant after inlining, so the array stays in registers. `width` is the bytes in an element. */

INLINE vec16 element_in(const uint32_t *words, uint32_t i, int width)
{
    const uint32_t *word = &words[i * width / 4];
    if (width < 4)
        return vec16_of(*word >> i * width % 4 * 8 & ((1u << width * 8) - 1), 0);
    return vec16_of(width == 8 ? word[0] | (uint64_t)word[1] << 32 : word[0], 0);
}

INLINE compute_t value_in(const uint32_t *words, uint32_t i, int dtype)
{
    if (dtype == XG_GPU_BFLOAT16)
        return bfloat16_in(words[i / 2], i % 2);
    return widen(element_in(words, i, dtype_width(dtype)), dtype);
}

/* Sets element `i`. The elements that share a word must be set in order, since the first one clears it. */
INLINE void set_element(uint32_t *words, uint32_t i, int width, vec16 element)
{
    uint32_t *word = &words[i * width / 4], shift = i * width % 4 * 8;
    word[0] = shift ? word[0] | element.words[0] << shift : element.words[0];
    if (width == 8)
        word[1] = element.words[1];
}

/* Returns the bytes in each access to `count` elements, which is also the alignment that they need. A CPU's
 * compiler merges neighbouring accesses by itself, at any address. */
INLINE int access_size(int count, int width)
{
    return GROUP_SIZE == 1 ? width : count * width < XG_GPU_VEC_BYTES ? count * width : XG_GPU_VEC_BYTES;
}

INLINE vec16 vec16_in(const uint32_t *words, int i)
{
    vec16 p = {{words[4 * i], words[4 * i + 1], words[4 * i + 2], words[4 * i + 3]}};
    return p;
}

INLINE void set_vec16(uint32_t *words, int i, vec16 p)
{
    UNROLLED
    for (int j = 0; j < 4; j++)
        words[4 * i + j] = p.words[j];
}

INLINE void load_words(uint32_t *words, GLOBAL const char *address, int count, int width)
{
    const int size = access_size(count, width);
    UNROLLED
    for (int i = 0; i < count * width / size; i++) {
        if (size < XG_GPU_VEC_BYTES)
            set_element(words, i, size, load_bytes(address + i * size, size));
        else
            set_vec16(words, i, load_bytes(address + i * size, size));
    }
}

INLINE void store_words(GLOBAL char *address, const uint32_t *words, int count, int width)
{
    const int size = access_size(count, width);
    UNROLLED
    for (int i = 0; i < count * width / size; i++)
        store_bytes(address + i * size,
                    size < XG_GPU_VEC_BYTES ? element_in(words, i, size) : vec16_in(words, i), size);
}

/* Rounds `count` values to `dtype`, into `words`. A GPU converts two 16-bit floats in one instruction. */
INLINE void narrow_words(uint32_t *words, const compute_t *values, int count, int dtype)
{
    UNROLLED
    for (int i = 0; i < count; i++) {
        if (dtype_width(dtype) != 2)
            set_element(words, i, dtype_width(dtype), narrow(values[i], dtype));
        else if (i % 2)
            words[i / 2] = dtype == XG_GPU_FLOAT16 ? float16_pair_bits(values[i - 1], values[i])
                                                   : bfloat16_pair_bits(values[i - 1], values[i]);
    }
}
