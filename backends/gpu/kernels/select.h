/* masked_select and its gradient. One variant for each width.
 *
 * One launch counts each block's selected elements. In the next, a group adds up the counts before its
 * own and goes through its block a tile at a time. The tile's selected elements pass through local memory,
 * so that both the spread side and the packed side move in whole packs.
 *
 * Operands are (spread, mask, packed, count, counts). The matrix is one row, as long as the longer side. */
#include "backends/gpu/kernels/common/nest.h"
#include "backends/gpu/kernels/common/pack.h"
#include "backends/gpu/kernels/common/number.h"
#include "backends/gpu/kernels/common/mask.h"

/* Elements are staged as one or more of these. */
#if WIDTH == 1
typedef uint8_t unit;
#elif WIDTH == 2
typedef uint16_t unit;
#else
typedef uint32_t unit;
#endif

enum {
    UNITS = WIDTH / sizeof(unit),
    TILE = TILE_BYTES / (WIDTH < 4 ? 4 : WIDTH),
    RUN = 16, /* mask bytes in one load */
    RUNS = TILE / RUN,
    BAND = 16, /* runs that one thread ranks */
    BANDS = RUNS / BAND
};

typedef struct selection {
    uint32_t runs[CELLS(RUNS)]; /* a bit for each element, and above those the band's count before them */
    uint32_t bands[BANDS + 1];  /* the tile's count before each */
    unit staged[CELLS(TILE * UNITS)];
    uint64_t sums[GROUP_SIZE];
} selection;

/* Which of a pack's elements are selected, and how many of the tile's are before them. */
typedef struct picks {
    uint32_t bits, rank;
} picks;

INLINE uint64_t group_sum(LOCAL uint64_t *sums, uint64_t value)
{
    sums[THREAD] = value;
    BARRIER();
    ROLLED
    for (uint32_t apart = GROUP_SIZE / 2; apart > 0; apart /= 2) {
        if (THREAD < apart)
            sums[THREAD] += sums[THREAD + apart];
        BARRIER();
    }
    uint64_t total = sums[0];
    BARRIER();
    return total;
}

INLINE uint64_t sum_of_counts(LOCAL uint64_t *sums, GLOBAL const char *counts, uint64_t from, uint64_t to)
{
    uint64_t sum = 0;
    FOR_EACH(i, (uint32_t)(to - from))
        sum += ((GLOBAL const uint32_t *)counts)[from + i];
    return group_sum(sums, sum);
}

/* Where the nest ends within the block. */
INLINE uint64_t end_of(const xg_gpu_arguments *arguments, block b)
{
    return lesser(b.first + b.columns, arguments->count);
}

INLINE uint32_t load_run(view mask, uint64_t first, uint64_t end)
{
    pack bytes = load_pack(mask, piece_at(first, end, RUN), 1, RUN);
    uint32_t bits = 0;
    UNROLLED
    for (int i = 0; i < 4; i++)
        bits |= true_bytes(bytes.words[i]) * 0x00204081 >> 28 << 4 * i; /* gathers the four top bits */
    return bits;
}

/* Returns how many elements of the tile are selected. */
INLINE uint32_t rank_tile(LOCAL selection *s, view mask, uint64_t first, uint64_t end)
{
    FOR_EACH(run, RUNS)
        s->runs[cell(run)] = first + run * RUN < end ? load_run(mask, first + run * RUN, end) : 0;
    BARRIER();
    FOR_EACH(band, BANDS) {
        uint32_t count = 0;
        UNROLLED
        for (uint32_t i = 0; i < BAND; i++) {
            uint32_t bits = s->runs[cell(band * BAND) + i];
            s->runs[cell(band * BAND) + i] = bits | count << RUN;
            count += count_ones(bits);
        }
        s->bands[band + 1] = count;
    }
    BARRIER();
    if (THREAD == 0) {
        s->bands[0] = 0;
        UNROLLED
        for (uint32_t band = 0; band < BANDS; band++)
            s->bands[band + 1] += s->bands[band];
    }
    BARRIER();
    return s->bands[BANDS];
}

INLINE picks picks_at(LOCAL const selection *s, uint32_t i)
{
    uint32_t run = s->runs[cell(i / RUN)];
    picks p = {run >> i % RUN & ((1u << PACK) - 1),
               s->bands[i / (RUN * BAND)] + (run >> RUN) + count_ones(run & ((1u << i % RUN) - 1))};
    return p;
}

INLINE void stage(LOCAL selection *s, uint32_t rank, pack p, uint32_t j)
{
    UNROLLED
    for (uint32_t i = 0; i < UNITS; i++)
        s->staged[cell(rank * UNITS + i)] = (unit)extract(p, j * UNITS + i, sizeof(unit)).words[0];
}

/* Sets element j of p, to zero unless it is wanted. The read is in bounds either way, and is made either
 * way so that no branch depends on the mask. */
INLINE pack unstage(LOCAL const selection *s, uint32_t rank, pack p, uint32_t j, uint32_t wanted)
{
    UNROLLED
    for (uint32_t i = 0; i < UNITS; i++) {
        uint32_t bits = s->staged[cell(rank * UNITS + i)] & (0 - wanted);
        p = insert(p, j * UNITS + i, pack_of(bits, 0), sizeof(unit));
    }
    return p;
}

INLINE void report(view count, uint64_t total)
{
    GLOBAL uint64_t *record = (GLOBAL uint64_t *)count.data;
    if (!has(count.nest, XG_GPU_CHECK_LENGTH)) {
        record[0] = total;
    } else if (total != count.nest->length && record[0] == 0) {
        record[0] = count.nest->function;
        record[1] = total;
        record[2] = count.nest->length;
    }
}

#if WIDTH == 1
KERNEL(select_count)
{
    SHARED uint64_t sums[GROUP_SIZE];
    block b = stretch_of(&arguments);
    uint64_t end = end_of(&arguments, b);
    uint32_t count = 0;
    ROLLED
    for (uint64_t first = b.first + THREAD * RUN; first < end; first += GROUP_SIZE * RUN)
        count += count_ones(load_run(OPERAND(1), first, end));
    count = (uint32_t)group_sum(sums, count);
    if (THREAD == 0)
        ((GLOBAL uint32_t *)buffer4)[b.part] = count;
}
#endif

KERNEL(select_pack)
{
    SHARED selection s;
    view spread = OPERAND(0), packed = OPERAND(2);
    block b = stretch_of(&arguments);
    uint64_t end = end_of(&arguments, b), next = sum_of_counts(s.sums, buffer4, 0, b.part);
    uint64_t total = next + sum_of_counts(s.sums, buffer4, b.part, arguments.parts);
    if (b.part == 0 && THREAD == 0)
        report(OPERAND(3), total);

    uint64_t tail = total > b.first ? total : b.first;
    uint32_t zeros = clipped(tail, lesser(b.first + b.columns, arguments.length), ~0u);
    FOR_EACH(n, count_pieces(tail, zeros))
        store_data(packed, nth_piece(tail, zeros, n), pack_of(0, 0));

    ROLLED
    for (uint64_t first = b.first; first < end; first += TILE) {
        uint32_t selected = rank_tile(&s, OPERAND(1), first, end);
        FOR_EACH(n, TILE / PACK) {
            picks chosen = picks_at(&s, n * PACK);
            if (chosen.bits) {
                pack p = load_data(spread, piece_at(first + n * PACK, end, PACK));
                UNROLLED
                for (uint32_t j = 0; j < PACK; j++)
                    if (chosen.bits >> j & 1)
                        stage(&s, chosen.rank++, p, j);
            }
        }
        BARRIER();
        uint32_t count = clipped(next, arguments.length, selected);
        FOR_EACH(n, count_pieces(next, count)) {
            piece part = nth_piece(next, count, n);
            pack p = pack_of(0, 0);
            UNROLLED
            for (uint32_t j = 0; j < PACK; j++)
                if (j < part.count)
                    p = unstage(&s, (uint32_t)(part.first - next) + j, p, j, 1);
            store_data(packed, part, p);
        }
        next += selected;
    }
}

KERNEL(select_spread)
{
    SHARED selection s;
    view spread = OPERAND(0), packed = OPERAND(2);
    block b = stretch_of(&arguments);
    uint64_t end = end_of(&arguments, b), next = sum_of_counts(s.sums, buffer4, 0, b.part);

    ROLLED
    for (uint64_t first = b.first; first < end; first += TILE) {
        uint32_t selected = rank_tile(&s, OPERAND(1), first, end);
        FOR_EACH(n, count_pieces(next, selected)) {
            piece part = nth_piece(next, selected, n),
                  held = piece_at(part.first, arguments.length, part.count);
            pack p = held.count ? load_data(packed, held) : pack_of(0, 0);
            UNROLLED
            for (uint32_t j = 0; j < PACK; j++)
                if (j < part.count)
                    stage(&s, (uint32_t)(part.first - next) + j, p, j);
        }
        BARRIER();
        FOR_EACH(n, count_pieces(0, clipped(first, end, TILE))) {
            picks chosen = picks_at(&s, n * PACK);
            pack p = pack_of(0, 0);
            UNROLLED
            for (uint32_t j = 0; j < PACK; j++) {
                p = unstage(&s, chosen.rank, p, j, chosen.bits >> j & 1);
                chosen.rank += chosen.bits >> j & 1;
            }
            deliver(spread, piece_at(first + n * PACK, end, PACK), p, spread.operand->dtype);
        }
        BARRIER();
        next += selected;
    }
    if (b.part + 1 == arguments.parts && THREAD == 0)
        report(OPERAND(3), next);
}
