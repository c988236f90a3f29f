/* A vec16, or vector, holds up to 16 bytes of consecutive elements of the nest in registers. It moves in
 * one access where strides and address allow, and holds the same elements where they don't, so no result
 * depends on an address.
 *
 * In this file `width` is the bytes in an element, `size` the bytes in an access, and `capacity` the
 * elements in a full vector. Where speed matters, all three are constants after inlining. */
#include "backends/gpu/kernels/common/dtypes.h"
#include "backends/gpu/kernels/common/nest.h"

/* The number of the variant's elements in a vector. */
#define VEC_LENGTH (XG_GPU_VEC_BYTES / WIDTH)

/* A thread loads BATCH vectors at once, and a whole group's vectors hold STEP elements. */
enum { BATCH = XG_GPU_BATCH, STEP = GROUP_SIZE * VEC_LENGTH };

typedef struct vec16 {
    uint32_t words[4];
} vec16;

INLINE vec16 vec16_of(uint64_t low, uint64_t high)
{
    vec16 p = {{(uint32_t)low, (uint32_t)(low >> 32), (uint32_t)high, (uint32_t)(high >> 32)}};
    return p;
}

INLINE uint64_t low_bits(vec16 p)
{
    return p.words[0] | (uint64_t)p.words[1] << 32;
}

/* Returns word `i`. Indexing the array with an `i` that is not a constant would put the vector in
 * memory. */
INLINE uint32_t word_at(vec16 p, uint32_t i)
{
    return i == 0 ? p.words[0] : i == 1 ? p.words[1] : i == 2 ? p.words[2] : p.words[3];
}

/* Returns a vector whose only element is element `j` of `p`. */
INLINE vec16 extract(vec16 p, uint32_t j, int width)
{
    vec16 element = vec16_of(0, 0);
    if (width < 4)
        element.words[0] = word_at(p, j * width / 4) >> (j * width % 4 * 8) & (width == 1 ? 0xff : 0xffff);
    UNROLLED
    for (int i = 0; i < 4; i++)
        if (i < width / 4)
            element.words[i] = word_at(p, j * width / 4 + i);
    return element;
}

/* Returns `p` with element `j` set to `element`. That element of `p` must be zero. */
INLINE vec16 insert(vec16 p, uint32_t j, vec16 element, int width)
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

INLINE vec16 vec16_from(quad q)
{
    vec16 p = {{q.x, q.y, q.z, q.w}};
    return p;
}

INLINE quad quad_from(vec16 p)
{
    quad q;
    q.x = p.words[0];
    q.y = p.words[1];
    q.z = p.words[2];
    q.w = p.words[3];
    return q;
}

INLINE vec16 load_bytes(GLOBAL const char *address, int size)
{
    if (size == 16)
        return vec16_from(*(GLOBAL const quad *)address);
    return vec16_of(size == 8   ? *(GLOBAL const uint64_t *)address
                    : size == 4 ? *(GLOBAL const uint32_t *)address
                    : size == 2 ? *(GLOBAL const uint16_t *)address
                                : *(GLOBAL const uint8_t *)address,
                    0);
}

INLINE void store_bytes(GLOBAL char *address, vec16 p, int size)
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

INLINE vec16 load_element(view v, uint64_t index, int width)
{
    return load_bytes(locate(v, index, width), width);
}

INLINE void store_element(view v, uint64_t index, vec16 element, int width)
{
    store_bytes(locate(v, index, width), element, width);
}

/* Returns whether `v` is dense and the vector at every multiple of `capacity` is aligned. */
INLINE bool is_dense(view v, int width, int capacity)
{
    return is(v, XG_GPU_DENSE) && is_aligned(v.data, width * capacity);
}

INLINE bool is_repeated(view v)
{
    return v.operand->jumps[0] == 0;
}

/* Returns whether the vector at every multiple of `capacity` is one access. Its elements are then either
 * side by side and aligned, or all the same element. */
INLINE bool is_regular(view v, int width, uint32_t capacity)
{
    return v.operand->grain >= capacity && (is_repeated(v) || is_aligned(v.data, width * capacity));
}

INLINE bool is_one_access(view v, range elements, int width, uint32_t capacity)
{
    bool whole = elements.count == capacity && (uint32_t)elements.first % capacity == 0;
    return capacity == 1 || (whole && is_regular(v, width, capacity));
}

/* Returns a vector that is filled with copies of `element`. */
INLINE vec16 repeated(vec16 element, int width)
{
    vec16 p;
    element.words[0] *= width == 1 ? 0x01010101 : width == 2 ? 0x00010001 : 1;
    UNROLLED
    for (int i = 0; i < 4; i++)
        p.words[i] = element.words[i * 4 % width / 4];
    return p;
}

/* Loads the vector `offset` elements into `v`, for which is_regular must hold. Any bytes beyond `capacity`
 * elements are unspecified. */
INLINE vec16 load_regular(view v, int64_t offset, int width, uint32_t capacity)
{
    if (is_repeated(v))
        return repeated(load_bytes(v.data + offset * width, width), width);
    return load_bytes(v.data + offset * width, width * capacity);
}

/* Loads `elements`, which must not be empty, from an operand of any layout. The rest of the capacity is
 * zero. */
INLINE vec16 load_range(view v, range elements, int width, uint32_t capacity)
{
    if (is_one_access(v, elements, width, capacity))
        return load_regular(v, offset_of(v, elements.first), width, capacity);
    vec16 p = vec16_of(0, 0);
#if GROUP_SIZE > 1
    /* In a rolled loop, a GPU's loads would wait for each other. */
    if (is(v, XG_GPU_NARROW) && elements.count == capacity) {
        UNROLLED
        for (uint32_t j = 0; j < capacity; j++) {
            int64_t offset = narrow_offset(v, (uint32_t)elements.first + j);
            p = insert(p, j, load_bytes(v.data + offset * width, width), width);
        }
        return p;
    }
#endif
    ROLLED
    for (uint32_t j = 0; j < elements.count; j++)
        p = insert(p, j, load_element(v, elements.first + j, width), width);
    return p;
}

/* load_data and store_data move elements of the variant's own width. */
INLINE vec16 load_data(view v, range elements)
{
    return load_range(v, elements, WIDTH, VEC_LENGTH);
}

INLINE void store_data(view v, range elements, vec16 p)
{
    if (is_one_access(v, elements, WIDTH, VEC_LENGTH)) {
        store_bytes(locate(v, elements.first, WIDTH), p, XG_GPU_VEC_BYTES);
    } else {
        ROLLED
        for (uint32_t j = 0; j < elements.count; j++)
            store_element(v, elements.first + j, extract(p, j, WIDTH), WIDTH);
    }
}
