/* One sequence of a tile, with the few operations in which lengthwise and crosswise differ. A kernel
 * written in these serves every geometry. */
#ifndef XG_CPU_KERNELS_SEQUENCE_H
#define XG_CPU_KERNELS_SEQUENCE_H

#include "backends/cpu/kernels/tile.h"
#include "backends/cpu/simd/elementary.h"
#include "backends/cpu/simd/elements.h"

/* Steps go in batches where they can. Within one, all but the index is a constant. */
enum { BATCH_STEPS = 4 };

/* Lengthwise, a last vector that would be partial is moved back to overlap the one before, and only its
 * fresh lanes count. */
typedef struct sequence {
    const xg_cpu_tile *tile;
    bool lengthwise;
    int64_t index, steps, whole_steps;
    int64_t last; /* bytes to that vector */
    condition fresh;
    matrix in[2], out; /* from this sequence on */
    int64_t ahead[2];
    reals *spare;
    backlog *unsent;
} sequence;

INLINE void start_at_sequence(matrix *rest, const matrix *operand, int64_t index, bool lengthwise)
{
    rest->data = operand->data + index * operand->row_step;
    rest->row_step = operand->row_step;
    rest->step = lengthwise ? STORED_BYTES : operand->step;
}

/* Filled in and passed by address: a compiler that copied it would no longer keep it in registers. */
INLINE const sequence *find_sequence(sequence *s, const xg_cpu_tile *tile, int64_t index, bool lengthwise)
{
    uint64_t length = (uint64_t)tile->length;
    s->tile = tile;
    s->lengthwise = lengthwise;
    s->unsent = lengthwise ? tile->unsent : NULL;
    s->index = index;
    s->steps = (int64_t)(lengthwise ? (length + LANES - 1) / LANES : length);
    s->whole_steps = (int64_t)(lengthwise ? length / LANES : length);
    s->last = (tile->length - LANES) * ELEMENT_BYTES;
    s->fresh = lanes_from((int64_t)(-length % LANES));
    start_at_sequence(&s->in[0], &tile->in[0], index, lengthwise);
    start_at_sequence(&s->in[1], &tile->in[1], index, lengthwise);
    start_at_sequence(&s->out, &tile->out, index, lengthwise);
    s->ahead[0] = tile->ahead[0];
    s->ahead[1] = tile->ahead[1];
    s->spare = (reals *)tile->spare;
    return s;
}

INLINE void next_sequence(sequence *s)
{
    s->index++;
    s->in[0].data += s->in[0].row_step;
    s->in[1].data += s->in[1].row_step;
    s->out.data += s->out.row_step;
}

/* Slices that are shorter than a batch, and transposed, as those of a few classes or colours are. */
INLINE bool is_tiny(const xg_cpu_tile *tile)
{
    return !IS_HALF && tile->is_transposed && tile->length < BATCH_STEPS;
}

/* Tells the compiler so, since the way through loops that don't run would take longer than the work. */
INLINE void find_tiny_sequence(sequence *s, const xg_cpu_tile *tile)
{
    find_sequence(s, tile, 0, false);
    s->steps = s->whole_steps = larger(1, tile->length & (BATCH_STEPS - 1));
    s->in[0].step = s->in[1].step = s->out.step = VECTOR_BYTES;
    s->in[0].row_step = s->in[1].row_step = s->out.row_step = s->steps * VECTOR_BYTES;
    s->ahead[0] = s->ahead[1] = 0;
}

/* Calls function(sequence, ...) for each sequence, in a copy of the code for each way of using lanes. */
#define FOR_EACH_SEQUENCE(tile, function, ...)                                                             \
    do {                                                                                                   \
        const int64_t count = (tile)->sequences;                                                           \
        sequence each;                                                                                     \
        if ((tile)->lengthwise)                                                                            \
            for (find_sequence(&each, tile, 0, true); each.index < count; next_sequence(&each))            \
                function(&each, __VA_ARGS__);                                                              \
        else if (is_tiny(tile))                                                                            \
            for (find_tiny_sequence(&each, tile); each.index < count; next_sequence(&each))                \
                function(&each, __VA_ARGS__);                                                              \
        else                                                                                               \
            for (find_sequence(&each, tile, 0, false); each.index < count; next_sequence(&each))           \
                function(&each, __VA_ARGS__);                                                              \
    } while (0)

typedef struct step {
    int64_t index;
    bool whole, batched;
    int slot;      /* in the batch, or 0 */
    int64_t shift; /* elements further on, while results are streamed */
} step;

INLINE step lone_step(const sequence *s, int64_t index)
{
    return (step){.index = index, .whole = !s->lengthwise || index < s->whole_steps};
}

INLINE step batched_step(int64_t first, int slot)
{
    return (step){.index = first + slot, .whole = true, .batched = true, .slot = slot};
}

/* These run a statement with `at` as each step in turn. Keep its chain of dependent operations short, by
 * using several loops: the processor then overlaps many more steps. */
#define FOR_STEPS(s, first, end, statement)                                                                \
    do {                                                                                                   \
        int64_t next = (first), whole_end = smaller(end, (s)->whole_steps);                                \
        for (; next + BATCH_STEPS <= whole_end; next += BATCH_STEPS) {                                     \
            _Pragma("GCC unroll 4") for (int slot = 0; slot < BATCH_STEPS; slot++)                         \
            {                                                                                              \
                const step at = batched_step(next, slot);                                                  \
                statement;                                                                                 \
            }                                                                                              \
        }                                                                                                  \
        _Pragma("GCC unroll 1") for (; next < (end); next++)                                               \
        {                                                                                                  \
            const step at = lone_step(s, next);                                                            \
            statement;                                                                                     \
        }                                                                                                  \
    } while (0)

#define FOR_EACH_STEP(s, statement) FOR_STEPS(s, 0, (s)->steps, statement)

INLINE char *address_at(const matrix *operand, step at)
{
    return operand->data + at.index * operand->step + at.shift * ELEMENT_BYTES;
}

/* Lanes that don't count get the padding. */
INLINE reals get(const sequence *s, int input, step at, double padding)
{
    return at.whole ? load_elements(address_at(&s->in[input], at))
                    : choose(s->fresh, load_elements(s->in[input].data + s->last), splat(padding));
}

/* The same, with a prefetch for a later sequence. Memory would be idle while a tile is worked on in the
 * cache, so a pass takes each input once, in a loop that has much else to do, and otherwise gets it. */
INLINE reals take(const sequence *s, int input, step at, double padding)
{
    if (!s->lengthwise || at.slot * STORED_BYTES % LINE_BYTES == 0)
        prefetch(address_at(&s->in[input], at), s->ahead[input]);
    return get(s, input, at, padding);
}

/* A vector for each step. */
INLINE reals *spare(const sequence *s, int which)
{
    return s->spare + which * s->steps;
}

INLINE reals get_spare(const reals *spare, step at)
{
    return load((const real *)(spare + at.index) + at.shift);
}

/* In an array with an element for each slice, at a sequence's index. */
INLINE reals get_for_slice(bool lengthwise, const char *array, int64_t index)
{
    return lengthwise ? splat(((const real *)array)[index]) : load(array + index * VECTOR_BYTES);
}

INLINE void put_for_slice(bool lengthwise, char *array, int64_t index, reals value)
{
    if (lengthwise)
        ((real *)array)[index] = value[0];
    else
        store(array + index * VECTOR_BYTES, value);
}

/* These give each lane the result for its slice. The first two take no NaN. */
INLINE reals slice_maximum(const sequence *s, reals x)
{
#pragma GCC unroll 4
    for (int level = 0; level < LEVELS; level++)
        x = s->lengthwise ? maximum(x, swap_lanes(x, 1 << level)) : x;
    return x;
}

INLINE reals slice_minimum(const sequence *s, reals x)
{
    return -slice_maximum(s, -x);
}

INLINE reals slice_total(const sequence *s, reals x)
{
#pragma GCC unroll 4
    for (int level = 0; level < LEVELS; level++)
        x = s->lengthwise ? x + swap_lanes(x, 1 << level) : x;
    return x;
}

/* A sum of any length. Terms gather in `recent`, which every so often is moved into `settled`, all but
 * what that addition rounds away. */
typedef struct running_sum {
    reals settled, recent, batch;
} running_sum;

INLINE void settle(running_sum *sum)
{
    reals next = sum->settled + sum->recent;
    sum->recent = only_if(absolute(next) <= REAL_MAX, sum->recent - (next - sum->settled));
    sum->settled = next;
}

/* Whether a step ends one batch in so many, which is a power of two. */
INLINE bool ends_run(step at, int64_t batches)
{
    return at.slot == BATCH_STEPS - 1 &&
           __builtin_expect((~at.index & (batches - 1) * BATCH_STEPS) == 0, false);
}

INLINE void add_term(running_sum *sum, step at, reals term)
{
    sum->batch = at.slot == 0 ? term : sum->batch + term;
    if (!at.batched || at.slot == BATCH_STEPS - 1)
        sum->recent += sum->batch;
    if (ends_run(at, 16))
        settle(sum);
}

INLINE reals total_of(const sequence *s, running_sum sum)
{
    return slice_total(s, sum.settled + sum.recent);
}

#endif
