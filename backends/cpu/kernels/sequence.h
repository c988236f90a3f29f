/* One sequence of a tile, with the few operations in which lengthwise and crosswise differ. A kernel
 * written in these serves every geometry. */
#ifndef XG_CPU_KERNELS_SEQUENCE_H
#define XG_CPU_KERNELS_SEQUENCE_H

#include "backends/cpu/kernels/tile.h"
#include "backends/cpu/simd/elementary.h"

/* Lengthwise, a last vector that would be partial is moved back to overlap the one before, and only its
 * fresh lanes count. */
typedef struct sequence {
    const xg_cpu_tile *tile;
    bool lengthwise;
    int64_t index, steps, whole_steps;
    int64_t last; /* bytes to that vector */
    condition fresh;
    const char *in[2];
    char *out, *streamed;
} sequence;

INLINE sequence sequence_of(const xg_cpu_tile *tile, int64_t index, bool lengthwise)
{
    uint64_t length = (uint64_t)tile->length;
    int64_t offset = index * tile->pitch;
    return (sequence){.tile = tile,
                      .lengthwise = lengthwise,
                      .index = index,
                      .steps = (int64_t)(lengthwise ? (length + LANES - 1) / LANES : length),
                      .whole_steps = (int64_t)(lengthwise ? length / LANES : length),
                      .last = (tile->length - LANES) * REAL_BYTES,
                      .fresh = lanes_from((int64_t)(-length % LANES)),
                      .in = {tile->in[0] + offset, tile->in[1] + offset},
                      .out = tile->out + offset,
                      .streamed = lengthwise && tile->streamed ? tile->streamed + offset : NULL};
}

/* Calls function(sequence, ...) for each sequence, in a copy of the code for each way of using lanes.
 * They share a copy of the tile, which the compiler knows that no store can change. */
#define FOR_EACH_SEQUENCE(shared_tile, function, ...)                                                      \
    do {                                                                                                   \
        const xg_cpu_tile own = *(shared_tile);                                                            \
        for (int64_t index = 0; own.lengthwise && index < own.sequences; index++)                          \
            function(sequence_of(&own, index, true), __VA_ARGS__);                                         \
        for (int64_t index = 0; !own.lengthwise && index < own.sequences; index++)                         \
            function(sequence_of(&own, index, false), __VA_ARGS__);                                        \
    } while (0)

/* Steps go in batches where they can. Within one, all but the index is a constant. */
enum { BATCH = 4 };

typedef struct step {
    int64_t index;
    bool whole, batched;
    int slot; /* in the batch, or 0 */
} step;

INLINE step lone_step(sequence s, int64_t index)
{
    return (step){.index = index, .whole = !s.lengthwise || index < s.whole_steps};
}

#define STEP_THROUGH(s, first, end, looks_ahead, statement)                                                \
    do {                                                                                                   \
        int64_t next = (first), whole_end = smaller(end, (s).whole_steps);                                 \
        if (next + BATCH <= whole_end) {                                                                   \
            lookahead ahead = *(s).tile->ahead;                                                            \
            for (; next + BATCH <= whole_end; next += BATCH) {                                             \
                if (looks_ahead)                                                                           \
                    look_ahead(&ahead);                                                                    \
                _Pragma("GCC unroll 4") for (int slot = 0; slot < BATCH; slot++)                           \
                {                                                                                          \
                    const step at = {next + slot, true, true, slot};                                       \
                    statement;                                                                             \
                }                                                                                          \
            }                                                                                              \
            if (looks_ahead)                                                                               \
                *(s).tile->ahead = ahead;                                                                  \
        }                                                                                                  \
        _Pragma("GCC unroll 1") for (; next < (end); next++)                                               \
        {                                                                                                  \
            const step at = lone_step(s, next);                                                            \
            statement;                                                                                     \
        }                                                                                                  \
    } while (0)

/* These run a statement with `at` as each step in turn. Keep its chain of dependent operations short, by
 * using several loops: the processor then overlaps many more steps. */
#define FOR_STEPS(s, first, end, statement) STEP_THROUGH(s, first, end, true, statement)
#define FOR_EACH_STEP(s, statement) FOR_STEPS(s, 0, (s).steps, statement)

/* For a loop that does little but load. It would prefetch faster than memory answers, and lose by it. */
#define SKIM_EACH_STEP(s, statement) STEP_THROUGH(s, 0, (s).steps, false, statement)

/* The step as far from the end as `at` is from the first. */
INLINE step mirrored(sequence s, step at, int64_t first, int64_t end)
{
    at.index = end - 1 - (at.index - first);
    at.whole = at.slot > 0 || __builtin_expect(lone_step(s, at.index).whole, true);
    return at;
}

/* `data` is one of the sequence's inputs, or its output. Lanes that don't count get the padding. */
INLINE reals get(sequence s, const char *data, step at, double padding)
{
    return at.whole ? load(data + at.index * VECTOR_BYTES)
                    : choose(s.fresh, load(data + s.last), splat(padding));
}

/* A value that will be read back. */
INLINE void put_draft(sequence s, step at, reals value)
{
    if (at.whole)
        store(s.out + at.index * VECTOR_BYTES, value);
    else
        store(s.out + s.last, choose(s.fresh, value, load(s.out + s.last)));
}

INLINE void put(sequence s, step at, reals value)
{
    if (s.streamed)
        vector_stream(s.streamed + at.index * VECTOR_BYTES, (vector)value);
    else
        put_draft(s, at, value);
}

/* A vector for each step. */
INLINE reals *spare(sequence s, int which)
{
    return (reals *)s.tile->spare + which * s.steps;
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
INLINE reals slice_maximum(sequence s, reals x)
{
#pragma GCC unroll 4
    for (int distance = 1; distance < LANES; distance *= 2)
        x = s.lengthwise ? maximum(x, swap_lanes(x, distance)) : x;
    return x;
}

INLINE reals slice_minimum(sequence s, reals x)
{
    return -slice_maximum(s, -x);
}

INLINE reals slice_total(sequence s, reals x)
{
#pragma GCC unroll 4
    for (int distance = 1; distance < LANES; distance *= 2)
        x = s.lengthwise ? x + swap_lanes(x, distance) : x;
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
    return at.slot == BATCH - 1 && __builtin_expect((~at.index & (batches - 1) * BATCH) == 0, false);
}

INLINE void add_term(running_sum *sum, step at, reals term)
{
    sum->batch = at.slot == 0 ? term : sum->batch + term;
    if (!at.batched || at.slot == BATCH - 1)
        sum->recent += sum->batch;
    if (ends_run(at, 16))
        settle(sum);
}

INLINE reals total_of(sequence s, running_sum sum)
{
    return slice_total(s, sum.settled + sum.recent);
}

#endif
