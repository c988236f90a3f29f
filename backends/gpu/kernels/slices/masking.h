/* A mask, in the slot MASK, turns the elements that it hides into padding as a tile is widened. */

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

/* Returns the mask's bytes for the whole run `k` of a row. */
INLINE vec16 load_mask_run(const place *at, const tile *t, uint32_t k)
{
    if (is_vectorized(t, MASK))
        return load_bytes(t->starts[MASK] + item_distance(at, t, k, 0), RUN);
    uint64_t bytes = 0;
    ROLLED
    for (uint32_t j = 0; j < RUN; j++)
        bytes |= low_bits(load_bytes(t->starts[MASK] + item_distance(at, t, k, j) * stride_of(at, MASK), 1))
                 << 8 * j;
    return vec16_of(bytes, 0);
}

/* Widens the thread's slice `c` into `runs`, with padding for the items that the mask hides. It goes run by
 * run, which needs the fewest registers. */
INLINE void widen_masked(const place *at, const tile *t, uint32_t c, run *runs)
{
    GLOBAL const char *start = column_start(at, t, MASK, c);

    /* Bytes that are side by side but not aligned, as in rows of an odd length, are cheapest one by one. */
    bool by_bytes = !ENDS || (!is_vectorized(t, MASK) && stride_of(at, MASK) == 1);
    if (by_bytes) {
        FOR_EACH_PADDED_RUN(k, t) {
            runs[k] = widen_run(t, c, k, INPUTS);
            if (has_run(t, k))
                hide_by_bytes(at, t, k, start, ENDS ? 1 : stride_of(at, MASK), &runs[k]);
        }
        return;
    }

    /* These loads come before any use of the tile, so that they are in flight together with its own. */
    vec16 bytes[ENDS ? RUNS : 1];
    FOR_EACH_PADDED_RUN(k, t)
        bytes[k] = !is_end(k) && has_run(t, k) ? load_mask_run(at, t, k) : vec16_of(0, 0);
    FOR_EACH_PADDED_RUN(k, t) {
        runs[k] = widen_run(t, c, k, INPUTS);
        if (has_run(t, k) && is_end(k))
            hide_by_bytes(at, t, k, start, stride_of(at, MASK), &runs[k]);
        else if (has_run(t, k))
            FOR_EACH_ITEM(j, RUN)
                runs[k].of[0][j] =
                    bytes[k].words[j / 4] & 0xffu << j % 4 * 8 ? padding_of(at, 0) : runs[k].of[0][j];
    }
}
