/* Loads and stores that also serve the tail of an array, where less than a vector is left. */
#ifndef XG_CPU_KERNELS_TAIL_H
#define XG_CPU_KERNELS_TAIL_H

#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/simd/vector.h"

/* Copies fewer `bytes` than a vector has, with one fixed-size copy for each bit of the number. A call to
 * memcpy would make the kernel spill its vector registers. */
INLINE void copy_tail(char *to, const char *from, int64_t bytes)
{
#pragma GCC unroll 6
    for (int shift = 5; shift >= 0; shift--) {
        const size_t size = (size_t)1 << shift;
        if (size < VECTOR_BYTES && ((size_t)bytes & size)) {
            memcpy(to, from, size);
            to += size, from += size;
        }
    }
}

static __attribute__((noinline)) vector load_tail(const void *from, int64_t bytes)
{
    char padded[VECTOR_BYTES] = {0};
    copy_tail(padded, from, bytes);
    return vector_load(padded);
}

static __attribute__((noinline)) void store_tail(void *to, vector value, int64_t bytes)
{
    copy_tail(to, (const char *)&value, bytes);
}

/* Loads the first `bytes` of a vector, and zeros for the rest. If `bytes` is a vector or more, it loads one
 * vector. store_bytes treats `bytes` alike. */
INLINE vector load_bytes(const void *from, int64_t bytes)
{
    return bytes >= VECTOR_BYTES ? vector_load(from) : load_tail(from, bytes);
}

INLINE void store_bytes(void *to, vector value, int64_t bytes)
{
    if (bytes >= VECTOR_BYTES)
        vector_store(to, value);
    else
        store_tail(to, value, bytes);
}

/* Stores the first `bytes` of `value` at `offset` in the block `to`. */
INLINE void store_to(destination to, int64_t offset, vector value, int64_t bytes)
{
    if (to.nontemporal)
        vector_store_nontemporal(to.data + offset, value);
    else
        store_bytes(to.data + offset, value, bytes);
}

/* Prefetches ahead of vector `number` of an unrolled loop, whose first vector is at `data` and `mask`. Each
 * gets one prefetch for each of its cache lines. */
INLINE void prefetch_masked(const uint8_t *mask, const char *data, int number, int width)
{
    if (number * VECTOR_BYTES % LINE_BYTES == 0)
        prefetch(data, number * VECTOR_BYTES + BYTES_AHEAD);
    if (number * VECTOR_BYTES % (LINE_BYTES * width) == 0)
        prefetch(mask, (number * VECTOR_BYTES + BYTES_AHEAD) / width);
}

/* This is vector_false_lanes, but it reads only as much of `mask` as the first `bytes` of the result
 * need. */
INLINE vector load_false_lanes(const uint8_t *mask, int64_t bytes, int width)
{
    if (bytes >= VECTOR_BYTES)
        return vector_false_lanes(mask, width);
    vector padded = load_tail(mask, elements_in(bytes, width));
    return vector_false_lanes((const uint8_t *)&padded, width);
}

#endif
