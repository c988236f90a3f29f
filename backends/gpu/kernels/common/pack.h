/* Packs: up to 16 bytes of consecutive elements of the nest, in registers. A pack moves in one access
 * where strides and address allow, and holds the same elements where they don't, so no result depends on
 * an address. Every `width`, `size` and `capacity` is a constant once these are inlined. */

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

INLINE pack load_bytes(GLOBAL const char *address, int size)
{
    if (size == 16) {
        quad q = *(GLOBAL const quad *)address;
        pack p = {{q.x, q.y, q.z, q.w}};
        return p;
    }
    return pack_of(size == 8   ? *(GLOBAL const uint64_t *)address
                   : size == 4 ? *(GLOBAL const uint32_t *)address
                   : size == 2 ? *(GLOBAL const uint16_t *)address
                               : *(GLOBAL const uint8_t *)address,
                   0);
}

INLINE void store_bytes(GLOBAL char *address, pack p, int size)
{
    if (size == 16) {
        quad q = {p.words[0], p.words[1], p.words[2], p.words[3]};
        *(GLOBAL quad *)address = q;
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
    return load_bytes(locate(v, index, width).address, width);
}

INLINE void store_element(view v, uint64_t index, pack element, int width)
{
    store_bytes(locate(v, index, width).address, element, width);
}

/* Whether the pack at index, and every later one a whole number of packs on, moves in one access. */
INLINE bool is_dense(view v, uint64_t index, int width, int capacity)
{
    return v.operand->linear && v.operand->strides[0] == 1 &&
           is_aligned(v.data + index * width, width * capacity);
}

INLINE bool is_one_access(place at, int64_t step, int width, uint32_t capacity)
{
    return capacity == 1 ||
           (at.room >= capacity && step == width && is_aligned(at.address, width * capacity));
}

/* What the piece leaves of the pack's capacity is zero. */
INLINE pack load_pack(view v, piece part, int width, uint32_t capacity)
{
    int64_t step = v.operand->strides[0] * width;
    place at = locate(v, part.first, width);
    pack p = pack_of(0, 0);
    if (part.count == capacity && at.room >= capacity) {
        if (is_one_access(at, step, width, capacity))
            return load_bytes(at.address, width * capacity);
        if (step == 0) {
            pack element = load_bytes(at.address, width);
            UNROLLED
            for (uint32_t j = 0; j < capacity; j++)
                p = insert(p, j, element, width);
            return p;
        }
    }
    /* Loads that don't wait for each other, for packs of a few elements. */
    if (capacity <= 8 && at.room >= capacity) {
        UNROLLED
        for (uint32_t j = 0; j < capacity; j++, at.address += step)
            if (j < part.count)
                p = insert(p, j, load_bytes(at.address, width), width);
        return p;
    }
    ROLLED
    for (uint32_t j = 0; j < part.count; j++, at.address += step, at.room--) {
        if (at.room == 0)
            at = locate(v, part.first + j, width);
        p = insert(p, j, load_bytes(at.address, width), width);
    }
    return p;
}

INLINE pack load_data(view v, piece part)
{
    return load_pack(v, part, WIDTH, PACK);
}

INLINE void store_data(view v, piece part, pack p)
{
    int64_t step = v.operand->strides[0] * WIDTH;
    place at = locate(v, part.first, WIDTH);
    if (part.count == PACK && is_one_access(at, step, WIDTH, PACK)) {
        store_bytes(at.address, p, XG_GPU_PACK_BYTES);
        return;
    }
    ROLLED
    for (uint32_t j = 0; j < part.count; j++, at.address += step, at.room--) {
        if (at.room == 0)
            at = locate(v, part.first + j, WIDTH);
        store_bytes(at.address, extract(p, j, WIDTH), WIDTH);
    }
}

INLINE piece piece_at(uint64_t first, uint64_t end, uint32_t capacity)
{
    piece part = {first, clipped(first, end, capacity)};
    return part;
}

/* count elements from first on, cut at the multiples of PACK, which in a dense operand are aligned. */
INLINE uint32_t count_pieces(uint64_t first, uint32_t count)
{
    return count ? ((uint32_t)first % PACK + count + PACK - 1) / PACK : 0;
}

INLINE piece nth_piece(uint64_t first, uint32_t count, uint32_t n)
{
    uint32_t next = (n + 1) * PACK - (uint32_t)first % PACK;
    uint32_t start = n ? next - PACK : 0;
    piece part = {first + start, (next < count ? next : count) - start};
    return part;
}

/* Where item i of an array in local memory is kept. The gaps spread strided accesses over the banks. */
#define CELLS(count) ((count) + (count) / 32)

INLINE uint32_t cell(uint32_t i)
{
    return GROUP_SIZE == 1 ? i : CELLS(i);
}
