/* The sequences of a tile that a kernel walks together, with the few operations in which lengthwise and
 * crosswise differ. A kernel written in these serves every geometry.
 *
 * Lengthwise, a band is one sequence, and the compiler keeps its state in registers. Crosswise it is the
 * whole tile, so that memory is walked in the order in which it lies. */
#ifndef XG_CPU_KERNELS_SLICE_SUBTILE_H
#define XG_CPU_KERNELS_SLICE_SUBTILE_H

#include "backends/cpu/kernels/slice/tile.h"
#include "backends/cpu/simd/elementary.h"
#include "backends/cpu/simd/elements.h"

enum {
    /* Steps go in batches where they can. Within one, the slot is a constant. */
    BATCH_STEPS = 4,
    WIDEST_BAND = BAND_BYTES / VECTOR_BYTES /* in sequences */
};

/* A last vector that would be partial is moved back to overlap the one before. Lengthwise, only its fresh
 * lanes count; crosswise, some slices are in two sequences. */
typedef struct band {
    const xg_cpu_tile *tile;
    bool lengthwise, streams_steps;
    int64_t first, sequences;
    int64_t steps, whole_steps;
    int64_t last; /* elements to that vector */
    condition fresh;
    matrix in[2], out; /* from the first sequence on */
    int64_t ahead[2];
    reals *spare;
    backlog *unsent;
} band;

INLINE void start_at_sequence(matrix *rest, const matrix *operand, int64_t first, bool lengthwise)
{
    rest->row_step = lengthwise ? operand->row_step : STORED_BYTES;
    rest->step = lengthwise ? STORED_BYTES : operand->step;
    rest->data = operand->data + first * rest->row_step;
}

/* Filled in and passed by address: a compiler that copied it would no longer keep it in registers. */
INLINE void find_band(band *b, const xg_cpu_tile *tile, bool lengthwise, int64_t first, int64_t sequences)
{
    uint64_t length = (uint64_t)tile->length;
    b->tile = tile;
    b->lengthwise = lengthwise;
    b->streams_steps = tile->streamed.data;
    b->unsent = tile->unsent;
    b->first = first;
    b->sequences = lengthwise ? 1 : sequences;
    b->steps = (int64_t)(lengthwise ? (length + LANES - 1) / LANES : length);
    b->whole_steps = (int64_t)(lengthwise ? length / LANES : length);
    b->last = (lengthwise ? tile->length : smaller(tile->lanes, sequences * LANES)) - LANES;
    b->fresh = lanes_from((int64_t)(-length % LANES));
    start_at_sequence(&b->in[0], &tile->in[0], first, lengthwise);
    start_at_sequence(&b->in[1], &tile->in[1], first, lengthwise);
    start_at_sequence(&b->out, &tile->out, first, lengthwise);
    b->ahead[0] = tile->ahead[0];
    b->ahead[1] = tile->ahead[1];
    b->spare = (reals *)tile->spare;
}

/* Of one sequence. */
INLINE void next_band(band *b)
{
    b->first++;
    b->in[0].data += b->in[0].row_step;
    b->in[1].data += b->in[1].row_step;
    b->out.data += b->out.row_step;
}

/* Slices that are shorter than a batch, and transposed, as those of a few classes or colours are. */
INLINE bool is_tiny(const xg_cpu_tile *tile)
{
    return !IS_HALF && tile->is_transposed && tile->length < BATCH_STEPS;
}

/* They go one sequence at a time, since state in memory and the way through loops that don't run would take
 * longer than the work. */
INLINE void find_tiny_band(band *b, const xg_cpu_tile *tile)
{
    find_band(b, tile, false, 0, 1);
    b->steps = b->whole_steps = larger(1, tile->length & (BATCH_STEPS - 1));
    b->in[1].step = b->out.step = b->in[0].step;
    b->last = 0;
    b->streams_steps = false;
}

/* Makes a call with `b` as each band in turn, in a copy of the code for each way of using lanes. */
#define FOR_EACH_BAND(tile, call)                                                                          \
    do {                                                                                                   \
        const int64_t count = (tile)->sequences;                                                           \
        band each;                                                                                         \
        const band *b = &each;                                                                             \
        if ((tile)->lengthwise) {                                                                          \
            for (find_band(&each, tile, true, 0, 1); each.first < count; next_band(&each))                 \
                (call);                                                                                    \
        } else if (is_tiny(tile)) {                                                                        \
            for (find_tiny_band(&each, tile); each.first < count; next_band(&each))                        \
                (call);                                                                                    \
        } else {                                                                                           \
            find_band(&each, tile, false, 0, count);                                                       \
            (call);                                                                                        \
        }                                                                                                  \
    } while (0)

/* A band has at least one.
 * NOLINTNEXTLINE(bugprone-macro-parentheses): it declares `i`. */
#define FOR_EACH_SEQUENCE(b, i) for (int64_t i = 0; i == 0 || i < (b)->sequences; i++)

/* One vector of a band. */
typedef struct step {
    int64_t index, sequence;
    bool whole, batched;
    int slot;      /* in the batch, or 0 */
    int64_t shift; /* elements further on: to the sequence, or lengthwise to a line of streamed results */
} step;

INLINE step lone_step(const band *b, int64_t index, int64_t sequence)
{
    return (step){.index = index,
                  .sequence = sequence,
                  .whole = !b->lengthwise || index < b->whole_steps,
                  .shift = b->lengthwise ? 0 : smaller(sequence * LANES, b->last)};
}

INLINE step batched_step(const band *b, int64_t first, int slot, int64_t sequence)
{
    step at = lone_step(b, first + slot, sequence);
    at.whole = at.batched = true;
    at.slot = slot;
    return at;
}

/* These run a statement with `at` as each vector in turn. Keep its chain of dependent operations short, by
 * using several loops: the processor then overlaps many more steps. */
#define FOR_STEP(b, index, statement)                                                                      \
    do {                                                                                                   \
        FOR_EACH_SEQUENCE(b, member) {                                                                     \
            const step at = lone_step(b, index, member);                                                   \
            statement;                                                                                     \
        }                                                                                                  \
    } while (0)

#define FOR_BATCH(b, first, statement)                                                                     \
    do {                                                                                                   \
        FOR_EACH_SEQUENCE(b, member) {                                                                     \
            _Pragma("GCC unroll 4") for (int slot = 0; slot < BATCH_STEPS; slot++)                         \
            {                                                                                              \
                const step at = batched_step(b, first, slot, member);                                      \
                statement;                                                                                 \
            }                                                                                              \
        }                                                                                                  \
    } while (0)

#define FOR_STEPS(b, first, end, statement)                                                                \
    do {                                                                                                   \
        int64_t next = (first), whole_end = smaller(end, (b)->whole_steps);                                \
        for (; next + BATCH_STEPS <= whole_end; next += BATCH_STEPS)                                       \
            FOR_BATCH(b, next, statement);                                                                 \
        _Pragma("GCC unroll 1") for (; next < (end); next++)                                               \
        {                                                                                                  \
            FOR_STEP(b, next, statement);                                                                  \
        }                                                                                                  \
    } while (0)

#define FOR_EACH_STEP(b, statement) FOR_STEPS(b, 0, (b)->steps, statement)

INLINE char *address_at(const matrix *operand, step at)
{
    return operand->data + at.index * operand->step + at.shift * ELEMENT_BYTES;
}

/* Lanes that don't count get the padding. */
INLINE reals get(const band *b, int input, step at, double padding)
{
    return at.whole ? load_elements(address_at(&b->in[input], at))
                    : choose(b->fresh, load_elements(b->in[input].data + b->last * ELEMENT_BYTES),
                             splat(padding));
}

/* The same, with a prefetch for a later band. Memory would be idle while a tile is worked on in the
 * cache, so a pass takes each input once, in a loop that has much else to do, and otherwise gets it. */
INLINE reals take(const band *b, int input, step at, double padding)
{
    if ((!b->lengthwise && at.batched) || at.slot * STORED_BYTES % LINE_BYTES == 0)
        prefetch(address_at(&b->in[input], at), b->ahead[input]);
    return get(b, input, at, padding);
}

/* A spare band has a vector for each of the band's. */
INLINE reals *spare_at(const band *b, int which, step at)
{
    return b->spare + (which * b->steps + at.index) * b->sequences + at.sequence;
}

INLINE reals get_spare(const band *b, int which, step at)
{
    return load((const real *)spare_at(b, which, at) + (b->lengthwise ? at.shift : 0));
}

/* In an array with a real for each slice, or crosswise for each lane of the tile. */
INLINE int64_t slice_of(const band *b, int64_t sequence)
{
    return b->lengthwise ? b->first : b->first * LANES + lone_step(b, 0, sequence).shift;
}

INLINE reals get_for_slice(const band *b, const char *array, int64_t slice)
{
    return b->lengthwise ? splat(((const real *)array)[slice]) : load((const real *)array + slice);
}

INLINE void put_for_slice(const band *b, char *array, int64_t slice, reals value)
{
    if (b->lengthwise)
        ((real *)array)[slice] = value[0];
    else
        store((real *)array + slice, value);
}

/* These give each lane the result for its slice. The first two take no NaN. */
INLINE reals slice_maximum(const band *b, reals x)
{
#pragma GCC unroll 4
    for (int level = 0; level < LEVELS; level++)
        x = b->lengthwise ? maximum(x, swap_lanes(x, 1 << level)) : x;
    return x;
}

INLINE reals slice_minimum(const band *b, reals x)
{
    return -slice_maximum(b, -x);
}

INLINE reals slice_total(const band *b, reals x)
{
#pragma GCC unroll 4
    for (int level = 0; level < LEVELS; level++)
        x = b->lengthwise ? x + swap_lanes(x, 1 << level) : x;
    return x;
}

#endif
