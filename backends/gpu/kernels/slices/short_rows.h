/* The layout for dense rows of a few elements. The group's rows pass through local memory, so that device
 * memory is accessed in whole vectors. A team of one or a few threads takes a row from there:
 *
 *     area    | row 0  | row 1  | row 2  | ... | row 63  | row 64 | row 65 | ...
 *     team      0        1        2              63        0        1
 *     round     0                                          1
 */
#include "backends/gpu/kernels/common/staging.h"

enum {
    AREA_VECTORS = XG_GPU_SHORT_BYTES(TILED) / XG_GPU_VEC_BYTES + 1,
    STAGED_VECTORS = TILED * AREA_VECTORS
};

/* Each element is widened as it is loaded. */
INLINE int held_dtype(int slot)
{
    return COMPUTE_DTYPE;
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

/* Copies the group's rows of an input into local memory, or those of an output out of it. */
INLINE void copy_block(const place *at, int slot)
{
    uint32_t rows = clipped(at->block * block_rows(at), at->arguments->slices, block_rows(at));
    copy_staged(at->stage + slot * AREA_VECTORS, block_start(at, slot),
                rows * (uint32_t)at->arguments->length, width_of(slot), LAYOUT_THREADS, slot < INPUTS);
}

/* Returns the elements from one lane's first to the next lane's. */
INLINE uint32_t lane_share(const place *at)
{
    return INTERLEAVED ? RUN : at->arguments->runs * RUN;
}

/* Stages the inputs, and finds the thread's place in a row, which is the same in every round. */
INLINE void stage_inputs(place *at)
{
    int length = (int)at->arguments->length, share = (int)lane_share(at);
    int position = (int)at->team.lane * share, index = is_reversed(at) ? length - 1 - position : position;
    at->end_distance = in_register(INTERLEAVED || length - position < share ? length - position : share);
    UNROLLED
    for (int slot = 0; slot < TILED; slot++)
        at->staged[slot] = in_register(slot * AREA_VECTORS * XG_GPU_VEC_BYTES +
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
        if (writes_outputs(at))
            copy_block(at, slot);
}

/* A team beyond the last row works on stale local memory, and its results are never copied out. */
INLINE void init_tile(const place *at, tile *t)
{
    t->position = at->team.lane * lane_share(at);
    t->end_distance = at->end_distance;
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

INLINE int item_distance(const place *at, const tile *t, uint32_t k, uint32_t j)
{
    return distance_to(at, k) + (int)j;
}

INLINE LOCAL char *item_address(const place *at, const tile *t, int slot, uint32_t k, uint32_t j)
{
    int width = is_reversed(at) ? -width_of(slot) : width_of(slot);
    return t->staged[slot] + distance_to(at, k) * width + (int)j * width;
}

/* Only a scan reads the runs that are wholly beyond the row, so only a scan pads them. */
INLINE void load_inputs(const place *at, tile *t, int inputs, bool again)
{
    FOR_EACH_PADDED_RUN(k, t) {
        if (!SCANS && !has_run(t, k))
            break;
        UNROLLED
        for (int slot = 0; slot < inputs; slot++) {
            FOR_EACH_ITEM(j, RUN) {
                compute_t value = padding_of(at, slot);
                if (has_run(t, k) && has_item(at, t, k, j)) {
                    vec16 element = load_local(item_address(at, t, slot, k, j), width_of(slot));
                    value = value_in(element.words, 0, DTYPE_OF(slot));
                }
                set_element(t->in[slot].words[k], j, sizeof(compute_t), narrow(value, COMPUTE_DTYPE));
            }
        }
    }
}

INLINE void store_run(const place *at, const tile *t, int slot, uint32_t k, const compute_t *values)
{
    FOR_EACH_ITEM(j, RUN)
        if (has_item(at, t, k, j))
            store_local(item_address(at, t, slot, k, j), narrow(values[j], DTYPE_OF(slot)), width_of(slot));
}
