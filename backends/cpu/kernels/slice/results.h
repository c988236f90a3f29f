/* STORE_EACH_STEP and STORE_GRADIENT, which write a subtile's results.
 *
 * When an inner tile has non-temporal stores, most results go straight from registers to the output, in
 * batches that are shifted to begin with a cache line. The steps before and after the batches go to the
 * tile's buffer, and are pending there until the end of one strip and the start of the next make up whole
 * lines:
 *
 *     output   |<--------------- strip 0 --------------->|<--------------- strip 1 --------------->|
 *              | head | batch | batch | batch |   tail   | head | batch | batch | batch |   tail   |
 *                     ^ cache lines           |<--- pending --->|
 *
 * When an outer tile has non-temporal stores, each step goes through a buffer. */
#ifndef XG_CPU_KERNELS_SLICE_RESULTS_H
#define XG_CPU_KERNELS_SLICE_RESULTS_H

#include "backends/cpu/kernels/slice/subtile.h"

/* The batches of an inner strip cover `steps` steps, which begin `shift` elements into it. */
typedef struct batches {
    int64_t steps, shift;
    char *nontemporal; /* their address in the output, or NULL for ordinary stores to `out` */
} batches;

/* Returns the batches of the inner subtile `s`. There are none if `common` is NaN, because two NaNs may
 * then meet. Which of them an operation passes on depends on the lane and on the copy of the code, and so
 * in a shifted batch it would depend on the output's address. */
INLINE batches plan_batches(const subtile *s, compute_vec common)
{
    if (__builtin_expect(any(is_nan(common)), false))
        return (batches){0};
    if (!s->pending)
        return (batches){s->whole_steps & -BATCH_STEPS, 0, NULL};
    char *memory = s->pending->to + (s->out.data - s->pending->from);
    int64_t head = bytes_to_line(memory), bytes = s->whole_steps * STORED_BYTES - head;
    if (bytes < 0)
        return (batches){0};
    bytes &= -max(LINE_BYTES, (int64_t)BATCH_STEPS * STORED_BYTES);
    return (batches){elements_in(bytes, STORED_BYTES), elements_in(head, ELEMENT_BYTES), memory + head};
}

/* Returns `result`, or with `adds` its sum with the elements at `to`, which it is about to replace. */
INLINE compute_vec plus_present(const subtile *s, bool adds, const char *to, compute_vec result)
{
    if (__builtin_expect(!adds, true))
        return result;
    if (s->inner)
        prefetch(to, BYTES_AHEAD);
    return load_elements(to) + result;
}

/* Stores two results side by side, or with `adds` adds them. */
INLINE void store_pair(const subtile *s, bool adds, char *to, compute_vec first, compute_vec second)
{
    store_element_pair(to, plus_present(s, adds, to, first),
                       plus_present(s, adds, to + STORED_BYTES, second));
}

INLINE void store_batch(const subtile *s, bool adds, batches plan, int64_t first,
                        const compute_vec values[BATCH_STEPS])
{
#pragma GCC unroll 2
    for (int slot = 0; slot < BATCH_STEPS; slot += 2) {
        if (plan.nontemporal)
            store_element_pair_nontemporal(plan.nontemporal + (first + slot) * STORED_BYTES, values[slot],
                                           values[slot + 1]);
        else
            store_pair(s, adds, s->out.data + (first + slot) * STORED_BYTES, values[slot],
                       values[slot + 1]);
    }
}

/* Returns the first step from `index` on that the batches don't wholly cover. Call it for each index in
 * rising order. */
INLINE int64_t unbatched(batches plan, int64_t index)
{
    int64_t first = elements_in(plan.shift + LANES - 1, LANES),
            end = elements_in(plan.shift, LANES) + plan.steps;
    return index == first && end > first ? end : index;
}

/* `to` must begin a cache line, and `bytes` must be whole lines. */
INLINE void copy_lines_nontemporal(char *to, const char *from, int64_t bytes)
{
    for (int64_t at = 0; at < bytes; at += VECTOR_BYTES)
        vector_store_nontemporal(to + at, vector_load(from + at));
}

/* Stores the lines that are pending before the batches of `plan`, and makes the results after the batches
 * the pending ones. */
INLINE void flush_pending(const subtile *s, batches plan)
{
    const pending_results pending = *s->pending;
    int64_t seam = plan.nontemporal - pending.to, sent = seam + plan.steps * STORED_BYTES;
    copy_lines_nontemporal(pending.to, pending.from, seam);
    *s->pending = (pending_results){pending.from + sent, pending.to + sent};
}

/* This is STORE_EACH_STEP for an inner tile. An incomplete last vector and the whole one that it overlaps
 * are computed first, since the output may be an input. They are stored last, and in that order, so that
 * the whole one overwrites the other's padded lanes. */
#define STORE_INNER(s, adds, common, expression)                                                           \
    do {                                                                                                   \
        const bool ragged = (s)->whole_steps < (s)->steps;                                                 \
        compute_vec values[BATCH_STEPS], tail = {0}, overlapped = {0};                                     \
        if (ragged) {                                                                                      \
            _Pragma("GCC unroll 2") for (int whole = 0; whole < 2; whole++)                                \
            {                                                                                              \
                const step at = {.index = (s)->whole_steps - whole, .whole = whole};                       \
                *(whole ? &overlapped : &tail) = (expression);                                             \
            }                                                                                              \
            tail = plus_present(s, adds, (s)->out.data + (s)->last * ELEMENT_BYTES, tail);                 \
            overlapped =                                                                                   \
                plus_present(s, adds, (s)->out.data + ((s)->whole_steps - 1) * STORED_BYTES, overlapped);  \
        }                                                                                                  \
        const batches plan = plan_batches(s, common);                                                      \
        for (int64_t first = 0; first < plan.steps; first += BATCH_STEPS) {                                \
            _Pragma("GCC unroll 4") for (int slot = 0; slot < BATCH_STEPS; slot++)                         \
            {                                                                                              \
                const step at = {first + slot, 0, true, true, slot, plan.shift};                           \
                values[slot] = (expression);                                                               \
            }                                                                                              \
            store_batch(s, adds, plan, first, values);                                                     \
        }                                                                                                  \
        _Pragma("GCC unroll 1") for (int64_t next = unbatched(plan, 0); next < (s)->whole_steps - ragged;  \
                                     next = unbatched(plan, next + 1))                                     \
        {                                                                                                  \
            const step at = {.index = next, .whole = true};                                                \
            char *to = address_at(&(s)->out, at);                                                          \
            store_elements(to, plus_present(s, adds, to, expression));                                     \
        }                                                                                                  \
        if (ragged) {                                                                                      \
            store_elements((s)->out.data + (s)->last * ELEMENT_BYTES, tail);                               \
            store_elements((s)->out.data + ((s)->whole_steps - 1) * STORED_BYTES, overlapped);             \
        }                                                                                                  \
        if (plan.nontemporal)                                                                              \
            flush_pending(s, plan);                                                                        \
    } while (0)

/* Copies step `index` from the tile's buffer to its step_target. The cache lines at the step's ends are
 * shared with other tiles, and get ordinary stores. */
static void flush_step(const xg_cpu_tile *tile, int64_t index)
{
    const char *from = tile->out.data;
    char *to = tile->step_target.data + index * tile->step_target.step;
    int64_t bytes = tile->lanes * ELEMENT_BYTES;
    int64_t head = min(bytes, bytes_to_line(to));
    int64_t middle = (bytes - head) & -LINE_BYTES, sent = head + middle;
    if (head > 0)
        memcpy(to, from, (size_t)head);
    copy_lines_nontemporal(to + head, from + head, middle);
    if (sent < bytes)
        memcpy(to + sent, from + sent, (size_t)(bytes - sent));
}

/* Sets `variable` to `expression`, evaluated with `at` as the step `where`. */
#define EVALUATE(variable, where, expression)                                                              \
    do {                                                                                                   \
        const step at = (where);                                                                           \
        (variable) = (expression);                                                                         \
    } while (0)

/* Returns step `index` of strip first + slot, which must not be the last strip. */
INLINE step paired_step(int64_t index, int64_t first, int slot)
{
    return (step){index, first + slot, true, false, slot, (first + slot) * LANES};
}

INLINE void prefetch_pair(const char *pair, int64_t offset)
{
    for (int at = 0; at < 2 * STORED_BYTES; at += LINE_BYTES)
        prefetch(pair + at, offset);
}

/* This is STORE_EACH_STEP for an outer tile. The last strip's vector is computed first, since it may
 * overlap another and the output may be an input. A later step of the output is prefetched, since the
 * processor can't foresee a run that is far from the last. */
#define STORE_OUTER(s, adds, expression)                                                                   \
    for (int64_t index = 0; index < (s)->steps; index++) {                                                 \
        char *row = (s)->out.data + index * (s)->out.step;                                                 \
        compute_vec last, pair[2];                                                                         \
        EVALUATE(last, lone_step(s, index, (s)->strips - 1), expression);                                  \
        last = plus_present(s, adds, row + (s)->last * ELEMENT_BYTES, last);                               \
        int64_t first = 0;                                                                                 \
        for (; first + 2 < (s)->strips; first += 2) {                                                      \
            EVALUATE(pair[0], paired_step(index, first, 0), expression);                                   \
            EVALUATE(pair[1], paired_step(index, first, 1), expression);                                   \
            prefetch_pair(row + first * STORED_BYTES, BATCH_STEPS * (s)->out.step);                        \
            store_pair(s, adds, row + first * STORED_BYTES, pair[0], pair[1]);                             \
        }                                                                                                  \
        if (first + 1 < (s)->strips) {                                                                     \
            EVALUATE(pair[0], paired_step(index, first, 0), expression);                                   \
            store_elements(row + first * STORED_BYTES,                                                     \
                           plus_present(s, adds, row + first * STORED_BYTES, pair[0]));                    \
        }                                                                                                  \
        store_elements(row + (s)->last * ELEMENT_BYTES, last);                                             \
        if ((s)->flushes_steps)                                                                            \
            flush_step((s)->tile, index);                                                                  \
    }

#define STORE_OR_ADD(s, adds, common, expression)                                                          \
    do {                                                                                                   \
        const bool adding = (adds);                                                                        \
        if ((s)->inner)                                                                                    \
            STORE_INNER(s, adding, common, expression);                                                    \
        else                                                                                               \
            STORE_OUTER(s, adding, expression)                                                             \
    } while (0)

/* Stores `expression`, which uses `at`, as the result of each step. It may be evaluated in any order, and
 * twice for some elements. `common` is the value that all of an inner strip's results share, such as a
 * factor: two different NaNs may meet in `expression` only if `common` is NaN. */
#define STORE_EACH_STEP(s, common, expression) STORE_OR_ADD(s, false, common, expression)

/* A gradient must use this form, which adds its results to the output if the tile accumulates. */
#define STORE_GRADIENT(s, common, expression) STORE_OR_ADD(s, (s)->accumulates, common, expression)

/* Stores zeros as the results of the inner strip `s`, from element `first` to the tile's end, unless
 * the tile accumulates. */
INLINE void store_zeros_from(const subtile *s, int64_t first)
{
    if (first < s->tile->length && !s->accumulates)
        memset(s->out.data + first * ELEMENT_BYTES, 0, (size_t)((s->tile->length - first) * ELEMENT_BYTES));
}

#endif
