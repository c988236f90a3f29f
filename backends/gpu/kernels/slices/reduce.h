/* The engine for ops that reduce a slice to a partial, and then apply that partial to each element.
 *
 *     REDUCE ->   | tile 0 | tile 1 | tile 2 | tile 3 | tile 4 | tile 5 |
 *                 | in local memory | loaded again             | held   |   <- APPLY
 *
 * Each lane reduces its own elements of every tile, and the team combines its lanes' partials once, at the
 * end. The second pass goes backward, because the last tile is still in registers and those before it are
 * the likeliest to be in the cache. Rows may also keep their first tiles in local memory.
 *
 * Before it includes this file, a family includes tile.h and defines a type `slice` for what it knows of
 * one slice. It defines padding_of, weight, the functions that are declared here, and two constants:
 *
 *     HAS_MAX       Whether its terms are relative to a maximum.
 *     SAVES_TERMS   Whether a tile is widened once and then held, which takes more registers. MASKS needs
 * it.
 *
 * Its kernel runs reduce_slices, or a function of its own that is made of the same steps. */
#include "backends/gpu/kernels/slices/masking.h"
#include "backends/gpu/kernels/slices/trimming.h"

/* Returns the first state of the thread's slice `column`, and sets *max to the key from which its maximum
 * starts. */
INLINE slice begin_slice(const place *at, uint32_t column, compute_t *max);

/* Returns the maximum of `max` and the keys of the first `length` items of `r`. */
INLINE compute_t run_max(const slice *s, const run *r, uint32_t length, compute_t max);

/* Makes the terms that run_sum computes from now on relative to the key `max`. */
INLINE void set_max(slice *s, compute_t max);

/* Returns the sum of the terms of the first `length` items of `r`. With SAVES_TERMS, any change that it
 * makes to `r` is what apply gets. */
INLINE compute_t run_sum(const slice *s, run *r, uint32_t length);

/* Prepares `s` for apply, or stores a result for the slice, given the whole slice's partial `total`.
 * `own_weight` converts terms from the key that set_max last got to total.max. */
INLINE void finish_slice(const place *at, uint32_t column, slice *s, partial total, compute_t own_weight);

/* Sets results[j] for each of the first `length` items of `r`. */
INLINE void apply(const slice *s, const run *r, uint32_t length, compute_t *results);

/* This many runs are added plainly, and their sum then goes into the compensated total. */
enum { PLAIN_RUNS = 8 };

/* The thread's state for one of its slices. */
typedef struct column {
    slice state;
    running_total total;
    run saved[SAVES_TERMS ? RUNS : 1];
} column;

/* Returns whether this launch makes the first pass. Families with SAVES_TERMS always reduce short rows, and
 * saying so saves code. */
INLINE bool reduces(const place *at)
{
    return (IS_SHORT && SAVES_TERMS) || has(at, XG_GPU_REDUCE);
}

/* Loads tile `index` of the segment, as load_tile does, and with SAVES_TERMS widens it into `columns`. */
INLINE void load_columns(const place *at, tile *t, uint32_t index, column *columns, bool again)
{
    load_tile(at, t, index, INPUTS, again);
    FOR_EACH_COLUMN(c, at) {
        if (has_mask(at))
            widen_masked(at, t, c, columns[c].saved);
        else if (SAVES_TERMS)
            FOR_EACH_PADDED_RUN(k, t)
                columns[c].saved[k] = widen_run(t, c, k, INPUTS);
    }
}

INLINE run run_of(const tile *t, uint32_t c, const column *own, uint32_t k)
{
    return SAVES_TERMS ? own->saved[k] : widen_run(t, c, k, INPUTS);
}

INLINE void find_max(const place *at, const tile *t, uint32_t c, column *own)
{
    compute_t max = own->total.max;
    FOR_EACH_RUN(k, t) {
        run r = run_of(t, c, own, k);
        max = run_max(&own->state, &r, length_of(k), max);
    }
    if (t->index == 0)
        own->total.max = max;
    else
        raise_max(at, &own->total, max);
    set_max(&own->state, own->total.max);
}

INLINE void add_terms(const place *at, const tile *t, uint32_t c, column *own)
{
    compute_t sum = EMPTY_SUM;
    FOR_EACH_RUN(k, t) {
        if (k > 0 && k % PLAIN_RUNS == 0) {
            add_sum(&own->total, sum);
            sum = EMPTY_SUM;
        }
        run r = run_of(t, c, own, k);
        sum += run_sum(&own->state, &r, length_of(k));
        if (SAVES_TERMS)
            own->saved[k] = r;
    }
    add_sum(&own->total, sum);
}

INLINE void reduce_tile(const place *at, const tile *t, column *columns)
{
    FOR_EACH_COLUMN(c, at) {
        if (HAS_MAX)
            find_max(at, t, c, &columns[c]);
        add_terms(at, t, c, &columns[c]);
    }
}

/* Turns the saved runs of a tile that was loaded again into terms, as the first pass did. */
INLINE void find_terms(const place *at, const tile *t, column *columns)
{
    FOR_EACH_COLUMN(c, at)
        FOR_EACH_RUN(k, t)
            (void)run_sum(&columns[c].state, &columns[c].saved[k], length_of(k));
}

/* Combines into `total` this lane's share of the partials that an earlier launch wrote for the segments of
 * slice `c`. */
INLINE void combine_segments(const place *at, uint32_t c, running_total *total)
{
    uint32_t segments = at->arguments->segments;
    ROLLED
    for (uint32_t i = at->team.lane; i < segments; i += at->team.lanes)
        add_partial(at, total, partials_of(at, 0, c, segments)[i]);
}

/* Combines the lanes' totals for slice `c`, and hands the result to the family or stores it for the next
 * launch. It also returns that result. */
INLINE partial reduce_team(const place *at, uint32_t c, column *own)
{
    bool has_reduced = reduces(at);
    partial total = partial_of(own->total.max, own->total.sum);
    compute_t own_weight = 1;
    if (needs_exchange(at->team) && (has_reduced || combines(at))) {
        if (HAS_MAX) {
            total.max = team_reduce(at->team, XG_GPU_MAXIMUM, total.max);
            own_weight = weight(at, own->total.max, total.max);
        }
        total.sum = team_reduce(at->team, XG_GPU_ADD, total.sum * own_weight);
    }
    if (!has_reduced) {
        set_max(&own->state, total.max);
        own_weight = 1;
    }
    if (!has_reduced || applies(at))
        finish_slice(at, c, &own->state, total, own_weight);
    else
        store_partial(at, partials_of(at, 0, c, at->arguments->segments) + at->segment, c, total);
    return total;
}

INLINE void apply_tile(const place *at, const tile *t, const column *columns)
{
    FOR_EACH_RUN(k, t) {
        compute_t values[RUN * BREADTH] = {0};
        FOR_EACH_COLUMN(c, at) {
            compute_t results[RUN];
            run r = run_of(t, c, &columns[c], k);
            apply(&columns[c].state, &r, length_of(k), results);
            FOR_EACH_ITEM(j, length_of(k))
                values[j * BREADTH + c] = results[j];
        }
        store_run(at, t, INPUTS, k, values);
    }
}

INLINE void begin_columns(const place *at, tile *t, column *columns)
{
    init_tile(at, t);
    clear_trimmed(at, t);
    FOR_EACH_COLUMN(c, at) {
        compute_t min_key;
        columns[c].state = begin_slice(at, c, &min_key);
        columns[c].total = empty_total(min_key);
        if (combines(at))
            combine_segments(at, c, &columns[c].total);
    }
}

/* Makes the first pass, which runs `step` after loading each tile, and leaves the last one in `t`. A
 * launch that does not reduce only loads that tile. */
#define FIRST_PASS(at, t, columns, step)                                                                   \
    if (reduces(at) || writes_outputs(at)) {                                                               \
        uint32_t n_ = reduces(at) ? 0 : (at)->tiles - 1;                                                   \
        do {                                                                                               \
            load_columns(at, t, n_, columns, false);                                                       \
            if (reduces(at))                                                                               \
                step;                                                                                      \
        } while (++n_ < (at)->tiles);                                                                      \
    }

/* Does all that comes before the second pass. */
INLINE void reduce_columns(const place *at, tile *t, column *columns)
{
    begin_columns(at, t, columns);
    FIRST_PASS(at, t, columns, reduce_tile(at, t, columns))
    FOR_EACH_COLUMN(c, at)
        (void)reduce_team(at, c, &columns[c]);
}

/* Makes the second pass, if the launch has one. */
INLINE void apply_columns(const place *at, tile *t, column *columns)
{
    for (bool has_terms = reduces(at); writes_outputs(at) && applies(at); has_terms = false) {
        if (SAVES_TERMS && !has_terms)
            find_terms(at, t, columns);
        apply_tile(at, t, columns);
        if (IS_SHORT || t->index == 0)
            return;
        load_columns(at, t, t->index - 1, columns, true);
    }
}

INLINE void reduce_slices(const place *at)
{
    tile t;
    column columns[BREADTH];
    reduce_columns(at, &t, columns);
    apply_columns(at, &t, columns);
}
