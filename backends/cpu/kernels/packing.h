/* masked_select's kernels, which take the mask as words of 64 bits. */
#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/kernels/partial.h"

static int64_t mask_to_words(uint64_t *words, const uint8_t *mask, int64_t count)
{
    int64_t total = 0;
    for (; count >= MASK_WORD; count -= MASK_WORD, mask += MASK_WORD)
        total += __builtin_popcountll(*words++ = mask_bits(mask));
    if (count > 0) {
        uint8_t padded[MASK_WORD] = {0};
        memcpy(padded, mask, (size_t)count);
        total += __builtin_popcountll(*words = mask_bits(padded));
    }
    return total;
}

/* The bits of a word's next vector. */
INLINE uint64_t take_bits(uint64_t *word, int width)
{
    const int lanes = VECTOR_BYTES / width;
    uint64_t bits = *word & UINT64_MAX >> (MASK_WORD - lanes);
    *word >>= lanes % MASK_WORD;
    return bits;
}

INLINE int64_t pack_as(char *packed, const char *spread, const uint64_t *words, int64_t count, int width)
{
    char *to = packed;
    for (; count > 0; count -= MASK_WORD, spread += (int64_t)MASK_WORD * width) {
        uint64_t word = *words++;
        /* Spares a sparse selection the reading of much of its input. */
        if (word == 0)
            continue;
#pragma GCC unroll 8
        for (int at = 0; at < MASK_WORD * width; at += VECTOR_BYTES) {
            uint64_t bits = take_bits(&word, width);
            vector_pack(to, spread + at, bits, width);
            to += vector_count_bits(bits) * width;
        }
    }
    return elements_in(to - packed, width);
}

static int64_t pack(char *packed, const char *spread, const uint64_t *words, int64_t count, int width)
{
    return WITH_WIDTH(width, pack_as, packed, spread, words, count);
}

INLINE int64_t unpack_as(destination spread, const char *packed, const uint64_t *words, int64_t count,
                         int width)
{
    const char *from = packed;
    for (; count > 0; count -= MASK_WORD, spread.data += (int64_t)MASK_WORD * width) {
        uint64_t word = *words++;
#pragma GCC unroll 8
        for (int at = 0; at < MASK_WORD * width; at += VECTOR_BYTES) {
            uint64_t bits = take_bits(&word, width);
            deliver(spread, at, vector_unpack(from, bits, width), VECTOR_BYTES);
            from += vector_count_bits(bits) * width;
        }
    }
    return elements_in(from - packed, width);
}

static int64_t unpack(destination spread, const char *packed, const uint64_t *words, int64_t count,
                      int width)
{
    return WITH_WIDTH(width, unpack_as, spread, packed, words, count);
}
