/* The kernels of masked_select and its gradient, which take the mask as words of 64 bits. */
#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/kernels/tail.h"

static int64_t mask_to_words(uint64_t *words, const uint8_t *mask, int64_t count)
{
    int64_t total = 0;
    for (; count >= MASK_WORD; count -= MASK_WORD, mask += MASK_WORD) {
        prefetch(mask, BYTES_AHEAD);
        total += __builtin_popcountll(*words++ = mask_bits(mask));
    }
    if (count > 0) {
        uint8_t padded[MASK_WORD] = {0};
        memcpy(padded, mask, (size_t)count);
        total += __builtin_popcountll(*words = mask_bits(padded));
    }
    return total;
}

/* Returns the mask bits of the vector that begins `at` bytes into the elements of `word`. Where they are
 * whole bytes, loading them is less work than shifting. */
INLINE uint64_t bits_at(const uint64_t *word, int at, int width)
{
    const int lanes = VECTOR_BYTES / width, first = at / width;
    if (lanes < 8)
        return *word >> first & ((1U << lanes) - 1);
    uint64_t bits = 0;
    memcpy(&bits, (const char *)word + first / 8, (size_t)lanes / 8);
    return bits;
}

INLINE int64_t compress_as(char *compressed, const char *expanded, const uint64_t *words, int64_t count,
                           int width)
{
    char *to = compressed;
    for (; count > 0; count -= MASK_WORD, expanded += (int64_t)MASK_WORD * width) {
        const uint64_t *word = words++;
#pragma GCC unroll 8
        for (int at = 0; at < MASK_WORD * width; at += VECTOR_BYTES) {
            uint64_t bits = bits_at(word, at, width);
            if (at % LINE_BYTES == 0)
                prefetch(expanded + at, BYTES_AHEAD);
            vector_compress(to, expanded + at, bits, width);
            to += vector_count_bits(bits) * width;
        }
    }
    return elements_in(to - compressed, width);
}

static int64_t compress(char *compressed, const char *expanded, const uint64_t *words, int64_t count,
                        int width)
{
    /* Only a block that selects nothing is skipped. Skipping less would cost more in mispredicted branches
     * than it saves in reading. */
    uint64_t any = 0;
    for (int64_t i = 0; i * MASK_WORD < count; i++)
        any |= words[i];
    return any == 0 ? 0 : WITH_WIDTH(width, compress_as, compressed, expanded, words, count);
}

INLINE int64_t expand_as(destination expanded, const char *compressed, const char *others, bool has_others,
                         const uint64_t *words, int64_t count, int width)
{
    const vector ones[2] = {~(vector){0}, ~(vector){0}};
    const char *from = compressed;
    for (; count > 0; count -= MASK_WORD, expanded.data += (int64_t)MASK_WORD * width) {
        const uint64_t *word = words++;
        prefetch(word, BYTES_AHEAD / 8);
#pragma GCC unroll 8
        for (int at = 0; at < MASK_WORD * width; at += VECTOR_BYTES) {
            uint64_t bits = bits_at(word, at, width);
            if (at % LINE_BYTES == 0)
                prefetch(from, BYTES_AHEAD);
            vector result = vector_expand(from, bits, width);
            if (has_others) {
                if (at % LINE_BYTES == 0)
                    prefetch(others, BYTES_AHEAD);
                result |= vector_load(others) & ~vector_expand((const char *)ones, bits, width);
                others += VECTOR_BYTES;
            }
            store_to(expanded, at, result, VECTOR_BYTES);
            from += vector_count_bits(bits) * width;
        }
    }
    return elements_in(from - compressed, width);
}

static int64_t expand(destination expanded, const char *compressed, const char *others,
                      const uint64_t *words, int64_t count, int width)
{
    if (others)
        return WITH_WIDTH(width, expand_as, expanded, compressed, others, true, words, count);
    return expanded.nontemporal ? WITH_WIDTH(width, expand_as, ((destination){expanded.data, true}),
                                             compressed, NULL, false, words, count)
                                : WITH_WIDTH(width, expand_as, ((destination){expanded.data, false}),
                                             compressed, NULL, false, words, count);
}
