/* Copies consecutive elements between device memory and an area of local memory. All but the two ends move
 * as whole vectors:
 *
 *     device memory   ... |   . . e e | e e e e | e e e e | e . . . | ...
 *     area                |   . . e e | e e e e | e e e e | e . . . |
 *                          <-skew->
 *
 * The elements lie as far past a multiple of 16 bytes in the area as they do in device memory, so the area
 * needs one vector more than they take. */

INLINE uint32_t skew_of(GLOBAL const char *address)
{
    return (uint32_t)(uintptr_t)address % XG_GPU_VEC_BYTES;
}

/* Returns where in `area` the element at the device address `first` is staged. */
INLINE LOCAL char *staged_at(LOCAL quad *area, GLOBAL const char *first)
{
    return (LOCAL char *)area + skew_of(first);
}

/* OpenCL C 1.2 has no generic pointers, so local memory needs its own load_bytes and store_bytes. */
INLINE vec16 load_local(LOCAL const char *address, int size)
{
    if (size == 16)
        return vec16_from(*(LOCAL const quad *)address);
    return vec16_of(size == 8   ? *(LOCAL const uint64_t *)address
                    : size == 4 ? *(LOCAL const uint32_t *)address
                    : size == 2 ? *(LOCAL const uint16_t *)address
                                : *(LOCAL const uint8_t *)address,
                    0);
}

INLINE void store_local(LOCAL char *address, vec16 p, int size)
{
    if (size == 16)
        *(LOCAL quad *)address = quad_from(p);
    else if (size == 8)
        *(LOCAL uint64_t *)address = low_bits(p);
    else if (size == 4)
        *(LOCAL uint32_t *)address = p.words[0];
    else if (size == 2)
        *(LOCAL uint16_t *)address = (uint16_t)p.words[0];
    else
        *(LOCAL uint8_t *)address = (uint8_t)p.words[0];
}

/* Copies the `count` elements of `width` bytes at `first` into `area`, or back unless `into_area`. All
 * `threads` threads of the group share the work. The caller places the barriers. */
INLINE void copy_staged(LOCAL quad *area, GLOBAL char *first, uint32_t count, int width, uint32_t threads,
                        bool into_area)
{
    const uint32_t size = XG_GPU_VEC_BYTES;
    uint32_t skew = skew_of(first), end = skew + count * width;
    GLOBAL char *base = first - skew;
    ROLLED
    for (uint32_t i = (skew ? 1 : 0) + THREAD; i < end / size; i += XG_GPU_BATCH * threads) {
        GLOBAL quad *memory = (GLOBAL quad *)base + i;
        quad batch[XG_GPU_BATCH];
        UNROLLED
        for (uint32_t k = 0; k < XG_GPU_BATCH; k++)
            if (into_area && i + k * threads < end / size)
                batch[k] = memory[k * threads];
        UNROLLED
        for (uint32_t k = 0; k < XG_GPU_BATCH; k++) {
            if (i + k * threads >= end / size)
                break;
            if (into_area)
                area[i + k * threads] = batch[k];
            else
                memory[k * threads] = area[i + k * threads];
        }
    }

    /* The head is the bytes before the first whole vector, and the tail is those after the last. */
    uint32_t head = (uint32_t)min_u64((0 - skew) % size, count * width),
             tail = (count * width - head) % size;
    ROLLED
    for (uint32_t i = THREAD * width; i < head + tail; i += threads * width) {
        uint32_t at = i < head ? skew + i : end - tail + (i - head);
        if (into_area)
            store_local((LOCAL char *)area + at, load_bytes(base + at, width), width);
        else
            store_bytes(base + at, load_local((LOCAL char *)area + at, width), width);
    }
}
