/* Writes a sequence's results.
 *
 * Results that are streamed go straight from registers to memory, in batches that are shifted to begin with
 * a cache line. The steps before and after those go to the tile's buffer, where the end of one sequence and
 * the start of the next make up whole lines. */
#ifndef XG_CPU_KERNELS_RESULTS_H
#define XG_CPU_KERNELS_RESULTS_H

#include "backends/cpu/kernels/sequence.h"

typedef struct batches {
    int64_t steps, shift;
    char *streamed; /* where they go, or NULL for the output */
} batches;

/* Which of two NaNs an operation passes on depends on the lane and on the copy of the code, and so in a
 * batch on the output's address. Where they may meet there are no batches. */
INLINE batches plan_batches(const sequence *s, reals common)
{
    if (s->lengthwise && __builtin_expect(any(is_nan(common)), false))
        return (batches){0};
    if (!s->unsent)
        return (batches){s->whole_steps & -BATCH_STEPS, 0, NULL};
    char *memory = s->unsent->to + (s->out.data - s->unsent->from);
    int64_t head = (int64_t)(-(uintptr_t)memory % LINE_BYTES), bytes = s->whole_steps * STORED_BYTES - head;
    if (bytes < 0)
        return (batches){0};
    bytes &= -larger(LINE_BYTES, (int64_t)BATCH_STEPS * STORED_BYTES);
    return (batches){elements_in(bytes, STORED_BYTES), elements_in(head, ELEMENT_BYTES), memory + head};
}

INLINE void put_batch(const sequence *s, batches b, int64_t first, const reals values[BATCH_STEPS])
{
#pragma GCC unroll 2
    for (int slot = 0; slot < BATCH_STEPS; slot += 2) {
        if (b.streamed)
            stream_element_pair(b.streamed + (first + slot) * STORED_BYTES, values[slot], values[slot + 1]);
        else
            store_element_pair(s->out.data + (first + slot) * s->out.step, s->out.step, values[slot],
                               values[slot + 1]);
    }
}

/* The first step from this one on that is not wholly within the batches. */
INLINE int64_t unbatched(batches b, int64_t index)
{
    int64_t first = elements_in(b.shift + LANES - 1, LANES), end = elements_in(b.shift, LANES) + b.steps;
    return index == first && end > first ? end : index;
}

/* Streams the lines that the buffer has before the batches. */
INLINE void send_seam(const sequence *s, batches b)
{
    const backlog unsent = *s->unsent;
    int64_t seam = b.streamed - unsent.to, sent = seam + b.steps * STORED_BYTES;
    for (int64_t at = 0; at < seam; at += VECTOR_BYTES)
        vector_stream(unsent.to + at, vector_load(unsent.from + at));
    *s->unsent = (backlog){unsent.from + sent, unsent.to + sent};
}

/* Takes an expression in `at`, in which different NaNs meet only if `common` is NaN. A partial vector and
 * the one that it overlaps are computed first, since the output may be an input, and stored last, so that
 * the stale lanes are covered again. */
#define PUT_EACH_STEP(s, common, expression)                                                               \
    do {                                                                                                   \
        const bool ragged = (s)->whole_steps < (s)->steps;                                                 \
        reals values[BATCH_STEPS], partial = {0}, overlapped = {0};                                        \
        if (ragged) {                                                                                      \
            _Pragma("GCC unroll 2") for (int whole = 0; whole < 2; whole++)                                \
            {                                                                                              \
                const step at = {.index = (s)->whole_steps - whole, .whole = whole};                       \
                *(whole ? &overlapped : &partial) = (expression);                                          \
            }                                                                                              \
        }                                                                                                  \
        const batches b = plan_batches(s, common);                                                         \
        for (int64_t first = 0; first < b.steps; first += BATCH_STEPS) {                                   \
            _Pragma("GCC unroll 4") for (int slot = 0; slot < BATCH_STEPS; slot++)                         \
            {                                                                                              \
                const step at = {first + slot, true, true, slot, b.shift};                                 \
                values[slot] = (expression);                                                               \
            }                                                                                              \
            put_batch(s, b, first, values);                                                                \
        }                                                                                                  \
        _Pragma("GCC unroll 1") for (int64_t next = unbatched(b, 0); next < (s)->whole_steps - ragged;     \
                                     next = unbatched(b, next + 1))                                        \
        {                                                                                                  \
            const step at = {.index = next, .whole = true};                                                \
            store_elements(address_at(&(s)->out, at), expression);                                         \
        }                                                                                                  \
        if (ragged) {                                                                                      \
            store_elements((s)->out.data + (s)->last, partial);                                            \
            store_elements((s)->out.data + ((s)->whole_steps - 1) * STORED_BYTES, overlapped);             \
        }                                                                                                  \
        if (b.streamed)                                                                                    \
            send_seam(s, b);                                                                               \
    } while (0)

#endif
