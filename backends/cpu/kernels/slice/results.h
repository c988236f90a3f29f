/* Writes a band's results.
 *
 * Lengthwise, those that are streamed go straight from registers to memory, in batches that are shifted to
 * begin with a cache line. The steps before and after those go to the tile's buffer, where the end of one
 * sequence and the start of the next make up whole lines. Crosswise, they go through a buffer a step at a
 * time. */
#ifndef XG_CPU_KERNELS_SLICE_RESULTS_H
#define XG_CPU_KERNELS_SLICE_RESULTS_H

#include "backends/cpu/kernels/slice/subtile.h"

typedef struct batches {
    int64_t steps, shift;
    char *streamed; /* where they go, or NULL for the output */
} batches;

/* Which of two NaNs an operation passes on depends on the lane and on the copy of the code, and so in a
 * batch on the output's address. Where they may meet there are no batches. */
INLINE batches plan_batches(const band *b, reals common)
{
    if (__builtin_expect(any(is_nan(common)), false))
        return (batches){0};
    if (!b->unsent)
        return (batches){b->whole_steps & -BATCH_STEPS, 0, NULL};
    char *memory = b->unsent->to + (b->out.data - b->unsent->from);
    int64_t head = (int64_t)(-(uintptr_t)memory % LINE_BYTES), bytes = b->whole_steps * STORED_BYTES - head;
    if (bytes < 0)
        return (batches){0};
    bytes &= -larger(LINE_BYTES, (int64_t)BATCH_STEPS * STORED_BYTES);
    return (batches){elements_in(bytes, STORED_BYTES), elements_in(head, ELEMENT_BYTES), memory + head};
}

INLINE void put_batch(const band *b, batches plan, int64_t first, const reals values[BATCH_STEPS])
{
#pragma GCC unroll 2
    for (int slot = 0; slot < BATCH_STEPS; slot += 2) {
        if (plan.streamed)
            stream_element_pair(plan.streamed + (first + slot) * STORED_BYTES, values[slot],
                                values[slot + 1]);
        else
            store_element_pair(b->out.data + (first + slot) * STORED_BYTES, values[slot], values[slot + 1]);
    }
}

/* The first step from this one on that is not wholly within the batches. */
INLINE int64_t unbatched(batches plan, int64_t index)
{
    int64_t first = elements_in(plan.shift + LANES - 1, LANES),
            end = elements_in(plan.shift, LANES) + plan.steps;
    return index == first && end > first ? end : index;
}

/* Whole lines, to an aligned address. */
INLINE void stream_lines(char *to, const char *from, int64_t bytes)
{
    for (int64_t at = 0; at < bytes; at += VECTOR_BYTES)
        vector_stream(to + at, vector_load(from + at));
}

/* Streams the lines that the buffer has before the batches. */
INLINE void send_seam(const band *b, batches plan)
{
    const backlog unsent = *b->unsent;
    int64_t seam = plan.streamed - unsent.to, sent = seam + plan.steps * STORED_BYTES;
    stream_lines(unsent.to, unsent.from, seam);
    *b->unsent = (backlog){unsent.from + sent, unsent.to + sent};
}

/* A partial vector and the one that it overlaps are computed first, since the output may be an input, and
 * stored last, so that the stale lanes are covered again. */
#define PUT_LENGTHWISE(b, common, expression)                                                              \
    do {                                                                                                   \
        const bool ragged = (b)->whole_steps < (b)->steps;                                                 \
        reals values[BATCH_STEPS], partial = {0}, overlapped = {0};                                        \
        if (ragged) {                                                                                      \
            _Pragma("GCC unroll 2") for (int whole = 0; whole < 2; whole++)                                \
            {                                                                                              \
                const step at = {.index = (b)->whole_steps - whole, .whole = whole};                       \
                *(whole ? &overlapped : &partial) = (expression);                                          \
            }                                                                                              \
        }                                                                                                  \
        const batches plan = plan_batches(b, common);                                                      \
        for (int64_t first = 0; first < plan.steps; first += BATCH_STEPS) {                                \
            _Pragma("GCC unroll 4") for (int slot = 0; slot < BATCH_STEPS; slot++)                         \
            {                                                                                              \
                const step at = {first + slot, 0, true, true, slot, plan.shift};                           \
                values[slot] = (expression);                                                               \
            }                                                                                              \
            put_batch(b, plan, first, values);                                                             \
        }                                                                                                  \
        _Pragma("GCC unroll 1") for (int64_t next = unbatched(plan, 0); next < (b)->whole_steps - ragged;  \
                                     next = unbatched(plan, next + 1))                                     \
        {                                                                                                  \
            const step at = {.index = next, .whole = true};                                                \
            store_elements(address_at(&(b)->out, at), expression);                                         \
        }                                                                                                  \
        if (ragged) {                                                                                      \
            store_elements((b)->out.data + (b)->last * ELEMENT_BYTES, partial);                            \
            store_elements((b)->out.data + ((b)->whole_steps - 1) * STORED_BYTES, overlapped);             \
        }                                                                                                  \
        if (plan.streamed)                                                                                 \
            send_seam(b, plan);                                                                            \
    } while (0)

/* The lines at its ends are shared with other tiles, and are stored as usual. */
static void send_step(const xg_cpu_tile *tile, int64_t index)
{
    const char *from = tile->out.data;
    char *to = tile->streamed.data + index * tile->streamed.step;
    int64_t bytes = tile->lanes * ELEMENT_BYTES;
    int64_t head = smaller(bytes, (int64_t)(-(uintptr_t)to % LINE_BYTES));
    int64_t middle = (bytes - head) & -LINE_BYTES, sent = head + middle;
    if (head > 0)
        memcpy(to, from, (size_t)head);
    stream_lines(to + head, from + head, middle);
    if (sent < bytes)
        memcpy(to + sent, from + sent, (size_t)(bytes - sent));
}

/* Sets a variable to the expression at one step. */
#define EVALUATE(variable, where, expression)                                                              \
    do {                                                                                                   \
        const step at = (where);                                                                           \
        (variable) = (expression);                                                                         \
    } while (0)

INLINE step paired_step(int64_t index, int64_t first, int slot)
{
    return (step){index, first + slot, true, false, slot, (first + slot) * LANES};
}

/* The last vector is computed first, since it may overlap another and the output may be an input. A later
 * step is prefetched, since the processor can't foresee a run that is far from the last. */
#define PUT_CROSSWISE(b, expression)                                                                       \
    for (int64_t index = 0; index < (b)->steps; index++) {                                                 \
        char *row = (b)->out.data + index * (b)->out.step;                                                 \
        reals last, pair[2];                                                                               \
        EVALUATE(last, lone_step(b, index, (b)->sequences - 1), expression);                               \
        int64_t first = 0;                                                                                 \
        for (; first + 2 < (b)->sequences; first += 2) {                                                   \
            EVALUATE(pair[0], paired_step(index, first, 0), expression);                                   \
            EVALUATE(pair[1], paired_step(index, first, 1), expression);                                   \
            prefetch(row + first * STORED_BYTES, BATCH_STEPS * (b)->out.step);                             \
            store_element_pair(row + first * STORED_BYTES, pair[0], pair[1]);                              \
        }                                                                                                  \
        if (first + 1 < (b)->sequences) {                                                                  \
            EVALUATE(pair[0], paired_step(index, first, 0), expression);                                   \
            store_elements(row + first * STORED_BYTES, pair[0]);                                           \
        }                                                                                                  \
        store_elements(row + (b)->last * ELEMENT_BYTES, last);                                             \
        if ((b)->streams_steps)                                                                            \
            send_step((b)->tile, index);                                                                   \
    }

/* Takes an expression in `at`. Lengthwise, different NaNs may meet in it only if `common` is NaN. */
#define PUT_EACH_STEP(b, common, expression)                                                               \
    do {                                                                                                   \
        if ((b)->lengthwise)                                                                               \
            PUT_LENGTHWISE(b, common, expression);                                                         \
        else                                                                                               \
            PUT_CROSSWISE(b, expression)                                                                   \
    } while (0)

#endif
