/* The layout for an innermost axis. A team is neighbouring threads, and a run is a vector:
 *
 *     row     | head | lane 0 | lane 1 | ... | lane 7 | lane 0 | lane 1 | ... | tail |
 *     run       0      1                                2                       RUNS - 1
 *
 * Whole runs start where the offset in the last tiled operand is a multiple of RUN, so each is one access
 * in a dense and aligned operand. Any other stride or address moves the same elements one by one. The head
 * and the tail are the row's ends, and a lane takes one element of each. Groups too small for that have no
 * ends, and their last run may be incomplete. */

INLINE int held_dtype(int slot)
{
    return DTYPE_OF(slot);
}

/* Returns how many elements of the thread's row come before its first whole run. `index` is the row's
 * offset in the last tiled operand. */
INLINE uint32_t head_of(const place *at, uint32_t index)
{
    return (uint32_t)min_u64((is_reversed(at) ? index + (uint32_t)at->length : 0 - index) % RUN,
                             at->length);
}

/* Returns the lowest address of the whole run at `distance`. The elements of the operand `slot` must be
 * side by side. */
INLINE GLOBAL char *vector_address(const place *at, const tile *t, int slot, int distance)
{
    return t->starts[slot] + (int64_t)(distance * t->direction + t->vector_start) * width_of(slot);
}

/* Returns whether the group's segment takes the row's tail, which follows `middle` elements in whole runs.
 * A trimmed row may end before the last segment. */
INLINE bool has_tail(const place *at, uint64_t middle)
{
    bool is_last = at->segment + 1 == at->arguments->segments;
    if (!TRIMS || at->arguments->segments == 1)
        return is_last;
    return middle >= at->origin && (is_last || middle - at->origin < at->tiles * at->arguments->span);
}

INLINE void init_tile(const place *at, tile *t)
{
    const xg_gpu_slice_arguments *arguments = at->arguments;
    uint32_t lane = at->team.lane, head = 0, tail = 0;
    int64_t last_offset = slice_offset(at, TILED - 1, 0);
    t->end_tiles[0] = t->end_tiles[1] = ~0u;
    if (ENDS && has(at, XG_GPU_HAS_ENDS) && at->breadth) {
        head = head_of(at, (uint32_t)last_offset);
        tail = ((uint32_t)at->length - head) % RUN;
        if (lane < head && at->segment == 0)
            t->end_tiles[0] = 0;
        if (lane < tail && has_tail(at, at->length - head - tail))
            t->end_tiles[1] = at->tiles - 1;
    }
    set_starts(at, t, head + lane * RUN, at->length - tail, last_offset);
    t->head = (int)(lane - (uint32_t)t->position);
    t->direction = SCANS ? in_register(is_reversed(at) ? -1 : 1) : 1;
    t->vector_start = SCANS ? in_register(is_reversed(at) ? 1 - RUN : 0) : 0;
    uint32_t vectorized = 0;
    UNROLLED
    for (int slot = 0; slot < TILED + MASKS; slot++)
        if (arguments->strides[slot] == t->direction * width_of(slot) &&
            is_aligned(vector_address(at, t, slot, 0), access_size(RUN, width_of(slot))))
            vectorized |= 1u << slot;
    t->vectorized = (uint32_t)in_register((int)vectorized);
}

INLINE bool has_item(const place *at, const tile *t, uint32_t k, uint32_t j)
{
    return ENDS ? has_run(t, k) : distance_to(at, k) + (int)j < t->left;
}

INLINE bool is_one_vector(const place *at, const tile *t, int slot, uint32_t k)
{
    return !is_end(k) && is_vectorized(t, slot) && has_item(at, t, k, RUN - 1);
}

INLINE int item_distance(const place *at, const tile *t, uint32_t k, uint32_t j)
{
    int distance = !is_end(k) ? t->first + distance_to(at, k)
                   : k == 0   ? t->head
                              : t->end_distance + (int)at->team.lane;
    return distance + (int)j;
}

INLINE GLOBAL char *item_address(const place *at, const tile *t, int slot, uint32_t k, uint32_t j)
{
    return t->starts[slot] + item_distance(at, t, k, j) * stride_of(at, slot);
}

INLINE void reverse_run(uint32_t *words, int width)
{
    vec16 elements[RUN];
    FOR_EACH_ITEM(j, RUN)
        elements[j] = element_in(words, RUN - 1 - j, width);
    FOR_EACH_ITEM(j, RUN)
        set_element(words, j, width, elements[j]);
}

/* Copies the whole runs of the input `slot` into the thread's own part of local memory, or back unless
 * `into_area`. A row of several tiles always has a group of LAYOUT_THREADS threads. */
INLINE void copy_kept(const place *at, tile *t, int slot, bool into_area)
{
    const int run_words = RUN * width_of(0) / 4, vectors = run_words * XG_GPU_BATCH / 4;
    const uint32_t sums_vectors = SCANS * RUNS * LAYOUT_THREADS * sizeof(compute_t) / XG_GPU_VEC_BYTES;
    uint32_t before = (t->index * KEPT_INPUTS + slot) * vectors;
    LOCAL quad *first = at->local_scratch + (sums_vectors + before * LAYOUT_THREADS + THREAD);
    UNROLLED
    for (int i = 0; i < vectors; i++) {
        vec16 p = into_area ? vec16_of(0, 0) : vec16_from(first[i * LAYOUT_THREADS]);
        UNROLLED
        for (int j = 0; j < 4; j++) {
            uint32_t *word = &t->in[slot].words[ENDS + (4 * i + j) / run_words][(4 * i + j) % run_words];
            *word = p.words[j] = into_area ? *word : p.words[j];
        }
        if (into_area)
            first[i * LAYOUT_THREADS] = quad_from(p);
    }
}

INLINE void load_vector(const place *at, tile *t, int slot, uint32_t k)
{
    load_words(t->in[slot].words[k], vector_address(at, t, slot, t->first + distance_to(at, k)), RUN,
               width_of(slot));
}

/* Shifts item `j` into run `k`, whose first element must still be padding. An item beyond the row becomes a
 * copy of that padding. */
INLINE void shift_in(const place *at, tile *t, int slot, uint32_t k, uint32_t j)
{
    const int width = width_of(slot);
    uint32_t *words = t->in[slot].words[k];
    shift_elements(words, width,
                   has_item(at, t, k, j) ? load_bytes(item_address(at, t, slot, k, j), width)
                                         : element_in(words, 0, width));
}

#if GROUP_SIZE == 1
INLINE void load_runs(const place *at, tile *t, int slot)
{
    FOR_EACH_PADDED_RUN(k, t) {
        if (is_one_vector(at, t, slot, k)) {
            load_vector(at, t, slot, k);
            continue;
        }
        fill_words(t->in[slot].words[k], width_of(slot), padding_in(at, slot, DTYPE_OF(slot)));
        FOR_EACH_ITEM(j, RUN)
            shift_in(at, t, slot, k, j);
    }
}
#else
/* Runs that are not one vector load their elements in a rolled loop, to save code. Each iteration has one
 * load in flight for each run. */
INLINE void load_runs(const place *at, tile *t, int slot)
{
    if (is_one_vector(at, t, slot, RUNS - 1 - ENDS)) {
        FOR_EACH_PADDED_RUN(k, t)
            if (!is_end(k))
                load_vector(at, t, slot, k);
        return;
    }
    vec16 padding = padding_in(at, slot, DTYPE_OF(slot));
    FOR_EACH_PADDED_RUN(k, t) {
        if (!is_end(k))
            fill_words(t->in[slot].words[k], width_of(slot), padding);
        if (is_one_vector(at, t, slot, k))
            load_vector(at, t, slot, k);
    }
    ROLLED
    for (uint32_t j = 0; j < (ENDS && is_vectorized(t, slot) ? 0 : RUN); j++)
        FOR_EACH_PADDED_RUN(k, t)
            if (!is_end(k) && !is_one_vector(at, t, slot, k))
                shift_in(at, t, slot, k, j);
}
#endif

/* Issues all the loads before it uses any, so that they are in flight together. */
INLINE void load_inputs(const place *at, tile *t, int inputs, bool again)
{
    bool is_kept = !SERIAL && t->index < at->arguments->kept_tiles;
    UNROLLED
    for (int slot = 0; slot < inputs; slot++) {
        if (slot < KEPT_INPUTS && is_kept && again)
            copy_kept(at, t, slot, false);
        else
            load_runs(at, t, slot);
        vec16 padding = padding_in(at, slot, DTYPE_OF(slot));
        FOR_EACH_PADDED_RUN(k, t)
            if (is_end(k))
                set_element(t->in[slot].words[k], 0, width_of(slot),
                            has_run(t, k) ? load_bytes(item_address(at, t, slot, k, 0), width_of(slot))
                                          : padding);
    }
    UNROLLED
    for (int slot = 0; slot < inputs; slot++) {
        if (slot < KEPT_INPUTS && is_kept && !again)
            copy_kept(at, t, slot, true);
        if (is_reversed(at))
            FOR_EACH_PADDED_RUN(k, t)
                if (is_one_vector(at, t, slot, k))
                    reverse_run(t->in[slot].words[k], width_of(slot));
    }
}

INLINE void store_run(const place *at, const tile *t, int slot, uint32_t k, const compute_t *values)
{
    uint32_t words[RUN_WORDS];
    narrow_words(words, values, RUN, DTYPE_OF(slot));
    if (is_one_vector(at, t, slot, k)) {
        if (is_reversed(at))
            reverse_run(words, width_of(slot));
        store_words(vector_address(at, t, slot, t->first + distance_to(at, k)), words, RUN, width_of(slot));
        return;
    }
    ITEM_LOOP
    for (uint32_t j = 0; j < length_of(k); j++) {
        vec16 element = shift_elements(words, width_of(slot), vec16_of(0, 0));
        if (ENDS || has_item(at, t, k, j))
            store_bytes(item_address(at, t, slot, k, j), element, width_of(slot));
    }
}
