/* The last launch of masked_select, which moves elements from the spread side to the packed side, and of
 * its gradient, which moves them back. One variant for each width.
 *
 * The operands are (spread, unused, packed, count, bits, counts). */
#include "backends/gpu/kernels/common/mask.h"
#include "backends/gpu/kernels/common/ranks.h"
#include "backends/gpu/kernels/common/staging.h"

enum { BATCH = XG_GPU_BATCH, STEP = GROUP_SIZE * PACK, STAGED_PACKS = CHUNK / PACK + 2 };

/* Clears the group's share of what the packed side has beyond the selected elements. A length that is
 * checked leaves nothing there, or is an error. */
INLINE void clear_tail(const selection *s)
{
    const xg_gpu_select_arguments *arguments = s->arguments;
    uint64_t total = count_before(s, arguments->chunks) * arguments->row_length;
    uint64_t start = group_of(&arguments->nest) * arguments->tail_share;
    uint64_t from = total > start ? total : start,
             to = lesser(start + arguments->tail_share, arguments->length);
    ROLLED
    for (uint64_t at = from / PACK * PACK + THREAD * PACK; from < to && at < to; at += STEP)
        store_data(s->packed, piece_at(at > from ? at : from, lesser(at + PACK, to), PACK), pack_of(0, 0));
}

/* Puts the chosen elements of a pack side by side. A CPU writes the others too, and then overwrites them,
 * since it could not predict a branch. */
INLINE void compress(LOCAL char *staged, picks chosen, pack p)
{
    LOCAL char *next = staged + chosen.rank * WIDTH;
    UNROLLED
    for (uint32_t j = 0; j < PACK; j++) {
        bool is_chosen = (chosen.bits >> j & 1) != 0;
        if (GROUP_SIZE == 1 || is_chosen)
            store_local(next, extract(p, j, WIDTH), WIDTH);
        next += is_chosen ? WIDTH : 0;
    }
}

/* And back, with zeros for the others. Every read is in bounds, so none needs a branch. */
INLINE pack expand(LOCAL const char *staged, uint32_t step, picks chosen)
{
    LOCAL const char *next = staged + chosen.rank * step;
    pack p = pack_of(0, 0);
    UNROLLED
    for (uint32_t j = 0; j < PACK; j++) {
        uint32_t is_chosen = chosen.bits >> j & 1;
        pack element = load_local(next, WIDTH);
        UNROLLED
        for (int i = 0; i < 4; i++)
            element.words[i] *= is_chosen;
        p = insert(p, j, element, WIDTH);
        next += is_chosen * step;
    }
    return p;
}

INLINE bool has_picks(picks chosen)
{
    return (chosen.bits & ((1u << PACK) - 1)) != 0;
}

/* A pack without a chosen element is not read. */
INLINE void compress_chunk(const selection *s, uint64_t first, uint32_t count, LOCAL char *staged)
{
    if (!is_dense(s->spread, WIDTH, PACK) || count < CHUNK) {
        ROLLED
        for (uint32_t i = THREAD * PACK; i < count; i += STEP)
            if (has_picks(picks_at(s, i)))
                compress(staged, picks_at(s, i),
                         load_data(s->spread, piece_at(first + i, first + count, PACK)));
        return;
    }
    enum { LOADS = CHUNK / STEP < BATCH ? CHUNK / STEP : BATCH };
    ROLLED
    for (uint32_t i = THREAD * PACK; i < CHUNK; i += LOADS * STEP) {
        picks chosen[LOADS];
        pack data[LOADS];
        UNROLLED
        for (uint32_t k = 0; k < LOADS; k++) {
            chosen[k] = picks_at(s, i + k * STEP);
            data[k] = pack_of(0, 0);
            if (GROUP_SIZE == 1 || has_picks(chosen[k]))
                data[k] =
                    load_bytes(s->spread.data + (first + i) * WIDTH + k * STEP * WIDTH, XG_GPU_PACK_BYTES);
        }
        UNROLLED
        for (uint32_t k = 0; k < LOADS; k++)
            compress(staged, chosen[k], data[k]);
    }
}

INLINE void expand_chunk(const selection *s, uint64_t first, uint32_t count, LOCAL const char *staged,
                         uint32_t step)
{
    if (is_dense(s->spread, WIDTH, PACK) && count == CHUNK && !is(s->spread, XG_GPU_ACCUMULATE)) {
        GLOBAL char *target = s->spread.data + first * WIDTH;
        ROLLED
        for (uint32_t i = THREAD * PACK; i < CHUNK; i += STEP)
            store_bytes(target + i * WIDTH, expand(staged, step, picks_at(s, i)), XG_GPU_PACK_BYTES);
        return;
    }
    ROLLED
    for (uint32_t i = THREAD * PACK; i < count; i += STEP)
        deliver(s->spread, piece_at(first + i, first + count, PACK), expand(staged, step, picks_at(s, i)),
                s->spread.operand->dtype);
}

/* A group takes a chunk. Its selected elements pass through local memory, so that both sides move in whole
 * packs. Returns whether the chunk is the last. */
INLINE bool move_elements(selection *s, bool is_gradient, LOCAL quad *area)
{
    const xg_gpu_select_arguments *arguments = s->arguments;
    uint64_t chunk = group_of(&arguments->nest), first = chunk * CHUNK;
    rank_chunk(s, chunk, arguments->length);
    uint32_t count = clipped(first, arguments->bits, CHUNK),
             moved = clipped(s->before, arguments->length, s->count);
    uint32_t step = is_gradient && is_repeated(s->packed) ? 0 : WIDTH;
    GLOBAL char *packed = s->packed.data + (moved ? s->before * step : 0);
    if (is_gradient) {
        copy_staged(area, packed, step || !moved ? moved : 1, WIDTH, GROUP_SIZE, true);
        BARRIER();
        expand_chunk(s, first, count, staged_at(area, packed), step);
    } else {
        BARRIER();
        compress_chunk(s, first, count, staged_at(area, packed));
        BARRIER();
        copy_staged(area, packed, moved, WIDTH, GROUP_SIZE, false);
    }
    return chunk + 1 == arguments->chunks;
}

/* A stretch of one row, on both sides. The target gets `written` elements: the source's first `moved`, and
 * then zeros. */
typedef struct transfer {
    view source, target;
    uint64_t from, to;
    uint32_t moved, written;
} transfer;

/* `unit` elements, which are a pack or one, move in each access. */
INLINE void copy_row(transfer x, uint32_t lanes, uint32_t unit)
{
    int64_t from = offset_of(x.source, x.from), from_step = x.source.operand->jumps[0];
    int64_t to = offset_of(x.target, x.to), to_step = x.target.operand->jumps[0];
    ROLLED
    for (uint32_t i = (THREAD & (lanes - 1)) * unit; i < x.written; i += BATCH * lanes * unit) {
        pack data[BATCH];
        UNROLLED
        for (uint32_t k = 0, at = i; k < BATCH; k++, at += lanes * unit)
            data[k] =
                at < x.moved ? load_regular(x.source, from + at * from_step, WIDTH, unit) : pack_of(0, 0);
        UNROLLED
        for (uint32_t k = 0, at = i; k < BATCH; k++, at += lanes * unit)
            if (at < x.written)
                store_bytes(x.target.data + (to + at * to_step) * WIDTH, data[k], unit * WIDTH);
    }
}

INLINE void add_row(transfer x, uint32_t lanes)
{
    ROLLED
    for (uint32_t i = (THREAD & (lanes - 1)) * PACK; i < x.written; i += lanes * PACK) {
        pack p =
            i < x.moved ? load_data(x.source, piece_at(x.from + i, x.from + x.moved, PACK)) : pack_of(0, 0);
        deliver(x.target, piece_at(x.to + i, x.to + x.written, PACK), p, x.target.operand->dtype);
    }
}

/* The mask has a bit for each row, and a team copies a row or a segment of one. Returns whether the group
 * is the last. */
INLINE bool move_rows(selection *s, bool is_gradient)
{
    const xg_gpu_select_arguments *arguments = s->arguments;
    uint64_t group = group_of(&arguments->nest), block = divide(group, &arguments->by_segments);
    uint64_t first_row = block << arguments->row_shift,
             start = (group - block * arguments->segments) * CHUNK;
    rank_chunk(s, first_row / CHUNK, ~(uint64_t)0);
    BARRIER();

    uint32_t rows = clipped(first_row, arguments->bits, 1u << arguments->row_shift);
    uint32_t span = clipped(start, arguments->row_length, CHUNK), lanes = 1u << arguments->lane_shift;
    bool in_packs = arguments->row_length % PACK == 0 && is_regular(s->spread, WIDTH, PACK) &&
                    is_regular(s->packed, WIDTH, PACK);
    ROLLED
    for (uint32_t i = THREAD >> arguments->lane_shift; i < rows; i += GROUP_SIZE >> arguments->lane_shift) {
        picks chosen = picks_at(s, (uint32_t)(first_row + i) % CHUNK);
        uint64_t spread = (first_row + i) * arguments->row_length + start;
        uint64_t packed = (s->before + chosen.rank) * arguments->row_length + start;
        uint32_t moved = chosen.bits & 1 ? clipped(packed, arguments->length, span) : 0;
        transfer forward = {s->spread, s->packed, spread, packed, moved, moved};
        transfer backward = {s->packed, s->spread, packed, spread, moved, span};
        transfer x = is_gradient ? backward : forward;
        if (is_gradient && is(s->spread, XG_GPU_ACCUMULATE))
            add_row(x, lanes);
        else if (in_packs && moved % PACK == 0)
            copy_row(x, lanes, PACK);
        else
            copy_row(x, lanes, 1);
    }
    return first_row + rows == arguments->bits && start == 0;
}

#define SELECT_KERNEL(name, by_rows, is_gradient)                                                          \
    KERNEL(name, xg_gpu_select_arguments)                                                                  \
    {                                                                                                      \
        SHARED uint32_t cells[GROUP_SIZE];                                                                 \
        SHARED uint64_t ranked[WORDS];                                                                     \
        SHARED quad area[by_rows ? 1 : STAGED_PACKS];                                                      \
        selection s = {&arguments,                                                                         \
                       OPERAND(0),                                                                         \
                       OPERAND(2),                                                                         \
                       OPERAND(3),                                                                         \
                       (GLOBAL const uint32_t *)buffer4,                                                   \
                       (GLOBAL const uint64_t *)buffer5,                                                   \
                       ranked,                                                                             \
                       adjacent_team(GROUP_SIZE, cells)};                                                  \
        bool reports = by_rows ? move_rows(&s, is_gradient) : move_elements(&s, is_gradient, area);        \
        if (reports && THREAD == 0)                                                                        \
            report_count(&s);                                                                              \
        if (!is_gradient && !arguments.checked_op)                                                         \
            clear_tail(&s);                                                                                \
    }

SELECT_KERNEL(select_elements, false, false)
SELECT_KERNEL(spread_elements, false, true)
SELECT_KERNEL(select_rows, true, false)
SELECT_KERNEL(spread_rows, true, true)
