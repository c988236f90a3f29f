/* The two ways to leave elements out of a reduction. A mask turns those that it hides into padding.
 * Trimming ends a row early, so that the rest is never read:
 *
 *     row       | head | whole runs ... | tail | trimmed            |
 *     output    | results                      | zeros              |
 *               <-------- at->length --------->
 */

/* The mask's bytes for each whole run of a tile, where those are one access. */
typedef struct mask_vectors {
    uint32_t words[IN_CACHE ? 1 : RUNS][(RUN + 3) / 4];
} mask_vectors;

INLINE bool has_mask(const place *at)
{
    return MASKS && at->operands[MASK].data != 0;
}

INLINE bool has_mask_vectors(const tile *t)
{
    return ENDS && is_vectorized(t, MASK);
}

/* This is apart from hide_masked so that its loads can be in flight together with the tile's. */
INLINE void load_mask_vectors(const place *at, const tile *t, mask_vectors *mask)
{
    if (has_mask_vectors(t))
        FOR_EACH_RUN(k, t)
            if (!is_end(k))
                load_words(mask->words[k], t->starts[MASK] + item_distance(at, t, k, 0), RUN, 1);
}

/* Pads the items that the mask hides in `runs`, which are those of the thread's slice `c`. */
INLINE void hide_masked(const place *at, const tile *t, uint32_t c, const mask_vectors *mask, run *runs)
{
    GLOBAL const char *start = column_start(at, t, MASK, c);
    int64_t step = (XG_LAYOUT == XG_GPU_COLUMNS ? at->team.lanes : 1) * stride_of(at, MASK);
    FOR_EACH_RUN(k, t) {
        compute_t *x = runs[k].of[0];
        if (!is_end(k) && has_mask_vectors(t)) {
            FOR_EACH_ITEM(j, RUN)
                x[j] = mask->words[k][j / 4] & 0xffu << j % 4 * 8 ? padding_of(at, 0) : x[j];
            continue;
        }
        GLOBAL const char *address = start + item_distance(at, t, k, 0) * stride_of(at, MASK);
        FOR_EACH_ITEM(j, length_of(k)) {
            x[j] = has_item(at, t, k, j) && *address ? padding_of(at, 0) : x[j];
            address += step;
        }
    }
}

/* Writes zeros to `count` elements of the output, from `start` on. The team's lanes share the work. */
INLINE void clear_elements(const place *at, GLOBAL char *start, uint32_t count)
{
    const uint32_t width = width_of(INPUTS), vec_length = XG_GPU_VEC_BYTES / width;
    uint32_t head = (0 - (uint32_t)(uintptr_t)start) % XG_GPU_VEC_BYTES / width;
    uint32_t middle =
        stride_of(at, INPUTS) == width && count > head ? (count - head) / vec_length * vec_length : 0;
    ROLLED
    for (uint32_t i = at->team.lane * vec_length; i < middle; i += at->team.lanes * vec_length)
        store_bytes(start + (uint64_t)(head + i) * width, vec16_of(0, 0), XG_GPU_VEC_BYTES);
    ROLLED
    for (uint32_t i = at->team.lane; i < count - middle; i += at->team.lanes)
        store_bytes(start + (i < head ? i : i + middle) * stride_of(at, INPUTS), vec16_of(0, 0), width);
}

/* Ends the thread's row after `length` elements, and clears the segment's share of the output from there
 * on. It needs the layout of rows. Where that has ENDS, the launch must have XG_GPU_HAS_ENDS unless
 * `length` is 0. */
INLINE void trim_row(place *at, uint64_t length)
{
    const xg_gpu_slice_arguments *arguments = at->arguments;
    uint64_t from = length > at->origin ? length : at->origin;
    uint64_t to = at->segment + 1 == arguments->segments ? arguments->length
                                                         : at->origin + at->tiles * arguments->span;
    at->length = length;
    if (at->breadth && from < to && applies(at) && writes_outputs(at))
        clear_elements(at, start_of(at, INPUTS, 0) + (int64_t)from * stride_of(at, INPUTS),
                       (uint32_t)(to - from));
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
