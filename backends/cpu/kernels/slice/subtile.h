/* A subtile is the strips of a tile that a kernel walks together, step by step. This file holds the few
 * operations in which inner and outer tiles differ, so a kernel that is written with them serves both.
 *
 * In an inner tile each strip is a subtile, and the compiler keeps its state in registers. An outer tile is
 * one subtile, so that memory is walked in the order in which it lies.
 *
 * A kernel keeps its state in arrays of MAX_STRIPS, and has this shape:
 *
 *     FOR_EACH_SUBTILE(tile, ...)      with `s` as each subtile
 *         FOR_EACH_STEP(s, ...)        with `at` as each vector; also SUM_EACH_STEP and STORE_EACH_STEP
 *         FOR_EACH_STRIP(s, i)         with `i` as each strip, for the state
 */
#ifndef XG_CPU_KERNELS_SLICE_SUBTILE_H
#define XG_CPU_KERNELS_SLICE_SUBTILE_H

#include "backends/cpu/kernels/slice/tile.h"
#include "backends/cpu/simd/elementary.h"
#include "backends/cpu/simd/elements.h"

enum {
    /* Loops are unrolled into batches of this many steps. A step's slot in its batch is a constant. */
    BATCH_STEPS = 4,
    MAX_STRIPS = SUBTILE_BYTES / VECTOR_BYTES /* in a subtile */
};

/* A last vector that would be incomplete is moved back to overlap the one before it. In an inner tile, only
 * its `fresh` lanes count. In an outer tile, some slices then belong to two strips. */
typedef struct subtile {
    condition fresh;
    const xg_cpu_tile *tile;
    bool inner, accumulates;
    bool flushes_steps;                 /* the tile has a step_target */
    int64_t first, strips;              /* the first strip's number in the tile, and the number of strips */
    int64_t steps, whole_steps;         /* with and without an inner tile's overlapping last step */
    int64_t last;                       /* the element at which the last vector begins */
    matrix in[MAX_ELEMENT_INPUTS], out; /* from strip `first` on */
    int64_t ahead[MAX_ELEMENT_INPUTS];
    compute_vec *scratch;
    pending_results *pending;
} subtile;

/* Sets `rest` to `operand` from strip `first` on. The step between neighbouring vectors is made a constant,
 * for the compiler's sake. */
INLINE void start_at_strip(matrix *rest, const matrix *operand, int64_t first, bool inner)
{
    rest->row_step = inner ? operand->row_step : STORED_BYTES;
    rest->step = inner ? STORED_BYTES : operand->step;
    rest->data = operand->data + first * rest->row_step;
}

/* Makes the strips of `s` cover `length` elements of each slice. An inner strip needs at least a vector. */
INLINE void set_length(subtile *s, int64_t length)
{
    uint64_t elements = (uint64_t)length;
    s->steps = (int64_t)(s->inner ? (elements + LANES - 1) / LANES : elements);
    s->whole_steps = (int64_t)(s->inner ? elements / LANES : elements);
    s->last = (s->inner ? length : min(s->tile->lanes, s->strips * LANES)) - LANES;
    s->fresh = lanes_from((int64_t)(-elements % LANES));
}

/* Sets `s` to `strips` strips of `tile`, from strip `first` on. `inner` must be a constant. A subtile is
 * always passed by address, because a compiler that copied it would no longer keep it in registers. */
INLINE void find_subtile(subtile *s, const xg_cpu_tile *tile, bool inner, int64_t first, int64_t strips)
{
    s->tile = tile;
    s->inner = inner;
    s->accumulates = tile->accumulates;
    s->flushes_steps = tile->step_target.data;
    s->pending = tile->pending;
    s->first = first;
    s->strips = inner ? 1 : strips;
    set_length(s, tile->length);
    start_at_strip(&s->in[0], &tile->in[0], first, inner);
    start_at_strip(&s->in[1], &tile->in[1], first, inner);
    start_at_strip(&s->out, &tile->out, first, inner);
    s->ahead[0] = tile->ahead[0];
    s->ahead[1] = tile->ahead[1];
    s->scratch = (compute_vec *)tile->scratch;
}

/* Advances `s` to the next strip. `s` must hold exactly one. */
INLINE void next_subtile(subtile *s)
{
    s->first++;
    s->in[0].data += s->in[0].row_step;
    s->in[1].data += s->in[1].row_step;
    s->out.data += s->out.row_step;
}

/* Returns whether `tile` was transposed from rows shorter than a batch, such as those of a few classes or
 * colours. */
INLINE bool is_tiny(const xg_cpu_tile *tile)
{
    return !IS_HALF && tile->is_transposed && tile->length < BATCH_STEPS;
}

/* Sets `s` to the first strip of a tiny tile. Such a tile goes a strip at a time, since keeping state in
 * memory would take longer than the work. The assignments tell the compiler which loops can't run. */
INLINE void find_tiny_subtile(subtile *s, const xg_cpu_tile *tile)
{
    find_subtile(s, tile, false, 0, 1);
    s->steps = s->whole_steps = max(1, tile->length & (BATCH_STEPS - 1));
    s->in[1].step = s->out.step = s->in[0].step;
    s->last = 0;
    s->flushes_steps = false;
}

/* Evaluates `call` with `s` as each subtile of `tile` in turn. Inner, tiny and outer tiles each get their
 * own copy of the code. */
#define FOR_EACH_SUBTILE(tile, call)                                                                       \
    do {                                                                                                   \
        const int64_t count = (tile)->strips;                                                              \
        subtile each;                                                                                      \
        subtile *const s = &each;                                                                          \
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

/* Loops with `i` as each strip of `s`. The condition tells the compiler that there is at least one.
 * NOLINTNEXTLINE(bugprone-macro-parentheses): it declares `i`. */
#define FOR_EACH_STRIP(s, i) for (int64_t i = 0; i == 0 || i < (s)->strips; i++)

/* A step is the position of one vector in a subtile. */
typedef struct step {
    int64_t index, strip; /* along the strip, and of the strip in the subtile */
    bool whole, batched;  /* every lane counts; the step is part of a batch */
    int slot;             /* in the batch, or 0 outside one */
    int64_t shift; /* in elements: to the strip if outer, or to a cache line of the output if inner */
} step;

/* Returns step `index` of `strip`, outside any batch. */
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

/* These macros run `statement` with `at` as each vector in turn, in every strip: of step `index`, of the
 * batch that begins at `first`, of the steps [first, end), or of all steps. Prefer several loops to one
 * long chain of dependent operations, since the processor then overlaps many more steps. */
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

/* Loads vector `at` of tile->in[input]. Lanes that the previous step has covered get `padding`. */
INLINE compute_vec load(const subtile *s, int input, step at, double padding)
{
    return at.whole ? load_elements(address_at(&s->in[input], at))
                    : choose(s->fresh, load_elements(s->in[input].data + s->last * ELEMENT_BYTES),
                             splat(padding));
}

/* This is load with a prefetch for a later subtile, which keeps memory busy while a tile is worked on in
 * the cache. A pass should use it in one loop for each input, the loop with the most else to do, and use
 * load in the others. */
INLINE compute_vec load_and_prefetch(const subtile *s, int input, step at, double padding)
{
    if ((!s->inner && at.batched) || at.slot * STORED_BYTES % LINE_BYTES == 0)
        prefetch(address_at(&s->in[input], at), s->ahead[input]);
    return load(s, input, at, padding);
}

/* Returns the address of scratch vector number `which` of step `at`. */
INLINE compute_vec *scratch_at(const subtile *s, int which, step at)
{
    return s->scratch + (which * s->steps + at.index) * s->strips + at.strip;
}

/* Use this inside STORE_EACH_STEP, where the steps of an inner tile may be shifted off the scratch
 * vectors. */
INLINE compute_vec load_scratch(const subtile *s, int which, step at)
{
    return load_vec((const compute_t *)scratch_at(s, which, at) + (s->inner ? at.shift : 0));
}

/* Returns the index of the first slice of `strip`, in an array such as tile->slice_in[0]. */
INLINE int64_t slice_of(const subtile *s, int64_t strip)
{
    return s->inner ? s->first : s->first * LANES + lone_step(s, 0, strip).shift;
}

/* Gives each lane the value of its slice, from the compute_t at index `slice` of `array` on. */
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

/* These three reduce `x` over the lanes of each slice, and give every lane its slice's result. In an outer
 * tile that is `x` itself. The maximum and the minimum must not be given a NaN. */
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
