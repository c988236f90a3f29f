/* vector_pack and vector_unpack by table, a piece at a time, for a set whose header defines piece_shuffle:
 * the bytes of a piece by their numbers, or zero for 255. */
#ifndef XG_CPU_SIMD_SHUFFLE_COMPRESS_H
#define XG_CPU_SIMD_SHUFFLE_COMPRESS_H

#include "backends/cpu/simd/interface.h"
#include "backends/cpu/simd/shuffle_tables.h"

INLINE piece piece_shuffle(piece bytes, piece order);

INLINE piece shuffle_group(pack_direction direction, const char *from, unsigned bits, int width)
{
    return piece_shuffle(piece_load(from, order_elements(width) * width),
                         *order_for(direction, bits, width));
}

INLINE void pack_by_shuffles(char *to, const char *from, uint64_t bits, int width)
{
    const int64_t group = order_elements(width);
#pragma GCC unroll 8
    for (int64_t first = 0; first < VECTOR_BYTES / width; first += group) {
        unsigned own = (unsigned)(bits >> first) & ((1U << group) - 1);
        piece packed = shuffle_group(PACK, from + first * width, own, width);
        memcpy(to, &packed, (size_t)(group * width));
        to += (int64_t)__builtin_popcount(own) * width;
    }
}

INLINE vector unpack_by_shuffles(const char *from, uint64_t bits, int width)
{
    const int group = order_elements(width);
    piece pieces[PIECES] = {0};
#pragma GCC unroll 8
    for (int first = 0; first < VECTOR_BYTES / width; first += group) {
        unsigned own = (unsigned)(bits >> first) & ((1U << group) - 1);
        piece spread = shuffle_group(UNPACK, from, own, width), *to = &pieces[first * width / PIECE_BYTES];
        *to = first * width % PIECE_BYTES ? piece_zip_low(*to, spread, 8) : spread;
        from += (int64_t)__builtin_popcount(own) * width;
    }
    return vector_join(pieces);
}

#endif
