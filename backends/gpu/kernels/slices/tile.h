/* Tiles: the geometry of the ops that work along one axis.
 *
 * A team of threads works on a slice, a tile at a time. Each of its lanes holds a few runs of the tile in
 * registers, padded where the slice ends:
 *
 *     slice   | tile 0                                            | tile 1 ...
 *     runs    | k = 0                   | k = 1                   |
 *     lanes   |  0  |  1  |  2  |  3    |  0  |  1  |  2  |  3    |
 *
 * Which elements a run holds depends on shapes and strides alone, so no result depends on an address.
 *
 * Before it includes this file, a family defines DTYPE_OF(slot), and these constants:
 *     INPUTS        how many of its first slots are read in tiles
 *     OUTPUTS       how many of the next are written in tiles
 *     SCANS         whether it needs the elements in order, forward or reversed
 *     KEPT_INPUTS   how many of the inputs it reads in both of two passes */
#include "backends/gpu/kernels/slices/place.h"

/* A CPU holds a large tile in its cache, where a GPU holds a small one in registers. */
#define IN_CACHE (GROUP_SIZE == 1 && XG_LAYOUT != XG_GPU_SHORT_ROWS)

enum {
    RUN = XG_GPU_RUN_LENGTH(XG_LAYOUT, WIDTH, SERIAL),
    RUN_WORDS = RUN * BREADTH * sizeof(number) / 4,

    /* The first and the last run may be a row's ends, of one element each. */
    ENDS = XG_LAYOUT == XG_GPU_ROWS && GROUP_SIZE >= XG_GPU_END_LANES,
    RUNS = XG_GPU_RUNS(XG_LAYOUT, WIDTH, SERIAL, SCANS) + 2 * ENDS,

    /* Lanes take turns run by run, except in short rows whose order is of no account. */
    TAKES_TURNS = !IS_SHORT || SCANS
};

/* One run of one slice, in the type that is computed in. */
typedef struct run {
    number of[INPUTS][RUN];
} run;

/* One input's part of a tile as it arrives, with its elements side by side as in memory. */
typedef struct packed {
    uint32_t words[RUNS][RUN_WORDS];
} packed;

/* A thread's share of a tile. Distances are in elements along the slice, from the thread's first element in
 * the segment, and the launch logic keeps segments short enough for them to fit. */
typedef struct tile {
    packed in[INPUTS];
    uint32_t number; /* in the segment */
    int first;       /* the distance to the thread's first element in this tile */
    int left;        /* how far the slice goes on from there, up to the tile's length */
    int runs;        /* how many the thread has, beside any ends */

    /* The rest is the same for all the tiles of the segment. */
    uint64_t position; /* how far along the slice the distances start */
    int reach;         /* the distance to the slice's end, or to a row's tail */
    GLOBAL char *starts[TILED];
    LOCAL char *staged[TILED]; /* the same, for short rows */
    uint32_t in_packs;         /* a bit for each operand whose elements move together */
    uint32_t end_tiles[2];     /* which tiles have the thread's elements of a row's head and tail */
    int head;                  /* the distance to its element of the head */
    int direction, pack_start; /* 1 and 0, or in a reversed row -1 and 1 - RUN */
} tile;

/* The family's value for an input's elements beyond the slice: 0 or an infinity. It must leave the results
 * as they are. */
INLINE number padding_of(const place *at, int slot);

/* Truncating is exact for padding, and unlike rounding it can be done when compiling. */
INLINE pack padding_in(const place *at, int slot, int dtype)
{
    if (dtype == XG_GPU_BFLOAT16)
        return pack_of(float32_bits((float)padding_of(at, slot)) >> 16, 0);
    return narrow(padding_of(at, slot), dtype);
}

/* Registers have no addresses, so a GPU unrolls these loops.
 *     FOR_EVERY_RUN         goes over all runs, of which some may be nothing but padding
 *     FOR_EACH_RUN          over those that hold an element
 *     FOR_EACH_RUN_ROLLED   over those that any thread of the group may have, so the body may have
 * barriers; it is for rare work, in little code, and there k is no constant */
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
#define FOR_EVERY_RUN(k, t) RUN_LOOP OVER_RUNS(k, t, false)
/* clang-format off */
#define FOR_EACH_RUN(k, t) \
    RUN_LOOP for (uint32_t k = 0; k < RUN_BOUND(t) && (ENDS || has_run(t, k)); k++) if (has_run(t, k))
#define FOR_EVERY_RUN_FROM(k, t, backward) RUN_LOOP OVER_RUNS(k, t, backward)
#define FOR_EACH_RUN_ROLLED(k, at, t, backward) ROLLED OVER_RUNS(k, t, backward) if (is_used(at, k))
#define FOR_EACH_COLUMN(c, at) RUN_LOOP for (uint32_t c = 0; c < COLUMN_BOUND(at); c++)
/* clang-format on */
#define FOR_EACH_ITEM(j, length)                                                                           \
    UNROLLED                                                                                               \
    for (uint32_t j = 0; j < RUN; j++)                                                                     \
        if (j < (length))
#define FOR_EACH_ITEM_BACKWARD(j, length)                                                                  \
    UNROLLED                                                                                               \
    for (int j = RUN - 1; j >= 0; j--)                                                                     \
        if (j < (int)(length))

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
    return is_end(k) ? t->number == (k == 0 ? t->end_tiles[0] : t->end_tiles[1]) : (int)k - ENDS < t->runs;
}

/* Whether the team works on run k: at least where any thread of the launch may have it. */
INLINE bool is_used(const place *at, uint32_t k)
{
    if (!SKIPS_BARRIERS)
        return true;
    return is_end(k) ? has(at, XG_GPU_HAS_ENDS) : k == ENDS || k - ENDS < at->arguments->runs;
}

/* From the thread's first element in a tile to the first of its run k, which is no end. */
INLINE int distance_to(const place *at, uint32_t k)
{
    return (int)((k - ENDS) * RUN * (TAKES_TURNS ? at->team.lanes : 1));
}

/* Takes the element `distance` into the segment as the thread's first. Its runs stop short of the slice's
 * element `end`. */
INLINE void set_starts(const place *at, tile *t, uint32_t distance, uint64_t end)
{
    t->position = at->origin + distance;
    int64_t reach = (int64_t)(end - t->position);
    t->reach = in_register(!at->breadth                     ? 0
                           : reach < XG_GPU_LONGEST_SEGMENT ? (int)reach
                                                            : XG_GPU_LONGEST_SEGMENT);
    UNROLLED
    for (int slot = 0; slot < TILED; slot++)
        t->starts[slot] =
            address_in_register(start_of(at, slot, 0) + (int64_t)t->position * stride_of(at, slot));
}

INLINE bool is_in_packs(const tile *t, int slot)
{
    return (t->in_packs & 1u << slot) != 0;
}

#include "backends/gpu/kernels/slices/partial.h"
#include "backends/gpu/kernels/slices/words.h"

/* A layout defines:
 *     held_dtype(slot)                    the dtype of the elements in a tile's words
 *     aim_at_slices(at, t)                prepares the tile for the thread's slices
 *     load_tile(at, t, inputs, again)     fills the tile's words with elements and padding
 *     store_run(at, t, slot, k, values)   stores a run that the thread has
 * In a run's words and values, item j of slice c is element j * BREADTH + c. */
#if XG_LAYOUT == XG_GPU_ROWS
#include "backends/gpu/kernels/slices/rows.h"
#elif XG_LAYOUT == XG_GPU_SHORT_ROWS
#include "backends/gpu/kernels/slices/short_rows.h"
#else
#include "backends/gpu/kernels/slices/columns.h"
#endif

#if XG_LAYOUT != XG_GPU_SHORT_ROWS
enum { STAGED_PACKS = 1 };

INLINE void stage_inputs(place *at)
{
}

INLINE void unstage_outputs(const place *at)
{
}
#endif

/* Loads the first inputs of one of the segment's tiles, for a first pass or `again` for a second. */
INLINE void fetch_tile(const place *at, tile *t, uint32_t number, int inputs, bool again)
{
    int span = (int)at->arguments->span;
    t->number = number;
    t->first = (int)number * span;
    t->left = IS_SHORT ? t->reach : t->reach - t->first < span ? t->reach - t->first : span;
    t->runs = in_register((t->left + distance_to(at, ENDS + 1) - 1) >> at->arguments->run_shift);
    if (IN_CACHE && t->runs < 0)
        t->runs = 0;
    load_tile(at, t, inputs, again);
}

/* The first inputs of run k of the thread's slice c. */
INLINE run unpack(const tile *t, uint32_t c, uint32_t k, int inputs)
{
    run r = {{{0}}};
    UNROLLED
    for (int slot = 0; slot < inputs; slot++)
        FOR_EACH_ITEM(j, length_of(k))
            r.of[slot][j] = number_in(t->in[slot].words[k], j * BREADTH + c, held_dtype(slot));
    return r;
}

/* The same in a rolled loop, for a thread with one slice. A row's end comes padded to a whole run. */
INLINE run pick_run(const place *at, const tile *t, uint32_t k, int inputs)
{
    run r = {{{0}}};
    UNROLLED
    for (int slot = 0; slot < inputs; slot++) {
        uint32_t words[RUN_WORDS];
        UNROLLED
        for (uint32_t i = 0; i < RUN * WIDTH_OF(held_dtype(slot)) / 4; i++) {
            words[i] = t->in[slot].words[IN_CACHE ? k : ENDS][i];
            UNROLLED
            for (uint32_t other = 0; other < (IN_CACHE ? 0 : RUNS); other++)
                words[i] = other == k && i * 4 < length_of(other) * WIDTH_OF(held_dtype(slot))
                               ? t->in[slot].words[other][i]
                               : words[i];
        }
        FOR_EACH_ITEM(j, RUN)
            r.of[slot][j] = j < length_of(k) ? number_in(words, j, held_dtype(slot)) : padding_of(at, slot);
    }
    return r;
}

/* Defines the family's kernel, which calls work(place) for each thread's slices. Its registers are few
 * enough for a multiprocessor to hold `resident` threads. */
#define SLICE_KERNEL(name, work, resident)                                                                 \
    BOUNDED_KERNEL(name, xg_gpu_slice_arguments, LAYOUT_THREADS,                                           \
                   ((resident) + LAYOUT_THREADS - 1) / LAYOUT_THREADS)                                     \
    {                                                                                                      \
        SHARED number cells[LAYOUT_THREADS];                                                               \
        SHARED quad stage[STAGED_PACKS];                                                                   \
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
