/* masked_select and its gradient. One variant for each width.
 *
 * One launch counts each block's selected elements. In the next, a group adds up the counts before its
 * own and goes through its block a tile at a time. The tile's selected elements pass through local memory,
 * so that both the spread side and the packed side move in whole packs.
 *
 * Operands are (spread, mask, packed, count, counts). The matrix is one row, as long as the longer side. */
#include "backends/gpu/kernels/common/mask.h"
#include "backends/gpu/kernels/common/cutting.h"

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
    unit staged[CELLS((TILE + PACK) * UNITS)];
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

/* From a piece of the packed side into local memory, and back. */
INLINE void stage_piece(LOCAL selection *s, view packed, cutting c, piece part)
{
    pack p = load_data(packed, part);
    UNROLLED
    for (uint32_t i = 0; i < PACK * UNITS; i++)
        if (i < part.count * UNITS)
            s->staged[cell_after(item_of(c, part) * UNITS, i, part.direct)] =
                (unit)extract(p, i, sizeof(unit)).words[0];
}

INLINE void unstage_piece(LOCAL const selection *s, view packed, cutting c, piece part)
{
    pack p = pack_of(0, 0);
    UNROLLED
    for (uint32_t i = 0; i < PACK * UNITS; i++)
        if (i < part.count * UNITS)
            p = insert(p, i, pack_of(s->staged[cell_after(item_of(c, part) * UNITS, i, part.direct)], 0),
                       sizeof(unit));
    store_data(packed, part, p);
}

/* From a piece of the spread side into local memory, where the tile's first pick is item `skew`. */
INLINE void compress_piece(LOCAL selection *s, view spread, cutting c, piece part, uint32_t skew)
{
    picks chosen = picks_at(s, item_of(c, part));
    if (chosen.bits == 0)
        return;
    pack p = load_data(spread, part);
    uint32_t at = (chosen.rank + skew) * UNITS;
    UNROLLED
    for (uint32_t i = 0; i < PACK * UNITS; i++)
        if (chosen.bits >> i / UNITS & 1)
            s->staged[cell(at++)] = (unit)extract(p, i, sizeof(unit)).words[0];
}

/* And back. A read is in bounds whether or not it is wanted, so no branch need depend on the mask. */
INLINE pack expand_piece(LOCAL const selection *s, cutting c, piece part, uint32_t skew)
{
    picks chosen = picks_at(s, item_of(c, part));
    pack p = pack_of(0, 0);
    uint32_t at = (chosen.rank + skew) * UNITS;
    UNROLLED
    for (uint32_t i = 0; i < PACK * UNITS; i++) {
        uint32_t wanted = chosen.bits >> i / UNITS & 1;
        p = insert(p, i, pack_of(s->staged[cell(at)] & (0 - wanted), 0), sizeof(unit));
        at += wanted;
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
    if (THREAD == 0 && b.part == 0)
        report(OPERAND(3), total);

    uint64_t tail = total > b.first ? total : b.first;
    cutting zeros = cut(tail, clipped(tail, lesser(b.first + b.columns, arguments.length), ~0u), false);
    FOR_EACH(n, zeros.others)
        store_data(packed, other_piece(zeros, n), pack_of(0, 0));

    ROLLED
    for (uint64_t first = b.first; first < end; first += TILE) {
        uint32_t selected = rank_tile(&s, OPERAND(1), first, end);
        cutting from = cut(first, clipped(first, end, TILE), is_dense(spread, WIDTH, PACK));
        cutting to = cut(next, clipped(next, arguments.length, selected), is_dense(packed, WIDTH, PACK));
        FOR_EACH(n, from.direct)
            compress_piece(&s, spread, from, direct_piece(from, n), to.skew);
        FOR_EACH(n, from.others)
            compress_piece(&s, spread, from, other_piece(from, n), to.skew);
        BARRIER();
        FOR_EACH(n, to.direct)
            unstage_piece(&s, packed, to, direct_piece(to, n));
        FOR_EACH(n, to.others)
            unstage_piece(&s, packed, to, other_piece(to, n));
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
        cutting from = cut(next, clipped(next, arguments.length, selected), is_dense(packed, WIDTH, PACK));
        cutting to = cut(first, clipped(first, end, TILE),
                         is_dense(spread, WIDTH, PACK) && !is(spread, XG_GPU_ACCUMULATE));
        FOR_EACH(n, from.direct)
            stage_piece(&s, packed, from, direct_piece(from, n));
        FOR_EACH(n, from.others)
            stage_piece(&s, packed, from, other_piece(from, n));
        FOR_EACH(i, (selected - from.count) * UNITS) /* picks beyond the capacity */
            s.staged[cell((from.skew + from.count) * UNITS + i)] = 0;
        BARRIER();
        FOR_EACH(n, to.direct) {
            piece part = direct_piece(to, n);
            store_data(spread, part, expand_piece(&s, to, part, from.skew));
        }
        FOR_EACH(n, to.others) {
            piece part = other_piece(to, n);
            deliver(spread, part, expand_piece(&s, to, part, from.skew), spread.operand->dtype);
        }
        BARRIER();
        next += selected;
    }
    if (THREAD == 0 && b.part + 1 == arguments.parts)
        report(OPERAND(3), next);
}
