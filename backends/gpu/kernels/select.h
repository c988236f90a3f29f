/* The last launch of masked_select, which compresses elements by a mask, and of its gradient and
 * masked_scatter, which expand them again. There is one variant for each width. A group takes a chunk, and
 * stages its selected elements in local memory so that both sides move in whole vectors:
 *
 *     expanded     | a b c d | e f g h | i j k l |      in device memory
 *     bits           0 1 1 0   0 0 0 1   1 0 1 0
 *     area           b c h i   k                        in local memory
 *     compressed   | ... the earlier chunks' elements | b c h i k | ...
 *
 * The slots are (expanded, x?, compressed, count, bits, counts). An expanded element that is not selected
 * comes from masked_scatter's x, or is zero if x is absent. */
#include "backends/gpu/kernels/common/mask.h"
#include "backends/gpu/kernels/common/ranks.h"
#include "backends/gpu/kernels/common/staging.h"

enum {
    STAGED_VECTORS = CHUNK / VEC_LENGTH + 2,

    /* A thread loads this many vectors of a chunk at once. */
    LOADS = CHUNK / STEP < BATCH ? CHUNK / STEP : BATCH
};

/* Zeroes the group's share of the compressed side beyond the selected elements. A call that checks the
 * length needs none of this, since any such element is then an error. */
INLINE void clear_tail(const selection *s)
{
    const xg_gpu_select_arguments *arguments = s->arguments;
    uint64_t total = count_before(s, arguments->chunks) * arguments->row_length;
    uint64_t start = group_of(&arguments->nest) * arguments->tail_share;
    uint64_t from = total > start ? total : start,
             to = min_u64(start + arguments->tail_share, arguments->length);
    ROLLED
    for (uint64_t at = from / VEC_LENGTH * VEC_LENGTH + THREAD * VEC_LENGTH; from < to && at < to;
         at += STEP)
        store_data(s->compressed, range_at(at > from ? at : from, min_u64(at + VEC_LENGTH, to), VEC_LENGTH),
                   vec16_of(0, 0));
}

/* Stores the `chosen` elements of `p` side by side, from their rank in `staged` on. A CPU could not predict
 * a branch here, so it stores the others too and then overwrites them. */
INLINE void compress(LOCAL char *staged, ranked_bits chosen, vec16 p)
{
    LOCAL char *next = staged + chosen.rank * WIDTH;
    UNROLLED
    for (uint32_t j = 0; j < VEC_LENGTH; j++) {
        bool is_chosen = (chosen.bits >> j & 1) != 0;
        if (GROUP_SIZE == 1 || is_chosen)
            store_local(next, extract(p, j, WIDTH), WIDTH);
        next += is_chosen ? WIDTH : 0;
    }
}

/* Returns a vector with the `chosen` elements from `staged`, which are `step` bytes apart, and zeros for
 * the others. Every read is in bounds, so none needs a branch. */
INLINE vec16 expand(LOCAL const char *staged, uint32_t step, ranked_bits chosen)
{
    LOCAL const char *next = staged + chosen.rank * step;
    vec16 p = vec16_of(0, 0);
    UNROLLED
    for (uint32_t j = 0; j < VEC_LENGTH; j++) {
        uint32_t is_chosen = chosen.bits >> j & 1;
        vec16 element = load_local(next, WIDTH);
        UNROLLED
        for (int i = 0; i < 4; i++)
            element.words[i] *= is_chosen;
        p = insert(p, j, element, WIDTH);
        next += is_chosen * step;
    }
    return p;
}

INLINE bool has_chosen(ranked_bits chosen)
{
    return (chosen.bits & ((1u << VEC_LENGTH) - 1)) != 0;
}

/* Compresses the `count` expanded elements from `first` on into `staged`. A GPU does not load a vector that
 * has no chosen element. */
INLINE void compress_chunk(const selection *s, uint64_t first, uint32_t count, LOCAL char *staged)
{
    if (!is_dense(s->expanded, WIDTH, VEC_LENGTH) || count < CHUNK) {
        ROLLED
        for (uint32_t i = THREAD * VEC_LENGTH; i < count; i += STEP)
            if (has_chosen(ranked_bits_at(s, i)))
                compress(staged, ranked_bits_at(s, i),
                         load_data(s->expanded, range_at(first + i, first + count, VEC_LENGTH)));
        return;
    }
    ROLLED
    for (uint32_t i = THREAD * VEC_LENGTH; i < CHUNK; i += LOADS * STEP) {
        ranked_bits chosen[LOADS];
        vec16 data[LOADS];
        UNROLLED
        for (uint32_t k = 0; k < LOADS; k++) {
            chosen[k] = ranked_bits_at(s, i + k * STEP);
            data[k] = vec16_of(0, 0);
            if (GROUP_SIZE == 1 || has_chosen(chosen[k]))
                data[k] =
                    load_bytes(s->expanded.data + (first + i) * WIDTH + k * STEP * WIDTH, XG_GPU_VEC_BYTES);
        }
        UNROLLED
        for (uint32_t k = 0; k < LOADS; k++)
            compress(staged, chosen[k], data[k]);
    }
}

/* Writes the `count` expanded elements from `first` on. `step` is 0 if `staged` holds one element that
 * stands for all. */
INLINE void expand_chunk(const selection *s, uint64_t first, uint32_t count, LOCAL const char *staged,
                         uint32_t step)
{
    if (is_dense(s->expanded, WIDTH, VEC_LENGTH) && count == CHUNK && !is(s->expanded, XG_GPU_ACCUMULATE)) {
        GLOBAL char *target = s->expanded.data + first * WIDTH;
        ROLLED
        for (uint32_t i = THREAD * VEC_LENGTH; i < CHUNK; i += STEP)
            store_bytes(target + i * WIDTH, expand(staged, step, ranked_bits_at(s, i)), XG_GPU_VEC_BYTES);
        return;
    }
    ROLLED
    for (uint32_t i = THREAD * VEC_LENGTH; i < count; i += STEP)
        store_or_add(s->expanded, range_at(first + i, first + count, VEC_LENGTH),
                     expand(staged, step, ranked_bits_at(s, i)), s->expanded.operand->dtype);
}

/* Returns the expanded vector `i` elements into the chunk, whose mask is `bits`, with the elements of `x`
 * where that is false. Unlike the ranked bits, `bits` still has the true places past the capacity. */
INLINE vec16 expand_over(const selection *s, LOCAL const char *staged, uint32_t step, uint32_t i,
                         GLOBAL const uint32_t *bits, vec16 x)
{
    uint32_t own = bits[i / 32] >> i % 32;
    vec16 ones = vec16_of(0, 0);
    UNROLLED
    for (uint32_t j = 0; j < VEC_LENGTH; j++)
        ones =
            insert(ones, j,
                   own & 1u << j ? extract(vec16_of(~(uint64_t)0, ~(uint64_t)0), 0, WIDTH) : vec16_of(0, 0),
                   WIDTH);
    return blend(ones, expand(staged, step, ranked_bits_at(s, i)), x);
}

/* Does what expand_chunk does, where x is present. */
INLINE void scatter_chunk(const selection *s, uint64_t first, uint32_t count, LOCAL const char *staged,
                          uint32_t step)
{
    GLOBAL const uint32_t *bits = s->bits + first / 32;
    if (!is_dense(s->expanded, WIDTH, VEC_LENGTH) || !is_dense(s->x, WIDTH, VEC_LENGTH) || count < CHUNK) {
        ROLLED
        for (uint32_t i = THREAD * VEC_LENGTH; i < count; i += STEP) {
            range elements = range_at(first + i, first + count, VEC_LENGTH);
            store_data(s->expanded, elements,
                       expand_over(s, staged, step, i, bits, load_data(s->x, elements)));
        }
        return;
    }
    ROLLED
    for (uint32_t i = THREAD * VEC_LENGTH; i < CHUNK; i += LOADS * STEP) {
        vec16 x[LOADS];
        UNROLLED
        for (uint32_t k = 0; k < LOADS; k++)
            x[k] = load_bytes(s->x.data + (first + i) * WIDTH + k * STEP * WIDTH, XG_GPU_VEC_BYTES);
        UNROLLED
        for (uint32_t k = 0; k < LOADS; k++)
            store_bytes(s->expanded.data + (first + i) * WIDTH + k * STEP * WIDTH,
                        expand_over(s, staged, step, i + k * STEP, bits, x[k]), XG_GPU_VEC_BYTES);
    }
}

/* Moves the group's chunk through `area`. Returns whether that chunk is the last. */
INLINE bool move_elements(selection *s, bool expands, bool has_x, LOCAL quad *area)
{
    const xg_gpu_select_arguments *arguments = s->arguments;
    uint64_t chunk = group_of(&arguments->nest), first = chunk * CHUNK;
    rank_chunk(s, chunk, arguments->length);
    uint32_t count = clipped(first, arguments->bits, CHUNK),
             moved = clipped(s->before, arguments->length, s->count);
    uint32_t step = expands && is_repeated(s->compressed) ? 0 : WIDTH;
    GLOBAL char *compressed = s->compressed.data + (moved ? s->before * step : 0);
    if (expands) {
        copy_staged(area, compressed, step || !moved ? moved : 1, WIDTH, GROUP_SIZE, true);
        BARRIER();
        if (has_x)
            scatter_chunk(s, first, count, staged_at(area, compressed), step);
        else
            expand_chunk(s, first, count, staged_at(area, compressed), step);
    } else {
        BARRIER();
        compress_chunk(s, first, count, staged_at(area, compressed));
        BARRIER();
        copy_staged(area, compressed, moved, WIDTH, GROUP_SIZE, false);
    }
    return chunk + 1 == arguments->chunks;
}

/* The copy of one row, or of a segment of it, from the source's index `from` to the target's index `to`.
 * The target gets `written` elements, of which the first `moved` are the source's and the rest are
 * zeros. */
typedef struct transfer {
    view source, target;
    uint64_t from, to;
    uint32_t moved, written;
} transfer;

/* Carries out `x` with a team of `lanes` threads. Each access moves `unit` elements, which is VEC_LENGTH or
 * 1. */
INLINE void copy_row(transfer x, uint32_t lanes, uint32_t unit)
{
    int64_t from = offset_of(x.source, x.from), from_step = x.source.operand->jumps[0];
    int64_t to = offset_of(x.target, x.to), to_step = x.target.operand->jumps[0];
    ROLLED
    for (uint32_t i = (THREAD & (lanes - 1)) * unit; i < x.written; i += BATCH * lanes * unit) {
        vec16 data[BATCH];
        UNROLLED
        for (uint32_t k = 0, at = i; k < BATCH; k++, at += lanes * unit)
            data[k] =
                at < x.moved ? load_regular(x.source, from + at * from_step, WIDTH, unit) : vec16_of(0, 0);
        UNROLLED
        for (uint32_t k = 0, at = i; k < BATCH; k++, at += lanes * unit)
            if (at < x.written)
                store_bytes(x.target.data + (to + at * to_step) * WIDTH, data[k], unit * WIDTH);
    }
}

/* Does what copy_row does, for a target that accumulates. */
INLINE void add_row(transfer x, uint32_t lanes)
{
    ROLLED
    for (uint32_t i = (THREAD & (lanes - 1)) * VEC_LENGTH; i < x.written; i += lanes * VEC_LENGTH) {
        vec16 p = i < x.moved ? load_data(x.source, range_at(x.from + i, x.from + x.moved, VEC_LENGTH))
                              : vec16_of(0, 0);
        store_or_add(x.target, range_at(x.to + i, x.to + x.written, VEC_LENGTH), p,
                     x.target.operand->dtype);
    }
}

/* Moves the group's rows, where the mask has one bit for each row. A team copies a row or a segment of one.
 * Returns whether this group is the one to report the count. */
INLINE bool move_rows(selection *s, bool expands, bool has_x)
{
    const xg_gpu_select_arguments *arguments = s->arguments;
    uint64_t group = group_of(&arguments->nest), block = divide(group, &arguments->by_segments);
    uint64_t first_row = block << arguments->row_shift,
             start = (group - block * arguments->segments) * CHUNK;
    rank_chunk(s, first_row / CHUNK, ~(uint64_t)0);
    BARRIER();

    uint32_t rows = clipped(first_row, arguments->bits, 1u << arguments->row_shift);
    uint32_t span = clipped(start, arguments->row_length, CHUNK), lanes = 1u << arguments->lane_shift;
    bool vectorized =
        arguments->row_length % VEC_LENGTH == 0 && is_regular(s->expanded, WIDTH, VEC_LENGTH) &&
        is_regular(s->compressed, WIDTH, VEC_LENGTH) && (!has_x || is_regular(s->x, WIDTH, VEC_LENGTH));
    ROLLED
    for (uint32_t i = THREAD >> arguments->lane_shift; i < rows; i += GROUP_SIZE >> arguments->lane_shift) {
        ranked_bits chosen = ranked_bits_at(s, (uint32_t)(first_row + i) % CHUNK);
        uint64_t expanded = (first_row + i) * arguments->row_length + start;
        uint64_t compressed = (s->before + chosen.rank) * arguments->row_length + start;
        uint32_t moved = chosen.bits & 1 ? clipped(compressed, arguments->length, span) : 0;
        transfer forward = {s->expanded, s->compressed, expanded, compressed, moved, moved};
        transfer backward = {s->compressed, s->expanded, compressed, expanded, moved, span};
        transfer row = expands ? backward : forward;
        if (has_x && !(chosen.bits & 1)) {
            /* In place, a row that is not selected is right already. */
            if (s->x.data == s->expanded.data)
                continue;
            row.source = s->x;
            row.from = expanded;
            row.moved = span;
        }
        if (expands && is(s->expanded, XG_GPU_ACCUMULATE))
            add_row(row, lanes);
        else if (vectorized && row.moved % VEC_LENGTH == 0)
            copy_row(row, lanes, VEC_LENGTH);
        else
            copy_row(row, lanes, 1);
    }
    return first_row + rows == arguments->bits && start == 0;
}

#define SELECT_KERNEL(name, by_rows, expands, has_x)                                                       \
    KERNEL(name, xg_gpu_select_arguments)                                                                  \
    {                                                                                                      \
        SHARED uint32_t cells[GROUP_SIZE];                                                                 \
        SHARED uint64_t ranked[WORDS];                                                                     \
        SHARED quad area[by_rows ? 1 : STAGED_VECTORS];                                                    \
        selection s = {&arguments,                                                                         \
                       OPERAND(0),                                                                         \
                       OPERAND(1),                                                                         \
                       OPERAND(2),                                                                         \
                       OPERAND(3),                                                                         \
                       (GLOBAL const uint32_t *)buffer4,                                                   \
                       (GLOBAL const uint64_t *)buffer5,                                                   \
                       ranked,                                                                             \
                       adjacent_team(GROUP_SIZE, cells)};                                                  \
        bool reports = by_rows ? move_rows(&s, expands, has_x) : move_elements(&s, expands, has_x, area);  \
        if (reports && THREAD == 0)                                                                        \
            report_count(&s);                                                                              \
        if (!expands && !arguments.checked_op)                                                             \
            clear_tail(&s);                                                                                \
    }

/* Moving elements is short of instructions to spare, so only the kernel for rows looks for x as it runs. */
SELECT_KERNEL(compress_elements, false, false, false)
SELECT_KERNEL(expand_elements, false, true, false)
SELECT_KERNEL(scatter_elements, false, true, true)
SELECT_KERNEL(compress_rows, true, false, false)
SELECT_KERNEL(expand_rows, true, true, buffer1 != 0)
