/* The layout for an outer axis, with any strides. Neighbouring threads take neighbouring slices, BREADTH of
 * them each, and a team's lanes lie one below another:
 *
 *                 slices ->
 *     along    | thread 0 | thread 1 | thread 2 | thread 3 |     lane 0
 *       |      | thread 4 | thread 5 | thread 6 | thread 7 |     lane 1
 *       v      | thread 0 | thread 1 | thread 2 | thread 3 |     lane 0
 *
 * Lanes take turns element by element, which keeps their accesses close, or in a scan run by run. */

/* A thread's elements at one position along the axis must fill whole registers, so a single column is
 * widened as it is loaded. */
INLINE int held_dtype(int slot)
{
    return BREADTH == 1 ? COMPUTE_DTYPE : DTYPE_OF(slot);
}

/* An operand's elements at one position move in one access if the thread's slices are side by side and
 * aligned. */
INLINE void init_tile(const place *at, tile *t)
{
    set_starts(at, t, at->team.lane * (SCANS ? RUN : 1), at->length, slice_offset(at, TILED - 1, 0));
    uint32_t vectorized = 0;
    UNROLLED
    for (int slot = 0; slot < (BREADTH > 1 ? TILED : 0); slot++) {
        const xg_gpu_operand *operand = at->operands[slot].operand;
        int size = access_size(BREADTH, width_of(slot));
        if (at->breadth == BREADTH && operand->jumps[0] == 1 && operand->grain >= BREADTH &&
            is_aligned(t->starts[slot], size) && (stride_of(at, slot) & (size - 1)) == 0)
            vectorized |= 1u << slot;
    }
    t->vectorized = BREADTH > 1 ? (uint32_t)in_register((int)vectorized) : 0;
}

/* Returns how many items of run `k` are within the slice. The result may be negative, or more than RUN. */
INLINE int count_in(const place *at, const tile *t, uint32_t k)
{
    if (SCANS)
        return t->left - distance_to(at, k);
    return ((t->left + (int)at->team.lanes - 1) >> at->arguments->lane_shift) - (int)k * RUN;
}

INLINE bool has_item(const place *at, const tile *t, uint32_t k, uint32_t j)
{
    return (int)j < count_in(at, t, k);
}

INLINE int item_distance(const place *at, const tile *t, uint32_t k, uint32_t j)
{
    return t->first + distance_to(at, k) + (int)(j * (SCANS ? 1 : at->team.lanes));
}

/* Loops over the items `j` of run `k` that are within the slice, in the column at `start`, with `address`
 * pointing to each. */
#define FOR_EACH_ADDRESS(j, address, at, t, start, slot, k)                                                \
    GLOBAL char *address = (start) + item_distance(at, t, k, 0) * stride_of(at, slot);                     \
    int64_t step_ = (SCANS ? 1 : (at)->team.lanes) * stride_of(at, slot);                                  \
    int count_ = count_in(at, t, k);                                                                       \
    UNROLLED                                                                                               \
    for (int j = 0; j < RUN && j < count_; j++, address += step_)

INLINE void load_input(const place *at, tile *t, int slot)
{
    const int width = width_of(slot), held_width = dtype_width(held_dtype(slot)),
              across = BREADTH * held_width / 4;
    vec16 padding = padding_in(at, slot, held_dtype(slot));
    FOR_EACH_PADDED_RUN(k, t)
        fill_words(t->in[slot].words[k], held_width, padding);
    if (is_vectorized(t, slot)) {
        FOR_EACH_PADDED_RUN(k, t) {
            FOR_EACH_ADDRESS(j, address, at, t, t->starts[slot], slot, k)
                load_words(&t->in[slot].words[k][j * across], address, BREADTH, width);
        }
        return;
    }

    /* A column beyond the last slice repeats the thread's first one. */
    ROLLED
    for (uint32_t c = 0; c < COLUMN_BOUND(at); c++) {
        GLOBAL char *start = column_start(at, t, slot, c);
        FOR_EACH_PADDED_RUN(k, t) {
            FOR_EACH_ADDRESS(j, address, at, t, start, slot, k) {
                vec16 element = load_bytes(address, width);
                if (BREADTH == 1)
                    element = narrow(widen(element, DTYPE_OF(slot)), COMPUTE_DTYPE);
                set_element(&t->in[slot].words[k][j * across], c % BREADTH, held_width, element);
            }
        }
    }
}

INLINE void load_inputs(const place *at, tile *t, int inputs, bool again)
{
    UNROLLED
    for (int slot = 0; slot < inputs; slot++)
        load_input(at, t, slot);
}

INLINE void store_run(const place *at, const tile *t, int slot, uint32_t k, const compute_t *values)
{
    if (is_vectorized(t, slot)) {
        FOR_EACH_ADDRESS(j, address, at, t, t->starts[slot], slot, k) {
            uint32_t words[RUN_WORDS / RUN];
            narrow_words(words, &values[j * BREADTH], BREADTH, DTYPE_OF(slot));
            store_words(address, words, BREADTH, width_of(slot));
        }
        return;
    }
    ROLLED
    for (uint32_t c = 0; c < (BREADTH == 1 ? 1 : at->breadth); c++) {
        FOR_EACH_ADDRESS(j, address, at, t, column_start(at, t, slot, c), slot, k) {
            const compute_t *across = &values[j * BREADTH];
            compute_t value = SERIAL ? across[c] : c ? across[BREADTH - 1] : across[0];
            store_bytes(address, narrow(value, DTYPE_OF(slot)), width_of(slot));
        }
    }
}
