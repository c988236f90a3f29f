/* vector_compress and vector_expand by table, a vec16 at a time. The instruction set's header must define
 * vec16_shuffle. */
#ifndef XG_CPU_SIMD_SHUFFLE_COMPRESS_H
#define XG_CPU_SIMD_SHUFFLE_COMPRESS_H

#include "backends/cpu/simd/interface.h"
#include "backends/cpu/simd/shuffle_tables.h"

/* Picks `bytes` by the numbers in `shuffle`, and gives zero for the number 255. */
INLINE vec16 vec16_shuffle(vec16 bytes, vec16 shuffle);

INLINE vec16 shuffle_group(shuffle_direction direction, const char *from, unsigned bits, int width)
{
    return vec16_shuffle(vec16_load(from, shuffle_elements(width) * width),
                         *shuffle_for(direction, bits, width));
}

INLINE void compress_by_shuffles(char *to, const char *from, uint64_t bits, int width)
{
    const int64_t group = shuffle_elements(width);
#pragma GCC unroll 8
    for (int64_t first = 0; first < VECTOR_BYTES / width; first += group) {
        unsigned own = (unsigned)(bits >> first) & ((1U << group) - 1);
        vec16 compressed = shuffle_group(COMPRESS, from + first * width, own, width);
        memcpy(to, &compressed, (size_t)(group * width));
        to += (int64_t)__builtin_popcount(own) * width;
    }
}

INLINE vector expand_by_shuffles(const char *from, uint64_t bits, int width)
{
    const int group = shuffle_elements(width);
    vec16 vec16s[VEC16_COUNT] = {0};
#pragma GCC unroll 8
    for (int first = 0; first < VECTOR_BYTES / width; first += group) {
        unsigned own = (unsigned)(bits >> first) & ((1U << group) - 1);
        vec16 expanded = shuffle_group(EXPAND, from, own, width),
              *to = &vec16s[first * width / VEC16_BYTES];
        *to = first * width % VEC16_BYTES ? vec16_zip_low(*to, expanded, 8) : expanded;
        from += (int64_t)__builtin_popcount(own) * width;
    }
    return vector_from_vec16s(vec16s);
}

#endif
