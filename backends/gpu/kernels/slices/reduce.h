/* The engine for ops that reduce a slice to a partial, and apply that to each element.
 *
 * Each lane reduces its own elements of every tile, and the team meets once, at the end. The second pass
 * goes backward: the last tile is still in registers, the ones before it are the likeliest to be in the
 * cache, and the first ones may have been kept in local memory.
 *
 * A family defines padding_of, weight, a type `slice` for what it knows of one, the functions that are
 * declared here, and these constants:
 *     HAS_KEYS      whether its terms are relative to a maximum
 *     SAVES_TERMS   whether a tile is unpacked once and then held, which takes more registers */

/* Sets *reference to a key that no element's is below. */
INLINE slice begin_slice(const place *at, uint32_t column, number *reference);

/* The greatest of `max` and the keys of the run's first `length` items. */
INLINE number run_max(const slice *s, const run *r, uint32_t length, number max);

/* Makes the following terms relative to this key. */
INLINE void set_reference(slice *s, number reference);

/* The sum of those items' terms. With SAVES_TERMS it may change the run, and apply gets it so. */
INLINE number run_sum(const slice *s, run *r, uint32_t length);

/* Takes the whole slice's total. `own_weight` is the weight of the last reference against total.max. */
INLINE void finish_slice(const place *at, uint32_t column, slice *s, partial total, number own_weight);

/* Sets results[j] for each item j of the run. */
INLINE void apply(const slice *s, const run *r, uint32_t length, number *results);

/* So many runs are added plainly, before their sum joins the compensated total. */
enum { PLAIN_RUNS = 8 };

/* One of the thread's slices. */
typedef struct column {
    slice state;
    running total;
    run saved[SAVES_TERMS ? RUNS : 1];
} column;

INLINE void take_tile(const place *at, tile *t, uint32_t number, column *columns, bool again)
{
    fetch_tile(at, t, number, INPUTS, again);
    if (SAVES_TERMS)
        FOR_EACH_COLUMN(c, at)
            FOR_EVERY_RUN(k, t)
                columns[c].saved[k] = unpack(t, c, k, INPUTS);
}

INLINE run run_of(const tile *t, uint32_t c, const column *own, uint32_t k)
{
    return SAVES_TERMS ? own->saved[k] : unpack(t, c, k, INPUTS);
}

INLINE void find_reference(const place *at, const tile *t, uint32_t c, column *own)
{
    number max = own->total.reference;
    FOR_EACH_RUN(k, t) {
        run r = run_of(t, c, own, k);
        max = run_max(&own->state, &r, length_of(k), max);
    }
    if (t->number == 0)
        own->total.reference = max;
    else
        raise_reference(at, &own->total, max);
    set_reference(&own->state, own->total.reference);
}

INLINE void add_terms(const place *at, const tile *t, uint32_t c, column *own)
{
    number sum = EMPTY_SUM;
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
        if (HAS_KEYS)
            find_reference(at, t, c, &columns[c]);
        add_terms(at, t, c, &columns[c]);
    }
}

/* Turns the saved runs into terms, as the first pass did. */
INLINE void find_terms(const place *at, const tile *t, column *columns)
{
    FOR_EACH_COLUMN(c, at)
        FOR_EACH_RUN(k, t)
            (void)run_sum(&columns[c].state, &columns[c].saved[k], length_of(k));
}

/* The lanes share out the partials that an earlier launch wrote for the slice's segments. */
INLINE void take_partials(const place *at, uint32_t c, running *total)
{
    uint32_t segments = (uint32_t)at->arguments->segments;
    ROLLED
    for (uint32_t i = at->team.lane; i < segments; i += at->team.lanes)
        add_partial(at, total, partials_of(at, 0, c, segments)[i]);
}

/* Combines the lanes' totals, and hands the result to the family or to the next launch. */
INLINE void reduce_team(const place *at, uint32_t c, column *own, bool has_reduced)
{
    partial total = partial_of(own->total.reference, own->total.sum);
    number own_weight = 1;
    if (meets(at->team) && (has_reduced || combines(at))) {
        if (HAS_KEYS) {
            total.max = team_reduce(at->team, XG_GPU_MAXIMUM, total.max);
            own_weight = weight(at, own->total.reference, total.max);
        }
        total.sum = team_reduce(at->team, XG_GPU_ADD, total.sum * own_weight);
    }
    if (!has_reduced) {
        set_reference(&own->state, total.max);
        own_weight = 1;
    }
    if (!has_reduced || applies(at))
        finish_slice(at, c, &own->state, total, own_weight);
    else
        save_partial(at, partials_of(at, 0, c, at->arguments->segments) + at->segment, c, total);
}

INLINE void apply_tile(const place *at, const tile *t, const column *columns)
{
    FOR_EACH_RUN(k, t) {
        number values[RUN * BREADTH] = {0};
        FOR_EACH_COLUMN(c, at) {
            number results[RUN];
            run r = run_of(t, c, &columns[c], k);
            apply(&columns[c].state, &r, length_of(k), results);
            FOR_EACH_ITEM(j, length_of(k))
                values[j * BREADTH + c] = results[j];
        }
        store_run(at, t, INPUTS, k, values);
    }
}

INLINE void reduce_slices(const place *at)
{
    tile t;
    column columns[BREADTH];
    aim_at_slices(at, &t);
    FOR_EACH_COLUMN(c, at) {
        number least_key;
        columns[c].state = begin_slice(at, c, &least_key);
        columns[c].total = no_total(least_key);
        if (combines(at))
            take_partials(at, c, &columns[c].total);
    }

    /* A launch that does not reduce goes straight to the last tile. Short rows with terms always reduce. */
    bool reduces = (IS_SHORT && SAVES_TERMS) || has(at, XG_GPU_REDUCE);
    uint32_t n = reduces ? 0 : at->tiles - 1;
    if (reduces || OUTPUTS > 0) {
        do {
            take_tile(at, &t, n, columns, false);
            if (reduces)
                reduce_tile(at, &t, columns);
        } while (++n < at->tiles);
    }
    FOR_EACH_COLUMN(c, at)
        reduce_team(at, c, &columns[c], reduces);
    for (bool has_terms = reduces; OUTPUTS > 0 && applies(at); has_terms = false) {
        if (SAVES_TERMS && !has_terms)
            find_terms(at, &t, columns);
        apply_tile(at, &t, columns);
        if (IS_SHORT || t.number == 0)
            return;
        take_tile(at, &t, t.number - 1, columns, true);
    }
}
