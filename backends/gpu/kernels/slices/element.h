/* Access to one element of a slice, by the thread that holds it in a tile. No other thread touches that
 * element, so this needs no barrier even in place. It serves reductions only. */

/* Returns whether the thread holds the element at `distance`, in any tile of its segment. */
INLINE bool holds(const place *at, const tile *t, int64_t distance)
{
    if (IS_SHORT)
        return distance >= 0 && distance < t->end_distance;
    if (ENDS && ((t->end_tiles[0] != ~0u && distance == item_distance(at, t, 0, 0)) ||
                 (t->end_tiles[1] != ~0u && distance == item_distance(at, t, RUNS - 1, 0))))
        return true;
    /* The lanes take turns, with this many elements each. */
    const uint32_t turn = XG_LAYOUT == XG_GPU_ROWS ? RUN : 1;
    return distance >= 0 && distance < t->end_distance && distance < at->tiles * at->arguments->span &&
           ((uint32_t)distance & (at->team.lanes * turn - 1)) < turn;
}

#if XG_LAYOUT == XG_GPU_SHORT_ROWS
INLINE LOCAL char *held_address(const place *at, const tile *t, int slot, uint32_t c, int distance)
{
    return t->staged[slot] + distance * width_of(slot);
}
#else
INLINE GLOBAL char *held_address(const place *at, const tile *t, int slot, uint32_t c, int distance)
{
    return column_start(at, t, slot, c) + distance * stride_of(at, slot);
}
#endif

/* load_held and store_held move the element at `distance` of the thread's slice `c`. They do so byte by
 * byte, since a compiler may reorder an access of any other type with those of the tile's vectors. */
INLINE compute_t load_held(const place *at, const tile *t, int slot, uint32_t c, int distance)
{
    uint64_t bits = 0;
    UNROLLED
    for (int i = 0; i < width_of(slot); i++)
        bits |= (uint64_t)(uint8_t)held_address(at, t, slot, c, distance)[i] << 8 * i;
    return widen(vec16_of(bits, 0), DTYPE_OF(slot));
}

INLINE void store_held(const place *at, const tile *t, int slot, uint32_t c, int distance, compute_t value)
{
    uint64_t bits = low_bits(narrow(value, DTYPE_OF(slot)));
    UNROLLED
    for (int i = 0; i < width_of(slot); i++)
        held_address(at, t, slot, c, distance)[i] = (char)(bits >> 8 * i);
}
