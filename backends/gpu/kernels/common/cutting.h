/* Taking consecutive elements to and from local memory, in pieces that are cut at the multiples of PACK.
 * Kernels take the direct pieces and the others in two loops, so that the first compiles to very little. */

typedef struct cutting {
    uint64_t first;
    uint32_t count, skew;    /* skew is how far first is past such a multiple */
    uint32_t direct, others; /* pieces */
} cutting;

INLINE cutting cut(uint64_t first, uint32_t count, bool dense)
{
    cutting c = {first, count, (uint32_t)first % PACK, 0, 0};
    uint32_t ends = (c.skew + count) / PACK; /* of packs, within it */
    if (dense && ends)
        c.direct = c.skew ? ends - 1 : ends;
    if (count)
        c.others = (c.skew + count + PACK - 1) / PACK - c.direct;
    return c;
}

INLINE piece direct_piece(cutting c, uint32_t n)
{
    piece part = {c.first + (PACK - c.skew) % PACK + n * PACK, PACK, true};
    return part;
}

INLINE piece other_piece(cutting c, uint32_t n)
{
    uint32_t next = (n == 0 && c.skew ? 1 : c.direct + n + 1) * PACK - c.skew;
    uint32_t start = next < PACK ? 0 : next - PACK;
    piece part = {c.first + start, (next < c.count ? next : c.count) - start, false};
    return part;
}

/* Where a piece goes in an array that is skewed like its cutting, so that whole packs stay aligned. */
INLINE uint32_t item_of(cutting c, piece part)
{
    return (uint32_t)(part.first - c.first) + c.skew;
}

/* Where item i of an array in local memory is kept. The gaps spread strided accesses over the banks. */
#define CELLS(count) ((count) + (count) / 32)

INLINE uint32_t cell(uint32_t i)
{
    return GROUP_SIZE == 1 ? i : CELLS(i);
}

/* Of item first + i. No gap splits an aligned pack, which saves finding each cell of one. */
INLINE uint32_t cell_after(uint32_t first, uint32_t i, bool aligned)
{
    return aligned ? cell(first) + i : cell(first + i);
}
