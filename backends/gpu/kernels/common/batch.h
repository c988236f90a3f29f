/* A batch is BATCH vectors of one thread, `step` elements apart, whose loads are in flight together.
 * Batches serve the common layouts, in which the vector at every multiple of VEC_LENGTH is one access and
 * is found without a loop. */
#include "backends/gpu/kernels/common/mask.h"

enum { GROUP_BATCH = BATCH * STEP, SECTOR_BYTES = 32 };

typedef struct batch {
    vec16 of[BATCH];
} batch;

INLINE bool can_load_batches(view v, int width)
{
    return !v.data || (is(v, XG_GPU_DENSE | XG_GPU_NARROW) && is_regular(v, width, VEC_LENGTH));
}

/* Returns whether `data` can be loaded and `out` stored in batches, with `mask` taken as it is. */
INLINE bool can_batch(view data, view mask, view out)
{
    bool can_store = !out.data || (is_dense(out, WIDTH, VEC_LENGTH) && !is(out, XG_GPU_ACCUMULATE));
    return can_load_batches(data, WIDTH) && can_store && !is(mask, XG_GPU_INVERTED);
}

INLINE bool batch_fits(uint64_t index, uint64_t step, uint64_t end)
{
    return index + (BATCH - 1) * step + VEC_LENGTH <= end;
}

INLINE batch load_dense_batch(view v, uint64_t index, uint64_t step, int width)
{
    batch b;
    UNROLLED
    for (int k = 0; k < BATCH; k++)
        b.of[k] = load_bytes(v.data + index * width + k * step * width, width * VEC_LENGTH);
    return b;
}

/* Loads the batch of `v` that starts at element `index`. If `v` is absent, each vector is `if_absent`. */
INLINE batch load_batch(view v, uint64_t index, uint64_t step, int width, vec16 if_absent)
{
    batch b;
    if (is(v, XG_GPU_DENSE)) {
        b = load_dense_batch(v, index, step, width);
    } else if (v.data) {
        UNROLLED
        for (int k = 0; k < BATCH; k++)
            b.of[k] = load_regular(v, narrow_offset(v, (uint32_t)(index + k * step)), width, VEC_LENGTH);
    } else {
        UNROLLED
        for (int k = 0; k < BATCH; k++)
            b.of[k] = if_absent;
    }
    return b;
}

/* Returns the thread's batch of mask bytes, for a mask whose vectors are not one access each, as with rows
 * of an odd length. The whole group calls this, with the index `first` of the group's batch.
 *
 * Threads that loaded their own bytes would all touch the same sectors again and again. So neighbouring
 * threads load neighbouring bytes, from the start of a sector if they can, and hand them over in
 * `staged`. */
INLINE batch gather_masks(view mask, uint32_t first, LOCAL uint32_t *staged)
{
    uint32_t skew = (uint32_t)(uintptr_t)(mask.data + narrow_offset(mask, first)) % SECTOR_BYTES;
    BARRIER();
    ROLLED
    for (uint32_t start = 0; start < GROUP_BATCH; start += BATCH * GROUP_SIZE) {
        UNROLLED
        for (uint32_t k = 0; k < BATCH; k++) {
            uint32_t item = (start + k * GROUP_SIZE + THREAD - skew) % GROUP_BATCH;
            ((LOCAL uint8_t *)staged)[item] = (uint8_t)mask.data[narrow_offset(mask, first + item)];
        }
    }
    BARRIER();
    batch b;
    UNROLLED
    for (uint32_t k = 0; k < BATCH; k++) {
        uint32_t item = k * STEP + THREAD * VEC_LENGTH;
        UNROLLED
        for (uint32_t i = 0; i < 4; i++)
            b.of[k].words[i] = 4 * i < VEC_LENGTH ? staged[item / 4 + i] >> item % 4 * 8 : 0;
    }
    return b;
}

INLINE void store_batch(view out, uint64_t index, uint64_t step, batch b)
{
    UNROLLED
    for (int k = 0; k < BATCH; k++)
        store_bytes(out.data + index * WIDTH + k * step * WIDTH, b.of[k], XG_GPU_VEC_BYTES);
}
