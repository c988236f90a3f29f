/* masked_select's kernels, which turn the mask into words of 64 bits. */
#include "backends/cpu/kernels/partial.h"

INLINE uint64_t load_mask_word(const uint8_t *mask, int64_t count)
{
    if (count >= MASK_WORD)
        return mask_bits(mask);
    uint8_t padded[MASK_WORD] = {0};
    memcpy(padded, mask, (size_t)count);
    return mask_bits(padded);
}

static int64_t count_true(const uint8_t *mask, int64_t count)
{
    int64_t total = 0;
    for (int64_t at = 0; at < count; at += MASK_WORD)
        total += __builtin_popcountll(load_mask_word(mask + at, count - at));
    return total;
}

INLINE int64_t pack_as(pack_direction direction, char *to, const char *from, const uint8_t *mask,
                       int64_t count, int width)
{
    const int group = pack_group_size(width);
    int64_t packed = 0;
    for (int64_t at = 0; at < count; at += MASK_WORD) {
        uint64_t word = load_mask_word(mask + at, count - at);
        /* Spares a sparse selection the reading of most of its input. */
        if (direction == PACK && word == 0)
            continue;
#pragma GCC unroll 8
        for (int first = 0; first < MASK_WORD; first += group) {
            unsigned bits = (unsigned)(word >> first) & ((1U << group) - 1);
            int64_t spread = at + first;
            pack_group(direction, to + width * (direction == PACK ? packed : spread),
                       from + width * (direction == PACK ? spread : packed), bits, width);
            packed += group == 1 ? bits : (unsigned)__builtin_popcount(bits);
        }
    }
    return packed;
}

static int64_t pack(char *packed, const char *spread, const uint8_t *mask, int64_t count, int width)
{
    return WITH_WIDTH(width, pack_as, PACK, packed, spread, mask, count);
}

static int64_t unpack(char *spread, const char *packed, const uint8_t *mask, int64_t count, int width)
{
    return WITH_WIDTH(width, pack_as, UNPACK, spread, packed, mask, count);
}
