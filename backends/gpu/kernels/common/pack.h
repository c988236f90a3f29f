/* Packs: up to 16 bytes of consecutive elements of the nest, in registers. A pack moves in one access
 * where strides and address allow, and holds the same elements where they don't, so no result depends on
 * an address. Where speed matters, `width`, `size` and `capacity` are constants once these are inlined. */
#include "backends/gpu/kernels/common/nest.h"

#define WIDTH_OF(dtype)                                                                                    \
    ((dtype) <= XG_GPU_UINT8                                                              ? 1              \
     : (dtype) == XG_GPU_INT16 || (dtype) == XG_GPU_FLOAT16 || (dtype) == XG_GPU_BFLOAT16 ? 2              \
     : (dtype) == XG_GPU_INT32 || (dtype) == XG_GPU_FLOAT32                               ? 4              \
     : (dtype) == XG_GPU_COMPLEX128                                                       ? 16             \
                                                                                          : 8)

/* Bytes in an element of this variant, and elements in a pack. */
#define WIDTH WIDTH_OF(XG_VARIANT)
#define PACK (XG_GPU_PACK_BYTES / WIDTH)

typedef struct pack {
    uint32_t words[4];
} pack;

/* Up to a pack's worth of consecutive elements. */
typedef struct piece {
    uint64_t first;
    uint32_t count;
} piece;

INLINE pack pack_of(uint64_t low, uint64_t high)
{
    pack p = {{(uint32_t)low, (uint32_t)(low >> 32), (uint32_t)high, (uint32_t)(high >> 32)}};
    return p;
}

INLINE uint64_t low_bits(pack p)
{
    return p.words[0] | (uint64_t)p.words[1] << 32;
}

/* Chooses among registers, where an index that is no constant would put the pack in memory. */
INLINE uint32_t word_at(pack p, uint32_t i)
{
    return i == 0 ? p.words[0] : i == 1 ? p.words[1] : i == 2 ? p.words[2] : p.words[3];
}

/* Element j, as the only one of a pack. */
INLINE pack extract(pack p, uint32_t j, int width)
{
    pack element = pack_of(0, 0);
    if (width < 4)
        element.words[0] = word_at(p, j * width / 4) >> (j * width % 4 * 8) & (width == 1 ? 0xff : 0xffff);
    UNROLLED
    for (int i = 0; i < 4; i++)
        if (i < width / 4)
            element.words[i] = word_at(p, j * width / 4 + i);
    return element;
}

/* Sets element j, which must be zero so far. */
INLINE pack insert(pack p, uint32_t j, pack element, int width)
{
    UNROLLED
    for (uint32_t i = 0; i < 4; i++) {
        if (width < 4)
            p.words[i] |= i == j * width / 4 ? element.words[0] << (j * width % 4 * 8) : 0;
        else if (i * 4 / width == j)
            p.words[i] = word_at(element, i * 4 % width / 4);
    }
    return p;
}

INLINE bool is_aligned(GLOBAL const char *address, int size)
{
    return ((uint32_t)(uintptr_t)address & (size - 1)) == 0;
}

INLINE pack pack_from(quad q)
{
    pack p = {{q.x, q.y, q.z, q.w}};
    return p;
}

INLINE quad quad_from(pack p)
{
    quad q;
    q.x = p.words[0];
    q.y = p.words[1];
    q.z = p.words[2];
    q.w = p.words[3];
    return q;
}

INLINE pack load_bytes(GLOBAL const char *address, int size)
{
    if (size == 16)
        return pack_from(*(GLOBAL const quad *)address);
    return pack_of(size == 8   ? *(GLOBAL const uint64_t *)address
                   : size == 4 ? *(GLOBAL const uint32_t *)address
                   : size == 2 ? *(GLOBAL const uint16_t *)address
                               : *(GLOBAL const uint8_t *)address,
                   0);
}

INLINE void store_bytes(GLOBAL char *address, pack p, int size)
{
    if (size == 16) {
        *(GLOBAL quad *)address = quad_from(p);
    } else if (size == 8) {
        *(GLOBAL uint64_t *)address = low_bits(p);
    } else if (size == 4) {
        *(GLOBAL uint32_t *)address = p.words[0];
    } else if (size == 2) {
        *(GLOBAL uint16_t *)address = (uint16_t)p.words[0];
    } else {
        *(GLOBAL uint8_t *)address = (uint8_t)p.words[0];
    }
}

INLINE pack load_element(view v, uint64_t index, int width)
{
    return load_bytes(locate(v, index, width), width);
}

INLINE void store_element(view v, uint64_t index, pack element, int width)
{
    store_bytes(locate(v, index, width), element, width);
}

/* Whether the pack at any multiple of its capacity is that many elements in, and aligned. */
INLINE bool is_dense(view v, int width, int capacity)
{
    return is(v, XG_GPU_DENSE) && is_aligned(v.data, width * capacity);
}

INLINE bool is_repeated(view v)
{
    return v.operand->jumps[0] == 0;
}

/* Whether that pack is one access: elements side by side and aligned, or a repeated one. */
INLINE bool is_regular(view v, int width, uint32_t capacity)
{
    return v.operand->grain >= capacity && (is_repeated(v) || is_aligned(v.data, width * capacity));
}

INLINE bool is_one_access(view v, piece part, int width, uint32_t capacity)
{
    bool whole = part.count == capacity && (uint32_t)part.first % capacity == 0;
    return capacity == 1 || (whole && is_regular(v, width, capacity));
}

/* A pack that is full of one element. */
INLINE pack repeated(pack element, int width)
{
    pack p;
    element.words[0] *= width == 1 ? 0x01010101 : width == 2 ? 0x00010001 : 1;
    UNROLLED
    for (int i = 0; i < 4; i++)
        p.words[i] = element.words[i * 4 % width / 4];
    return p;
}

/* Bytes beyond the capacity are unspecified. */
INLINE pack load_regular(view v, int64_t offset, int width, uint32_t capacity)
{
    if (is_repeated(v))
        return repeated(load_bytes(v.data + offset * width, width), width);
    return load_bytes(v.data + offset * width, width * capacity);
}

/* The piece may not be empty. What it leaves of the capacity is zero. */
INLINE pack load_pack(view v, piece part, int width, uint32_t capacity)
{
    if (is_one_access(v, part, width, capacity))
        return load_regular(v, offset_of(v, part.first), width, capacity);
    pack p = pack_of(0, 0);
#if GROUP_SIZE > 1
    /* Unrolled, or a GPU's loads would wait for each other. */
    if (is(v, XG_GPU_NARROW) && part.count == capacity) {
        UNROLLED
        for (uint32_t j = 0; j < capacity; j++) {
            int64_t offset = narrow_offset(v, (uint32_t)part.first + j);
            p = insert(p, j, load_bytes(v.data + offset * width, width), width);
        }
        return p;
    }
#endif
    ROLLED
    for (uint32_t j = 0; j < part.count; j++)
        p = insert(p, j, load_element(v, part.first + j, width), width);
    return p;
}

INLINE pack load_data(view v, piece part)
{
    return load_pack(v, part, WIDTH, PACK);
}

INLINE void store_data(view v, piece part, pack p)
{
    if (is_one_access(v, part, WIDTH, PACK)) {
        store_bytes(locate(v, part.first, WIDTH), p, XG_GPU_PACK_BYTES);
    } else {
        ROLLED
        for (uint32_t j = 0; j < part.count; j++)
            store_element(v, part.first + j, extract(p, j, WIDTH), WIDTH);
    }
}

INLINE piece piece_at(uint64_t first, uint64_t end, uint32_t capacity)
{
    piece part = {first, clipped(first, end, capacity)};
    return part;
}
