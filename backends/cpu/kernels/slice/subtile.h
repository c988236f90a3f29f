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
    MAX_STRIPS = SUBTILE_BYTES / VECTOR_BYTES /* in sequences */
};

/* A last vector that would be partial is moved back to overlap the one before. Lengthwise, only its fresh
 * lanes count; crosswise, some slices are in two sequences. */
typedef struct subtile {
    const xg_cpu_tile *tile;
    bool inner, flushes_steps;
    int64_t first, strips;
    int64_t steps, whole_steps;
    int64_t last; /* elements to that vector */
    condition fresh;
    matrix in[MAX_ELEMENT_INPUTS], out; /* from the first sequence on */
    int64_t ahead[MAX_ELEMENT_INPUTS];
    compute_vec *scratch;
    pending_results *pending;
} subtile;

INLINE void start_at_strip(matrix *rest, const matrix *operand, int64_t first, bool inner)
{
    rest->row_step = inner ? operand->row_step : STORED_BYTES;
    rest->step = inner ? STORED_BYTES : operand->step;
    rest->data = operand->data + first * rest->row_step;
}

/* Filled in and passed by address: a compiler that copied it would no longer keep it in registers. */
INLINE void find_subtile(subtile *s, const xg_cpu_tile *tile, bool inner, int64_t first, int64_t strips)
{
    uint64_t length = (uint64_t)tile->length;
    s->tile = tile;
    s->inner = inner;
    s->flushes_steps = tile->step_target.data;
    s->pending = tile->pending;
    s->first = first;
    s->strips = inner ? 1 : strips;
    s->steps = (int64_t)(inner ? (length + LANES - 1) / LANES : length);
    s->whole_steps = (int64_t)(inner ? length / LANES : length);
    s->last = (inner ? tile->length : min(tile->lanes, strips * LANES)) - LANES;
    s->fresh = lanes_from((int64_t)(-length % LANES));
    start_at_strip(&s->in[0], &tile->in[0], first, inner);
    start_at_strip(&s->in[1], &tile->in[1], first, inner);
    start_at_strip(&s->out, &tile->out, first, inner);
    s->ahead[0] = tile->ahead[0];
    s->ahead[1] = tile->ahead[1];
    s->scratch = (compute_vec *)tile->scratch;
}

/* Of one sequence. */
INLINE void next_subtile(subtile *s)
{
    s->first++;
    s->in[0].data += s->in[0].row_step;
    s->in[1].data += s->in[1].row_step;
    s->out.data += s->out.row_step;
}

/* Slices that are shorter than a batch, and transposed, as those of a few classes or colours are. */
INLINE bool is_tiny(const xg_cpu_tile *tile)
{
    return !IS_HALF && tile->is_transposed && tile->length < BATCH_STEPS;
}

/* They go one sequence at a time, since state in memory and the way through loops that don't run would take
 * longer than the work. */
INLINE void find_tiny_subtile(subtile *s, const xg_cpu_tile *tile)
{
    find_subtile(s, tile, false, 0, 1);
    s->steps = s->whole_steps = max(1, tile->length & (BATCH_STEPS - 1));
    s->in[1].step = s->out.step = s->in[0].step;
    s->last = 0;
    s->flushes_steps = false;
}

/* Makes a call with `b` as each band in turn, in a copy of the code for each way of using lanes. */
#define FOR_EACH_SUBTILE(tile, call)                                                                       \
    do {                                                                                                   \
        const int64_t count = (tile)->strips;                                                              \
        subtile each;                                                                                      \
        const subtile *s = &each;                                                                          \
        if ((tile)->inner) {                                                                               \
            for (find_subtile(&each, tile, true, 0, 1); each.first < count; next_subtile(&each))           \
                (call);                                                                                    \
        } else if (is_tiny(tile)) {                                                                        \
            for (find_tiny_subtile(&each, tile); each.first < count; next_subtile(&each))                  \
                (call);                                                                                    \
        } else {                                                                                           \
            find_subtile(&each, tile, false, 0, count);                                                    \
            (call);                                                                                        \
        }                                                                                                  \
    } while (0)

/* A band has at least one.
 * NOLINTNEXTLINE(bugprone-macro-parentheses): it declares `i`. */
#define FOR_EACH_STRIP(s, i) for (int64_t i = 0; i == 0 || i < (s)->strips; i++)

/* One vector of a band. */
typedef struct step {
    int64_t index, strip;
    bool whole, batched;
    int slot;      /* in the batch, or 0 */
    int64_t shift; /* elements further on: to the sequence, or lengthwise to a line of streamed results */
} step;

INLINE step lone_step(const subtile *s, int64_t index, int64_t strip)
{
    return (step){.index = index,
                  .strip = strip,
                  .whole = !s->inner || index < s->whole_steps,
                  .shift = s->inner ? 0 : min(strip * LANES, s->last)};
}

INLINE step batched_step(const subtile *s, int64_t first, int slot, int64_t strip)
{
    step at = lone_step(s, first + slot, strip);
    at.whole = at.batched = true;
    at.slot = slot;
    return at;
}

/* These run a statement with `at` as each vector in turn. Keep its chain of dependent operations short, by
 * using several loops: the processor then overlaps many more steps. */
#define FOR_STEP(s, index, statement)                                                                      \
    do {                                                                                                   \
        FOR_EACH_STRIP(s, strip_number) {                                                                  \
            const step at = lone_step(s, index, strip_number);                                             \
            statement;                                                                                     \
        }                                                                                                  \
    } while (0)

#define FOR_BATCH(s, first, statement)                                                                     \
    do {                                                                                                   \
        FOR_EACH_STRIP(s, strip_number) {                                                                  \
            _Pragma("GCC unroll 4") for (int slot = 0; slot < BATCH_STEPS; slot++)                         \
            {                                                                                              \
                const step at = batched_step(s, first, slot, strip_number);                                \
                statement;                                                                                 \
            }                                                                                              \
        }                                                                                                  \
    } while (0)

#define FOR_STEPS(s, first, end, statement)                                                                \
    do {                                                                                                   \
        int64_t next = (first), whole_end = min(end, (s)->whole_steps);                                    \
        for (; next + BATCH_STEPS <= whole_end; next += BATCH_STEPS)                                       \
            FOR_BATCH(s, next, statement);                                                                 \
        _Pragma("GCC unroll 1") for (; next < (end); next++)                                               \
        {                                                                                                  \
            FOR_STEP(s, next, statement);                                                                  \
        }                                                                                                  \
    } while (0)

#define FOR_EACH_STEP(s, statement) FOR_STEPS(s, 0, (s)->steps, statement)

INLINE char *address_at(const matrix *operand, step at)
{
    return operand->data + at.index * operand->step + at.shift * ELEMENT_BYTES;
}

/* Lanes that don't count get the padding. */
INLINE compute_vec load(const subtile *s, int input, step at, double padding)
{
    return at.whole ? load_elements(address_at(&s->in[input], at))
                    : choose(s->fresh, load_elements(s->in[input].data + s->last * ELEMENT_BYTES),
                             splat(padding));
}

/* The same, with a prefetch for a later band. Memory would be idle while a tile is worked on in the
 * cache, so a pass takes each input once, in a loop that has much else to do, and otherwise gets it. */
INLINE compute_vec load_and_prefetch(const subtile *s, int input, step at, double padding)
{
    if ((!s->inner && at.batched) || at.slot * STORED_BYTES % LINE_BYTES == 0)
        prefetch(address_at(&s->in[input], at), s->ahead[input]);
    return load(s, input, at, padding);
}

/* A spare band has a vector for each of the band's. */
INLINE compute_vec *scratch_at(const subtile *s, int which, step at)
{
    return s->scratch + (which * s->steps + at.index) * s->strips + at.strip;
}

INLINE compute_vec load_scratch(const subtile *s, int which, step at)
{
    return load_vec((const compute_t *)scratch_at(s, which, at) + (s->inner ? at.shift : 0));
}

/* In an array with a real for each slice, or crosswise for each lane of the tile. */
INLINE int64_t slice_of(const subtile *s, int64_t strip)
{
    return s->inner ? s->first : s->first * LANES + lone_step(s, 0, strip).shift;
}

INLINE compute_vec load_for_slice(const subtile *s, const char *array, int64_t slice)
{
    return s->inner ? splat(((const compute_t *)array)[slice]) : load_vec((const compute_t *)array + slice);
}

INLINE void store_for_slice(const subtile *s, char *array, int64_t slice, compute_vec value)
{
    if (s->inner)
        ((compute_t *)array)[slice] = value[0];
    else
        store_vec((compute_t *)array + slice, value);
}

/* These give each lane the result for its slice. The first two take no NaN. */
INLINE compute_vec slice_maximum(const subtile *s, compute_vec x)
{
#pragma GCC unroll 4
    for (int level = 0; level < LEVELS; level++)
        x = s->inner ? maximum(x, swap_lanes(x, 1 << level)) : x;
    return x;
}

INLINE compute_vec slice_minimum(const subtile *s, compute_vec x)
{
    return -slice_maximum(s, -x);
}

INLINE compute_vec slice_total(const subtile *s, compute_vec x)
{
#pragma GCC unroll 4
    for (int level = 0; level < LEVELS; level++)
        x = s->inner ? x + swap_lanes(x, 1 << level) : x;
    return x;
}

#endif
