/* Finds where a selection's elements go, from the bits and counts that mask_bits.h wrote. The rank of a bit
 * is the number of set bits before it.
 *
 *     bits     | chunk 0               | chunk 1               | ...
 *     words    | 0110.. | 1000.. | ... | 0011.. | 0100.. | ... |
 *     ranks      0        2              0        2                 within the chunk, in local memory
 *
 * So a bit's rank is the count before its chunk, plus its word's rank, plus the ones below it in the
 * word. */
#include "backends/gpu/kernels/common/count.h"

enum {
    CHUNK = XG_GPU_CHUNK(WIDTH),
    WORDS = CHUNK / 32,
    OWN_WORDS = WORDS > GROUP_SIZE ? WORDS / GROUP_SIZE : 1
};

typedef struct selection {
    const xg_gpu_select_arguments *arguments;
    view expanded, x, compressed, record;
    GLOBAL const uint32_t *bits;
    GLOBAL const uint64_t *counts;
    LOCAL uint64_t *ranked; /* each word of the chunk, with its rank in the high half */
    team group;
    uint64_t before; /* how many bits are set before the chunk */
    uint32_t count;  /* how many bits are set within it */
} selection;

/* The mask's bits from some position to the end of its word, and that position's rank within the chunk. */
typedef struct ranked_bits {
    uint32_t bits, rank;
} ranked_bits;

/* Returns how many bits are set in the first `chunks` chunks. The whole group must call this. */
INLINE uint64_t count_before(const selection *s, uint64_t chunks)
{
    if (s->arguments->has_offsets)
        return chunks ? s->counts[chunks - 1] : 0;
    uint32_t count = 0;
    FOR_EACH(i, (uint32_t)chunks)
        count += (uint32_t)s->counts[i];
    return team_reduce(s->group, XG_GPU_ADD, count);
}

/* Returns `bits` with all but its lowest `max_count` set bits cleared. */
INLINE uint32_t lowest_bits(uint32_t bits, uint32_t max_count)
{
    uint32_t others = bits;
    ROLLED
    for (; max_count > 0 && others != 0; max_count--)
        others &= others - 1;
    return bits ^ others;
}

/* Fills in s->before, s->count and s->ranked for `chunk`. s->ranked is ready after the next barrier. A bit
 * is cleared there if its rank in the whole mask is not below `capacity`. */
INLINE void rank_chunk(selection *s, uint64_t chunk, uint64_t capacity)
{
    uint32_t words[OWN_WORDS], count = 0, first = THREAD * OWN_WORDS;
    for (uint32_t i = 0; i < OWN_WORDS; i++) {
        words[i] = first < WORDS ? s->bits[chunk * WORDS + first + i] : 0;
        count += count_ones(words[i]);
    }
    s->before = count_before(s, chunk);
    scanned counts = team_scan(s->group, count, false);
    s->count = counts.total;

    uint32_t room = clipped(s->before, capacity, CHUNK), rank = counts.before < room ? counts.before : room;
    for (uint32_t i = 0; i < OWN_WORDS && first < WORDS; i++) {
        uint32_t bits = s->count > room ? lowest_bits(words[i], room - rank) : words[i];
        s->ranked[first + i] = (uint64_t)rank << 32 | bits;
        rank += count_ones(bits);
    }
}

INLINE ranked_bits ranked_bits_at(const selection *s, uint32_t i)
{
    uint64_t word = s->ranked[i / 32];
    ranked_bits p = {(uint32_t)word >> i % 32,
                     (uint32_t)(word >> 32) + count_ones((uint32_t)word & ((1u << i % 32) - 1))};
    return p;
}

/* Writes the count of selected elements, or the record of a wrong length that backend.h describes. One
 * thread calls this, in a group that has ranked the last chunk. */
INLINE void report_count(const selection *s)
{
    GLOBAL uint64_t *record = (GLOBAL uint64_t *)s->record.data;
    uint64_t total = (s->before + s->count) * s->arguments->row_length;
    if (!s->arguments->checked_op) {
        record[0] = total;
    } else if (total != s->arguments->length && record[0] == 0) {
        record[0] = s->arguments->checked_op;
        record[1] = total;
        record[2] = s->arguments->length;
    }
}
