/* The layout for an outer axis, with any strides. Neighbouring threads take neighbouring slices, BREADTH of
 * them each, and a team's lanes lie one below another:
 *
 *                 slices ->
 *     along    | thread 0 | thread 1 | thread 2 | thread 3 |     lane 0
 *       |      | thread 4 | thread 5 | thread 6 | thread 7 |     lane 1
 *       v      | thread 0 | thread 1 | thread 2 | thread 3 |     lane 0
 *
 * Lanes take turns element by element, which keeps their accesses close, or in a scan run by run. */

/* The thread's elements at one position take a whole number of registers. */
INLINE int held_dtype(int slot)
{
    return BREADTH == 1 ? NUMBER_DTYPE : DTYPE_OF(slot);
}

/* Elements at one position move together where the thread's slices are side by side and aligned. */
INLINE void aim_at_slices(const place *at, tile *t)
{
    set_starts(at, t, at->team.lane * (SCANS ? RUN : 1), at->arguments->length);
    uint32_t in_packs = 0;
    UNROLLED
    for (int slot = 0; slot < (BREADTH > 1 ? TILED : 0); slot++) {
        const xg_gpu_operand *operand = at->operands[slot].operand;
        int size = access_size(BREADTH, width_of(slot));
        if (at->breadth == BREADTH && operand->jumps[0] == 1 && operand->grain >= BREADTH &&
            is_aligned(t->starts[slot], size) && (stride_of(at, slot) & (size - 1)) == 0)
            in_packs |= 1u << slot;
    }
    t->in_packs = BREADTH > 1 ? (uint32_t)in_register((int)in_packs) : 0;
}

/* Item j of run k is within the slice if j is below this. */
INLINE int count_in(const place *at, const tile *t, uint32_t k)
{
    if (SCANS)
        return t->left - distance_to(at, k);
    return ((t->left + (int)at->team.lanes - 1) >> at->arguments->lane_shift) - (int)k * RUN;
}

INLINE GLOBAL char *column_start(const place *at, const tile *t, int slot, uint32_t column)
{
    return column == 0 ? t->starts[slot]
                       : start_of(at, slot, column) + (int64_t)t->position * stride_of(at, slot);
}

/* Sets `address` to that of each item of run k that is within the slice, in the column at `start`. */
#define FOR_EACH_ADDRESS(j, address, at, t, start, slot, k)                                                \
    GLOBAL char *address = (start) + ((t)->first + distance_to(at, k)) * stride_of(at, slot);              \
    int64_t step_ = (SCANS ? 1 : (at)->team.lanes) * stride_of(at, slot);                                  \
    int count_ = count_in(at, t, k);                                                                       \
    UNROLLED                                                                                               \
    for (int j = 0; j < RUN && j < count_; j++, address += step_)

INLINE void load_input(const place *at, tile *t, int slot)
{
    const int width = width_of(slot), held_width = WIDTH_OF(held_dtype(slot)),
              across = BREADTH * held_width / 4;
    pack padding = padding_in(at, slot, held_dtype(slot));
    FOR_EVERY_RUN(k, t)
        fill_words(t->in[slot].words[k], held_width, padding);
    if (is_in_packs(t, slot)) {
        FOR_EVERY_RUN(k, t) {
            FOR_EACH_ADDRESS(j, address, at, t, t->starts[slot], slot, k)
                load_words(&t->in[slot].words[k][j * across], address, BREADTH, width);
        }
        return;
    }

    /* A column that the thread lacks repeats its first one. */
    ROLLED
    for (uint32_t c = 0; c < COLUMN_BOUND(at); c++) {
        GLOBAL char *start = column_start(at, t, slot, c);
        FOR_EVERY_RUN(k, t) {
            FOR_EACH_ADDRESS(j, address, at, t, start, slot, k) {
                pack element = load_bytes(address, width);
                if (BREADTH == 1)
                    element = narrow(widen(element, DTYPE_OF(slot)), NUMBER_DTYPE);
                set_element(&t->in[slot].words[k][j * across], c % BREADTH, held_width, element);
            }
        }
    }
}

INLINE void load_tile(const place *at, tile *t, int inputs, bool again)
{
    UNROLLED
    for (int slot = 0; slot < inputs; slot++)
        load_input(at, t, slot);
}

INLINE void store_run(const place *at, const tile *t, int slot, uint32_t k, const number *values)
{
    if (is_in_packs(t, slot)) {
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
            const number *across = &values[j * BREADTH];
            number value = SERIAL ? across[c] : c ? across[BREADTH - 1] : across[0];
            store_bytes(address, narrow(value, DTYPE_OF(slot)), width_of(slot));
        }
    }
}
