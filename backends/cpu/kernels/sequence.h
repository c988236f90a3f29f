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
    bool lengthwise; /* a constant */
    int64_t index, steps, whole_steps;
    int64_t step, last; /* bytes between vectors, and to the last */
    condition fresh;
    const char *in[2];
    char *out;
    uintptr_t ahead[2], ahead_step[2];
} sequence;

INLINE sequence sequence_of(const xg_cpu_tile *tile, int64_t index, bool lengthwise)
{
    sequence s = {.tile = tile, .lengthwise = lengthwise, .index = index};
    int64_t length = tile->length, offset = lengthwise ? index * length * REAL_BYTES : index * VECTOR_BYTES;
    s.whole_steps = lengthwise ? (int64_t)((uint64_t)length / LANES) : length;
    s.steps = lengthwise ? (int64_t)((uint64_t)(length + LANES - 1) / LANES) : length;
    s.step = lengthwise ? VECTOR_BYTES : tile->sequences * VECTOR_BYTES;
    s.last = length * REAL_BYTES - VECTOR_BYTES;
    s.fresh = lanes_from(s.steps * LANES - length);
    s.out = tile->out + offset;
    for (int i = 0; i < 2; i++) {
        s.in[i] = tile->in[i] + offset;
        s.ahead[i] = tile->ahead[i].address + (uintptr_t)index * tile->ahead[i].sequence_step;
        s.ahead_step[i] = tile->ahead[i].step;
    }
    return s;
}

/* Calls function(&sequence, ...) for each sequence, in a copy of the code for each way of using lanes. */
#define FOR_EACH_SEQUENCE(tile, function, ...)                                                             \
    do {                                                                                                   \
        for (int64_t index = 0; (tile)->lengthwise && index < (tile)->sequences; index++)                  \
            function(sequence_of(tile, index, true), __VA_ARGS__);                                         \
        for (int64_t index = 0; !(tile)->lengthwise && index < (tile)->sequences; index++)                 \
            function(sequence_of(tile, index, false), __VA_ARGS__);                                        \
    } while (0)

/* `data` is one of the sequence's arrays. Lanes that don't count get the padding. */
INLINE reals get(sequence s, const char *data, int64_t i, double padding)
{
    if (!s.lengthwise || __builtin_expect(i < s.whole_steps, true))
        return load(data + i * s.step);
    return choose(s.fresh, load(data + s.last), splat(padding));
}

INLINE void put(sequence s, int64_t i, reals value)
{
    if (!s.lengthwise || __builtin_expect(i < s.whole_steps, true))
        store(s.out + i * s.step, value);
    else
        store(s.out + s.last, choose(s.fresh, value, load(s.out + s.last)));
}

INLINE void prefetch(sequence s, int input, int64_t i)
{
    __builtin_prefetch((const void *)(s.ahead[input] + (uintptr_t)i * s.ahead_step[input]), 0, 2);
}

/* In an array with an element for each slice. */
INLINE reals get_for_slice(sequence s, const char *array)
{
    return s.lengthwise ? splat(((const real *)array)[s.index]) : load(array + s.index * VECTOR_BYTES);
}

INLINE void put_for_slice(sequence s, char *array, reals value)
{
    if (s.lengthwise)
        ((real *)array)[s.index] = value[0];
    else
        store(array + s.index * VECTOR_BYTES, value);
}

/* The lanes of a vector that belong to the same slice. */
INLINE int span_of(sequence s)
{
    return s.lengthwise ? LANES : 1;
}

/* These give each lane the result for its slice. */
INLINE reals slice_extreme(sequence s, reals x, bool largest)
{
#pragma GCC unroll 4
    for (int distance = 1; distance < span_of(s); distance *= 2)
        x = extreme(x, swap_lanes(x, distance), largest);
    return x;
}

INLINE reals slice_total(sequence s, reals x)
{
#pragma GCC unroll 4
    for (int distance = 1; distance < span_of(s); distance *= 2)
        x += swap_lanes(x, distance);
    return x;
}

INLINE reals final_lane(sequence s, reals x, bool backward)
{
    return s.lengthwise ? repeat_lane(x, backward ? 0 : LANES - 1) : x;
}

/* For each element, the one before it, where `before` precedes the whole vector. */
INLINE reals preceding(sequence s, reals x, reals before, bool backward)
{
    return s.lengthwise ? slide(x, before, 1, backward) : before;
}

/* A sum of any length. Terms gather in `recent`, which every few steps is moved into `settled`, all but
 * what that addition rounds away. */
typedef struct running_sum {
    reals settled, recent;
} running_sum;

INLINE void add_term(running_sum *sum, reals term, int64_t i)
{
    enum { RUN_LENGTH = 16 };
    sum->recent += term;
    if (__builtin_expect((i + 1) % RUN_LENGTH == 0, false)) {
        reals next = sum->settled + sum->recent;
        sum->recent = only_if(absolute(next) <= REAL_MAX, sum->recent - (next - sum->settled));
        sum->settled = next;
    }
}

INLINE reals total_of(sequence s, running_sum sum)
{
    return slice_total(s, sum.settled + sum.recent);
}

/* What a segment contributes: a sum, relative to a reference whose meaning is the op's. */
typedef struct summary {
    reals reference, sum;
} summary;

/* Those of the backward pass are numbered from the last segment, so that both are joined alike. */
INLINE summary *summary_at(const xg_cpu_tile *tile, int64_t index, int64_t segment, tile_pass pass)
{
    return (summary *)tile->summaries + (segment * tile->sequences + index) * (SUMMARY_VECTORS / 2) +
           (pass == SUMMARIZE_BACK);
}

INLINE summary *own_summary(sequence s)
{
    return summary_at(s.tile, s.index, s.tile->segment, SUMMARIZE);
}

INLINE summary joined_summary(sequence s)
{
    return *summary_at(s.tile, s.index, s.tile->segments - 1, SUMMARIZE);
}

typedef summary summary_merger(const xg_cpu_tile *tile, summary earlier, summary later);

/* Brent and Kung's scan: twice as many merges as segments, in a tree that is logarithmically deep. */
static void join(const xg_cpu_tile *tile, tile_pass pass, summary_merger *merge)
{
    int levels = 64 - __builtin_clzll((uint64_t)tile->segments);
    for (int round = 0; round < 2 * levels; round++) {
        bool rising = round < levels;
        int64_t distance = INT64_C(1) << (rising ? round : 2 * levels - 1 - round);
        for (int64_t segment = (rising ? 2 : 3) * distance - 1; segment < tile->segments;
             segment += 2 * distance) {
            for (int64_t index = 0; index < tile->sequences; index++) {
                summary *later = summary_at(tile, index, segment, pass);
                *later = merge(tile, *summary_at(tile, index, segment - distance, pass), *later);
            }
        }
    }
}

#endif
