/* The layout for dense rows of a few elements. The group's rows pass through local memory, so that device
 * memory sees whole packs, and a team of one or a few threads takes a row from there:
 *
 *     area    | row 0  | row 1  | row 2  | ... | row 63  | row 64 | row 65 | ...
 *     team      0        1        2              63        0        1
 *     round     0                                          1
 */
#include "backends/gpu/kernels/common/staging.h"

enum {
    WIDEST = WIDTH_OF(DTYPE_OF(0)) > WIDTH_OF(DTYPE_OF(INPUTS)) ? WIDTH_OF(DTYPE_OF(0))
                                                                : WIDTH_OF(DTYPE_OF(INPUTS)),
    AREA_PACKS = XG_GPU_SHORT_BYTES(TILED) / WIDTH * WIDEST / XG_GPU_PACK_BYTES + 1,
    STAGED_PACKS = TILED * AREA_PACKS
};

/* Each element is widened as it is loaded. */
INLINE int held_dtype(int slot)
{
    return NUMBER_DTYPE;
}

INLINE uint32_t block_rows(const place *at)
{
    return at->arguments->rounds << at->arguments->team_shift;
}

INLINE GLOBAL char *block_start(const place *at, int slot)
{
    uint64_t length = at->arguments->length;
    return at->operands[slot].data +
           (int64_t)(at->block * block_rows(at) * length - (is_reversed(at) ? length - 1 : 0)) *
               width_of(slot);
}

INLINE void copy_block(const place *at, int slot)
{
    uint32_t rows = clipped(at->block * block_rows(at), at->arguments->slices, block_rows(at));
    copy_staged(at->stage + slot * AREA_PACKS, block_start(at, slot),
                rows * (uint32_t)at->arguments->length, width_of(slot), LAYOUT_THREADS, slot < INPUTS);
}

/* Also finds the thread's place in a row, which is the same in every round. */
INLINE void stage_inputs(place *at)
{
    int length = (int)at->arguments->length, share = TAKES_TURNS ? RUN : (int)at->arguments->runs * RUN;
    int position = (int)at->team.lane * share, index = is_reversed(at) ? length - 1 - position : position;
    at->reach = in_register(TAKES_TURNS || length - position < share ? length - position : share);
    UNROLLED
    for (int slot = 0; slot < TILED; slot++)
        at->staged[slot] = in_register(slot * AREA_PACKS * XG_GPU_PACK_BYTES +
                                       (int)skew_of(block_start(at, slot)) + index * width_of(slot));
    UNROLLED
    for (int slot = 0; slot < INPUTS; slot++)
        copy_block(at, slot);
    BARRIER();
}

INLINE void unstage_outputs(const place *at)
{
    BARRIER();
    UNROLLED
    for (int slot = INPUTS; slot < TILED; slot++)
        copy_block(at, slot);
}

/* A team without a row works on stale memory, and its results stay there. */
INLINE void aim_at_slices(const place *at, tile *t)
{
    t->reach = at->reach;
    UNROLLED
    for (int slot = 0; slot < TILED; slot++)
        t->staged[slot] =
            (LOCAL char *)at->stage +
            in_register(at->staged[slot] +
                        (int)(at->in_block * (uint32_t)at->arguments->length) * width_of(slot));
}

INLINE bool has_item(const place *at, const tile *t, uint32_t k, uint32_t j)
{
    return j == 0 || distance_to(at, k) + (int)j < t->left;
}

INLINE LOCAL char *item_address(const place *at, const tile *t, int slot, uint32_t k, uint32_t j)
{
    int width = is_reversed(at) ? -width_of(slot) : width_of(slot);
    return t->staged[slot] + distance_to(at, k) * width + (int)j * width;
}

/* Only a scan looks at the runs that a thread lacks. */
INLINE void load_tile(const place *at, tile *t, int inputs, bool again)
{
    FOR_EVERY_RUN(k, t) {
        if (!SCANS && !has_run(t, k))
            break;
        UNROLLED
        for (int slot = 0; slot < inputs; slot++) {
            FOR_EACH_ITEM(j, RUN) {
                number value = padding_of(at, slot);
                if (has_run(t, k) && has_item(at, t, k, j)) {
                    pack element = load_local(item_address(at, t, slot, k, j), width_of(slot));
                    value = number_in(element.words, 0, DTYPE_OF(slot));
                }
                set_element(t->in[slot].words[k], j, sizeof(number), narrow(value, NUMBER_DTYPE));
            }
        }
    }
}

INLINE void store_run(const place *at, const tile *t, int slot, uint32_t k, const number *values)
{
    FOR_EACH_ITEM(j, RUN)
        if (has_item(at, t, k, j))
            store_local(item_address(at, t, slot, k, j), narrow(values[j], DTYPE_OF(slot)), width_of(slot));
}
