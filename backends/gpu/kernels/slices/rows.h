/* The layout for an innermost axis. A team is neighbouring threads, and a run is a pack:
 *
 *     row     | head | lane 0 | lane 1 | ... | lane 7 | lane 0 | lane 1 | ... | tail |
 *     run       0      1                                2                       RUNS - 1
 *
 * Whole runs start where the last tiled operand's index is a multiple of RUN, so in a dense and aligned
 * operand each is one access. What comes before and after them are the ends, of which a lane takes one
 * element each. Groups too small for that have no ends, and a last run that may be partial. Any other
 * stride or address moves the same elements one by one. */

INLINE int held_dtype(int slot)
{
    return DTYPE_OF(slot);
}

/* How many elements of the thread's row come before its first whole run. */
INLINE uint32_t head_of(const place *at)
{
    uint32_t index = (uint32_t)slice_offset(at, TILED - 1, 0);
    uint64_t length = at->arguments->length;
    return (uint32_t)lesser((is_reversed(at) ? index + (uint32_t)length : 0 - index) % RUN, length);
}

/* The lowest address of a whole run at this distance, in an operand whose elements are side by side. */
INLINE GLOBAL char *pack_address(const place *at, const tile *t, int slot, int distance)
{
    return t->starts[slot] + (int64_t)(distance * t->direction + t->pack_start) * width_of(slot);
}

INLINE void aim_at_slices(const place *at, tile *t)
{
    const xg_gpu_slice_arguments *arguments = at->arguments;
    uint32_t lane = at->team.lane, head = 0, tail = 0;
    t->end_tiles[0] = t->end_tiles[1] = ~0u;
    if (ENDS && has(at, XG_GPU_HAS_ENDS) && at->breadth) {
        head = head_of(at);
        tail = ((uint32_t)arguments->length - head) % RUN;
        if (lane < head && at->segment == 0)
            t->end_tiles[0] = 0;
        if (lane < tail && at->segment + 1 == arguments->segments)
            t->end_tiles[1] = at->tiles - 1;
    }
    set_starts(at, t, head + lane * RUN, arguments->length - tail);
    t->head = (int)(lane - (uint32_t)t->position);
    t->direction = SCANS ? in_register(is_reversed(at) ? -1 : 1) : 1;
    t->pack_start = SCANS ? in_register(is_reversed(at) ? 1 - RUN : 0) : 0;
    uint32_t in_packs = 0;
    UNROLLED
    for (int slot = 0; slot < TILED; slot++)
        if (arguments->strides[slot] == t->direction * width_of(slot) &&
            is_aligned(pack_address(at, t, slot, 0), access_size(RUN, width_of(slot))))
            in_packs |= 1u << slot;
    t->in_packs = (uint32_t)in_register((int)in_packs);
}

/* Whether item j of run k, which is no end, is within the row. */
INLINE bool has_item(const place *at, const tile *t, uint32_t k, uint32_t j)
{
    return ENDS ? has_run(t, k) : distance_to(at, k) + (int)j < t->left;
}

INLINE bool is_one_pack(const place *at, const tile *t, int slot, uint32_t k)
{
    return !is_end(k) && is_in_packs(t, slot) && has_item(at, t, k, RUN - 1);
}

INLINE GLOBAL char *item_address(const place *at, const tile *t, int slot, uint32_t k, uint32_t j)
{
    int distance = !is_end(k) ? t->first + distance_to(at, k)
                   : k == 0   ? t->head
                              : t->reach + (int)at->team.lane;
    return t->starts[slot] + (distance + (int)j) * stride_of(at, slot);
}

/* Reverses the order of a run's elements. */
INLINE void flip(uint32_t *words, int width)
{
    pack elements[RUN];
    FOR_EACH_ITEM(j, RUN)
        elements[j] = element_in(words, RUN - 1 - j, width);
    FOR_EACH_ITEM(j, RUN)
        set_element(words, j, width, elements[j]);
}

/* Moves an input's whole runs to or from the thread's own places in local memory. A row of several tiles
 * has a group of the largest size. */
INLINE void copy_kept(const place *at, tile *t, int slot, bool into_area)
{
    const int packs = RUN * width_of(0) / XG_GPU_PACK_BYTES;
    const uint32_t sums_packs = SCANS * RUNS * LAYOUT_THREADS * sizeof(number) / XG_GPU_PACK_BYTES;
    uint32_t before = (t->number * KEPT_INPUTS + slot) * packs * XG_GPU_BATCH;
    LOCAL quad *first = at->areas + (sums_packs + before * LAYOUT_THREADS + THREAD);
    UNROLLED
    for (int i = 0; i < packs * XG_GPU_BATCH; i++) {
        uint32_t *words = t->in[slot].words[ENDS + i / packs];
        if (into_area)
            first[i * LAYOUT_THREADS] = quad_from(pack_in(words, i % packs));
        else
            set_pack(words, i % packs, pack_from(first[i * LAYOUT_THREADS]));
    }
}

INLINE void load_pack_of(const place *at, tile *t, int slot, uint32_t k)
{
    load_words(t->in[slot].words[k], pack_address(at, t, slot, t->first + distance_to(at, k)), RUN,
               width_of(slot));
}

/* Brings item j into a run whose first element so far is padding. */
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
    FOR_EVERY_RUN(k, t) {
        if (is_one_pack(at, t, slot, k)) {
            load_pack_of(at, t, slot, k);
            continue;
        }
        fill_words(t->in[slot].words[k], width_of(slot), padding_in(at, slot, DTYPE_OF(slot)));
        FOR_EACH_ITEM(j, RUN)
            shift_in(at, t, slot, k, j);
    }
}
#else
/* Single elements move in a rolled loop, to save code, with a load for each run in flight. */
INLINE void load_runs(const place *at, tile *t, int slot)
{
    if (is_one_pack(at, t, slot, RUNS - 1 - ENDS)) {
        FOR_EVERY_RUN(k, t)
            if (!is_end(k))
                load_pack_of(at, t, slot, k);
        return;
    }
    pack padding = padding_in(at, slot, DTYPE_OF(slot));
    FOR_EVERY_RUN(k, t) {
        if (!is_end(k))
            fill_words(t->in[slot].words[k], width_of(slot), padding);
        if (is_one_pack(at, t, slot, k))
            load_pack_of(at, t, slot, k);
    }
    ROLLED
    for (uint32_t j = 0; j < (ENDS && is_in_packs(t, slot) ? 0 : RUN); j++)
        FOR_EVERY_RUN(k, t)
            if (!is_end(k) && !is_one_pack(at, t, slot, k))
                shift_in(at, t, slot, k, j);
}
#endif

/* No pack is used until all are on their way. */
INLINE void load_tile(const place *at, tile *t, int inputs, bool again)
{
    bool is_kept = !SERIAL && t->number < at->arguments->kept_tiles;
    UNROLLED
    for (int slot = 0; slot < inputs; slot++) {
        if (slot < KEPT_INPUTS && is_kept && again)
            copy_kept(at, t, slot, false);
        else
            load_runs(at, t, slot);
        pack padding = padding_in(at, slot, DTYPE_OF(slot));
        FOR_EVERY_RUN(k, t)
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
            FOR_EVERY_RUN(k, t)
                if (is_one_pack(at, t, slot, k))
                    flip(t->in[slot].words[k], width_of(slot));
    }
}

INLINE void store_run(const place *at, const tile *t, int slot, uint32_t k, const number *values)
{
    uint32_t words[RUN_WORDS];
    narrow_words(words, values, RUN, DTYPE_OF(slot));
    if (is_one_pack(at, t, slot, k)) {
        if (is_reversed(at))
            flip(words, width_of(slot));
        store_words(pack_address(at, t, slot, t->first + distance_to(at, k)), words, RUN, width_of(slot));
        return;
    }
    ITEM_LOOP
    for (uint32_t j = 0; j < length_of(k); j++) {
        pack element = shift_elements(words, width_of(slot), pack_of(0, 0));
        if (ENDS || has_item(at, t, k, j))
            store_bytes(item_address(at, t, slot, k, j), element, width_of(slot));
    }
}
