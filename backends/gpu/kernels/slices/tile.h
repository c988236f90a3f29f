/* Tiles, which are how the ops along one axis hold a slice.
 *
 * A team of threads works on a slice one tile at a time. Each of its lanes holds a few runs of the tile in
 * registers. A run is RUN items, and is padded where the slice ends:
 *
 *     slice   | tile 0                                            | tile 1 ...
 *     runs    | k = 0                   | k = 1                   |
 *     lanes   |  0  |  1  |  2  |  3    |  0  |  1  |  2  |  3    |
 *
 * Which elements a run holds depends on shapes and strides alone, so no result depends on an address.
 *
 * Before it includes this file, a family defines DTYPE_OF(slot), the dtype of each tiled operand. It also
 * defines HEAVY, SCANS, INPUTS, OUTPUTS and KEPT_INPUTS, which slice_op_list.h explains and listed.h
 * supplies. It may define these macros as true:
 *
 *     MASKS              A mask may hide elements of the first input, as masking.h describes.
 *     TRIMS              It calls trim_row, of trimming.h.
 *     MAY_OMIT_OUTPUTS   A launch may have XG_GPU_NO_OUTPUTS.
 */
#ifndef MASKS
#define MASKS false
#endif
#ifndef TRIMS
#define TRIMS false
#endif
#ifndef MAY_OMIT_OUTPUTS
#define MAY_OMIT_OUTPUTS false
#endif

#include "backends/gpu/kernels/slices/place.h"
#include "backends/gpu/kernels/common/words.h"

/* A CPU holds a large tile in its cache, whereas a GPU holds a small one in registers. */
#define IN_CACHE (GROUP_SIZE == 1 && XG_LAYOUT != XG_GPU_SHORT_ROWS)

enum {
    RUN = XG_GPU_RUN_LENGTH(XG_LAYOUT, WIDTH, SERIAL),
    RUN_WORDS = RUN * BREADTH * sizeof(compute_t) / 4,

    /* With ENDS, the first run is for an element of a row's head, and the last run for one of its tail. */
    ENDS = XG_LAYOUT == XG_GPU_ROWS && GROUP_SIZE >= XG_GPU_END_LANES,
    RUNS = XG_GPU_RUNS(XG_LAYOUT, WIDTH, SERIAL, SCANS) + 2 * ENDS,

    /* The lanes' runs are interleaved, as drawn above. Only in short rows that are not scanned does a lane
     * hold consecutive runs. */
    INTERLEAVED = !IS_SHORT || SCANS
};

#include "backends/gpu/kernels/common/run.h"

/* One input's part of a tile as it was loaded, with its elements side by side as in memory. */
typedef struct raw_input {
    uint32_t words[RUNS][RUN_WORDS];
} raw_input;

/* A thread's share of a tile. A distance is counted in elements along the slice, from the thread's first
 * element in the segment. The host keeps segments short enough for a distance to fit in an int. */
typedef struct tile {
    raw_input in[INPUTS];
    uint32_t index; /* the tile's index in the segment */
    int first;      /* the distance to the thread's first element in this tile */
    int left;       /* elements from there to the slice's end, but at most a tile's length */
    int runs;       /* how many runs the thread has, apart from any ends */

    /* The other fields are the same for all the tiles of the segment. */
    uint64_t position; /* the index in the slice of the element at distance 0 */
    int end_distance;  /* the distance to the slice's end, or to a row's tail */
    GLOBAL char *starts[TILED + MASKS];
    LOCAL char *staged[TILED];   /* takes the place of `starts` in the layout of short rows */
    uint32_t vectorized;         /* a bit for each slot whose elements move as vectors */
    uint32_t end_tiles[2];       /* the tiles with the thread's elements of a row's head and tail */
    int head;                    /* the distance to the thread's element of the head */
    int direction, vector_start; /* 1 and 0, or in a reversed row -1 and 1 - RUN */
} tile;

/* Returns the value that stands for the elements of input `slot` beyond the slice. The family defines this
 * as 0 or an infinity, whichever leaves the results unchanged. */
INLINE compute_t padding_of(const place *at, int slot);

/* Returns the padding as an element of `dtype`. Truncating it to bfloat16 is exact, and unlike rounding can
 * be done at compile time. */
INLINE vec16 padding_in(const place *at, int slot, int dtype)
{
    if (dtype == XG_GPU_BFLOAT16)
        return vec16_of(float32_bits((float)padding_of(at, slot)) >> 16, 0);
    return narrow(padding_of(at, slot), dtype);
}

/* The loops over a tile. Registers have no addresses, so a GPU unrolls all but FOR_EACH_RUN_ROLLED.
 *
 *     FOR_EACH_RUN          visits the runs that hold an element.
 *     FOR_EACH_PADDED_RUN   also visits those that are nothing but padding.
 *     FOR_EACH_RUN_ROLLED   visits the runs that any thread of the group may have, so its body may
 *                           have barriers. It keeps rare paths small, but `k` is not a constant.
 *     FOR_EACH_COLUMN       visits the thread's slices.
 */
#if IN_CACHE
#define RUN_LOOP ROLLED
#define RUN_BOUND(t) (uint32_t)(t)->runs
#define COLUMN_BOUND(at) (BREADTH == 1 ? 1 : (at)->breadth)
#define ITEM_LOOP UNROLLED
#else
#define RUN_LOOP UNROLLED
#define RUN_BOUND(t) RUNS
#define COLUMN_BOUND(at) BREADTH
#define ITEM_LOOP ROLLED
#endif
#define OVER_RUNS(k, t, backward)                                                                          \
    for (uint32_t n_ = 0, k = (backward) ? RUN_BOUND(t) - 1 : 0; n_ < RUN_BOUND(t);                        \
         n_++, k += (backward) ? ~0u : 1)
#define FOR_EACH_PADDED_RUN(k, t) RUN_LOOP OVER_RUNS(k, t, false)
/* clang-format off */
#define FOR_EACH_RUN(k, t) \
    RUN_LOOP for (uint32_t k = 0; k < RUN_BOUND(t) && (ENDS || has_run(t, k)); k++) if (has_run(t, k))
#define FOR_EACH_PADDED_RUN_FROM(k, t, backward) RUN_LOOP OVER_RUNS(k, t, backward)
#define FOR_EACH_RUN_ROLLED(k, at, t, backward) ROLLED OVER_RUNS(k, t, backward) if (is_used(at, k))
#define FOR_EACH_COLUMN(c, at) RUN_LOOP for (uint32_t c = 0; c < COLUMN_BOUND(at); c++)
/* clang-format on */

INLINE bool is_end(uint32_t k)
{
    return ENDS && (k == 0 || k == RUNS - 1);
}

INLINE uint32_t length_of(uint32_t k)
{
    return is_end(k) ? 1 : RUN;
}

INLINE bool has_run(const tile *t, uint32_t k)
{
    return is_end(k) ? t->index == (k == 0 ? t->end_tiles[0] : t->end_tiles[1]) : (int)k - ENDS < t->runs;
}

/* Returns whether the team works on run `k`. That is true at least wherever some thread of the launch has
 * that run. */
INLINE bool is_used(const place *at, uint32_t k)
{
    if (!SKIPS_BARRIERS)
        return true;
    return is_end(k) ? has(at, XG_GPU_HAS_ENDS) : k == ENDS || k - ENDS < at->arguments->runs;
}

/* Returns the distance from the thread's first element in a tile to the start of its run `k`, which must
 * not be an end. */
INLINE int distance_to(const place *at, uint32_t k)
{
    return (int)((k - ENDS) * RUN * (INTERLEAVED ? at->team.lanes : 1));
}

/* Makes the element `distance` into the segment the thread's first. The thread's runs stop before the
 * slice's element `end`. `last_offset` is the slice_offset of the last tiled operand. */
INLINE void set_starts(const place *at, tile *t, uint32_t distance, uint64_t end, int64_t last_offset)
{
    t->position = at->origin + distance;
    int64_t end_distance = (int64_t)(end - t->position);
    if (TRIMS && end_distance < -XG_GPU_MAX_SEGMENT)
        end_distance = -XG_GPU_MAX_SEGMENT;
    t->end_distance = in_register(!at->breadth                        ? 0
                                  : end_distance < XG_GPU_MAX_SEGMENT ? (int)end_distance
                                                                      : XG_GPU_MAX_SEGMENT);
    UNROLLED
    for (int slot = 0; slot < TILED + MASKS; slot++) {
        int64_t offset = slot == TILED - 1 ? last_offset : slice_offset(at, slot, 0);
        t->starts[slot] = address_in_register(at->operands[slot].data + offset * width_of(slot) +
                                              (int64_t)t->position * stride_of(at, slot));
    }
}

/* Returns the address at distance 0 of the thread's slice `column`, in device memory. */
INLINE GLOBAL char *column_start(const place *at, const tile *t, int slot, uint32_t column)
{
    return column == 0 && !IS_SHORT
               ? t->starts[slot]
               : start_of(at, slot, column) + (int64_t)t->position * stride_of(at, slot);
}

INLINE bool is_vectorized(const tile *t, int slot)
{
    return (t->vectorized & 1u << slot) != 0;
}

/* Moves a run's elements one place down, puts `last` at its end, and returns the element that was first.
 * This lets a rolled loop fill or empty registers. */
INLINE vec16 shift_elements(uint32_t *words, int width, vec16 last)
{
    const int count = RUN * width / 4, step = (width + 3) / 4;
    vec16 first = element_in(words, 0, width);
    UNROLLED
    for (int i = 0; i < count; i++) {
        uint32_t next = i + step < count ? words[i + step] : last.words[i + step - count];
        words[i] = width < 4 ? words[i] >> 8 * width % 32 | next << (32 - 8 * width) % 32 : next;
    }
    return first;
}

INLINE void fill_words(uint32_t *words, int width, vec16 element)
{
    UNROLLED
    for (int i = 0; i < RUN * BREADTH * width / 4; i++)
        words[i] = repeated(element, width).words[i % 4];
}

/* A layout defines these functions:
 *
 *     held_dtype(slot)                    returns the dtype of the elements in a tile's words.
 *     init_tile(at, t)                    prepares `t` for the thread's slices.
 *     has_item(at, t, k, j)               returns whether item `j` of run `k`, which the thread has,
 * exists. item_distance(at, t, k, j)          returns the distance to that item. load_inputs(at, t, inputs,
 * again)   fills the tile's words with elements and padding. store_run(at, t, slot, k, values)   stores run
 * `k`, which the thread must have.
 *
 * In a run's words and values, item j of the thread's slice c is element j * BREADTH + c. */
#if XG_LAYOUT == XG_GPU_ROWS
#include "backends/gpu/kernels/slices/rows.h"
#elif XG_LAYOUT == XG_GPU_SHORT_ROWS
#include "backends/gpu/kernels/slices/short_rows.h"
#else
#include "backends/gpu/kernels/slices/columns.h"
#endif

#if XG_LAYOUT != XG_GPU_SHORT_ROWS
enum { STAGED_VECTORS = 1 };

INLINE void stage_inputs(place *at)
{
}

INLINE void unstage_outputs(const place *at)
{
}
#endif

/* Loads the first `inputs` inputs of the segment's tile `index`. `again` is true in a second pass, which
 * may find them in local memory. */
INLINE void load_tile(const place *at, tile *t, uint32_t index, int inputs, bool again)
{
    int span = (int)at->arguments->span;
    t->index = index;
    t->first = (int)index * span;
    t->left = IS_SHORT                            ? t->end_distance
              : t->end_distance - t->first < span ? t->end_distance - t->first
                                                  : span;
    t->runs = in_register((t->left + distance_to(at, ENDS + 1) - 1) >> at->arguments->run_shift);
    if (IN_CACHE && t->runs < 0)
        t->runs = 0;
    load_inputs(at, t, inputs, again);
}

/* Returns run `k` of the thread's slice `c`, with its first `inputs` inputs widened. */
INLINE run widen_run(const tile *t, uint32_t c, uint32_t k, int inputs)
{
    run r = {{{0}}};
    UNROLLED
    for (int slot = 0; slot < inputs; slot++)
        FOR_EACH_ITEM(j, length_of(k))
            r.of[slot][j] = value_in(t->in[slot].words[k], j * BREADTH + c, held_dtype(slot));
    return r;
}

/* Does what widen_run does where `k` is not a constant, for a thread with one slice. A row's end is padded
 * to a whole run. */
INLINE run widen_run_rolled(const place *at, const tile *t, uint32_t k, int inputs)
{
    run r = {{{0}}};
    UNROLLED
    for (int slot = 0; slot < inputs; slot++) {
        uint32_t words[RUN_WORDS];
        UNROLLED
        for (uint32_t i = 0; i < RUN * dtype_width(held_dtype(slot)) / 4; i++) {
            words[i] = t->in[slot].words[IN_CACHE ? k : ENDS][i];
            UNROLLED
            for (uint32_t other = 0; other < (IN_CACHE ? 0 : RUNS); other++)
                words[i] = other == k && i * 4 < length_of(other) * dtype_width(held_dtype(slot))
                               ? t->in[slot].words[other][i]
                               : words[i];
        }
        FOR_EACH_ITEM(j, RUN)
            r.of[slot][j] = j < length_of(k) ? value_in(words, j, held_dtype(slot)) : padding_of(at, slot);
    }
    return r;
}

/* Defines the kernel `name`, which calls work(place) for each round of the thread's slices. The compiler
 * keeps its registers few enough for a multiprocessor to hold `resident` threads. */
#define SLICE_KERNEL(name, work, resident)                                                                 \
    BOUNDED_KERNEL(name, xg_gpu_slice_arguments, LAYOUT_THREADS,                                           \
                   ((resident) + LAYOUT_THREADS - 1) / LAYOUT_THREADS)                                     \
    {                                                                                                      \
        SHARED compute_t cells[LAYOUT_THREADS];                                                            \
        SHARED quad stage[STAGED_VECTORS];                                                                 \
        place at = {&arguments,                                                                            \
                    {OPERAND(0), OPERAND(1), OPERAND(2), OPERAND(3)},                                      \
                    {buffer4, buffer5},                                                                    \
                    dynamic_local,                                                                         \
                    stage};                                                                                \
        begin_group(&at, cells);                                                                           \
        stage_inputs(&at);                                                                                 \
        uint32_t round = 0;                                                                                \
        do {                                                                                               \
            begin_round(&at, round);                                                                       \
            if (!SERIAL || at.breadth > 0)                                                                 \
                work(&at);                                                                                 \
        } while (++round < rounds_of(&at));                                                                \
        unstage_outputs(&at);                                                                              \
    }
