/* The two ways to leave elements out of a reduction. A mask turns those that it hides into padding.
 * Trimming ends a row early, so that the rest is never read:
 *
 *     row       | head | whole runs ... | tail | trimmed            |
 *     output    | results                      | zeros              |
 *               <-------- at->length --------->
 */

/* The mask's bytes for each whole run of a tile of rows. */
typedef struct mask_words {
    uint32_t of[IN_CACHE ? 1 : RUNS][(RUN + 3) / 4];
} mask_words;

/* Returns whether the mask goes through mask_words. Bytes that are side by side but not aligned, as in rows
 * of an odd length, are cheaper to use one by one. */
INLINE bool uses_mask_words(const place *at, const tile *t)
{
    return ENDS && (is_vectorized(t, MASK) || stride_of(at, MASK) != 1);
}

/* This is apart from hide_masked so that its loads can be in flight together with the tile's. */
INLINE void load_mask_words(const place *at, const tile *t, mask_words *words)
{
    if (ENDS && is_vectorized(t, MASK)) {
        FOR_EACH_RUN(k, t)
            if (!is_end(k))
                load_words(words->of[k], t->starts[MASK] + item_distance(at, t, k, 0), RUN, 1);
    } else if (uses_mask_words(at, t)) {
        FOR_EACH_RUN(k, t) {
            uint64_t bytes = 0;
            ROLLED
            for (uint32_t j = 0; j < (is_end(k) ? 0 : RUN); j++)
                bytes |= low_bits(load_bytes(
                             t->starts[MASK] + item_distance(at, t, k, j) * stride_of(at, MASK), 1))
                         << 8 * j;
            set_element(words->of[k], 0, RUN > 4 ? 8 : 4, vec16_of(bytes, 0));
        }
    }
}

/* Pads the items of `r`, which is run `k`, whose mask bytes are true. Those are `stride` apart along the
 * slice, with that of distance 0 at `start`. */
INLINE void hide_by_bytes(const place *at, const tile *t, uint32_t k, GLOBAL const char *start,
                          int64_t stride, run *r)
{
    GLOBAL const char *address = start + item_distance(at, t, k, 0) * stride;
    FOR_EACH_ITEM(j, length_of(k)) {
        r->of[0][j] = has_item(at, t, k, j) && *address ? padding_of(at, 0) : r->of[0][j];
        address += (XG_LAYOUT == XG_GPU_COLUMNS ? at->team.lanes : 1) * stride;
    }
}

/* Pads the items that the mask hides in `runs`, which are those of the thread's slice `c`. */
INLINE void hide_masked(const place *at, const tile *t, uint32_t c, const mask_words *words, run *runs)
{
    GLOBAL const char *start = column_start(at, t, MASK, c);
    if (!uses_mask_words(at, t)) {
        FOR_EACH_RUN(k, t)
            hide_by_bytes(at, t, k, start, ENDS ? 1 : stride_of(at, MASK), &runs[k]);
        return;
    }
    FOR_EACH_RUN(k, t) {
        if (is_end(k))
            hide_by_bytes(at, t, k, start, stride_of(at, MASK), &runs[k]);
        else
            FOR_EACH_ITEM(j, RUN)
                runs[k].of[0][j] =
                    words->of[k][j / 4] & 0xffu << j % 4 * 8 ? padding_of(at, 0) : runs[k].of[0][j];
    }
}

/* Ends the thread's row after `length` elements. It needs the layout of rows, and must come before
 * init_tile. Where there are ENDS, the launch must have XG_GPU_HAS_ENDS unless `length` is 0. */
INLINE void trim_row(place *at, uint64_t length)
{
    at->length = length;
}

/* Trims what XG_GPU_CAUSAL hides, if the launch has that flag. The offsets of the operand `slot` are the
 * slices' rows. */
INLINE void trim_future(place *at, int slot)
{
    if (XG_LAYOUT != XG_GPU_ROWS || !has(at, XG_GPU_CAUSAL))
        return;
    int64_t visible = slice_offset(at, slot, 0) + at->arguments->index + 1;
    trim_row(at, visible > 0 ? min_u64((uint64_t)visible, at->length) : 0);
}

/* Writes zeros to `count` elements of the output, from `start` on. The team's lanes share the work. */
INLINE void clear_elements(const place *at, GLOBAL char *start, uint32_t count)
{
    const uint32_t width = width_of(INPUTS), vec_length = XG_GPU_VEC_BYTES / width;
    uint32_t head = (0 - (uint32_t)(uintptr_t)start) % XG_GPU_VEC_BYTES / width;
    uint32_t middle =
        stride_of(at, INPUTS) == width && count > head ? (count - head) / vec_length * vec_length : 0;
    GLOBAL quad *vectors = (GLOBAL quad *)(start + head * width), *end = vectors + middle / vec_length;
    ROLLED
    for (vectors += at->team.lane; vectors < end; vectors += at->team.lanes)
        *vectors = quad_from(vec16_of(0, 0));
    ROLLED
    for (uint32_t i = at->team.lane; i < count - middle; i += at->team.lanes)
        store_bytes(start + (i < head ? i : i + middle) * stride_of(at, INPUTS), vec16_of(0, 0), width);
}

/* Clears the segment's share of the output where the row was trimmed, if this launch writes results. */
INLINE void clear_trimmed(const place *at, const tile *t)
{
    const xg_gpu_slice_arguments *arguments = at->arguments;
    uint64_t from = at->length, to = arguments->length;
    if (!TRIMS || XG_LAYOUT != XG_GPU_ROWS || from == to || !at->breadth || !applies(at) ||
        !writes_outputs(at))
        return;
    if (arguments->segments > 1) {
        from = from > at->origin ? from : at->origin;
        to = at->segment + 1 == arguments->segments ? to : at->origin + at->tiles * arguments->span;
        if (from >= to)
            return;
    }
    clear_elements(at, t->starts[INPUTS] + (int64_t)(from - t->position) * stride_of(at, INPUTS),
                   (uint32_t)(to - from));
}
