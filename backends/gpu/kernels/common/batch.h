/* Batches: a few packs of one thread, `step` apart, whose loads are in flight together. They serve the
 * common layouts, where every pack at a multiple of PACK is one access and is found without a loop. */
#include "backends/gpu/kernels/common/mask.h"

enum { BATCH = XG_GPU_BATCH, STEP = GROUP_SIZE * PACK, GROUP_BATCH = BATCH * STEP, SECTOR_BYTES = 32 };

typedef struct batch {
    pack of[BATCH];
} batch;

INLINE bool can_load_batches(view v, int width)
{
    return !v.data || (is(v, XG_GPU_DENSE | XG_GPU_NARROW) && is_regular(v, width, PACK));
}

INLINE bool can_batch(view data, view mask, view out)
{
    bool can_store = !out.data || (is_dense(out, WIDTH, PACK) && !is(out, XG_GPU_ACCUMULATE));
    return can_load_batches(data, WIDTH) && can_store && !is(mask, XG_GPU_INVERTED);
}

INLINE bool batch_fits(uint64_t index, uint64_t step, uint64_t end)
{
    return index + (BATCH - 1) * step + PACK <= end;
}

INLINE batch load_dense_batch(view v, uint64_t index, uint64_t step, int width)
{
    batch b;
    UNROLLED
    for (int k = 0; k < BATCH; k++)
        b.of[k] = load_bytes(v.data + index * width + k * step * width, width * PACK);
    return b;
}

INLINE batch load_batch(view v, uint64_t index, uint64_t step, int width, pack if_absent)
{
    batch b;
    if (is(v, XG_GPU_DENSE)) {
        b = load_dense_batch(v, index, step, width);
    } else if (v.data) {
        UNROLLED
        for (int k = 0; k < BATCH; k++)
            b.of[k] = load_regular(v, narrow_offset(v, (uint32_t)(index + k * step)), width, PACK);
    } else {
        UNROLLED
        for (int k = 0; k < BATCH; k++)
            b.of[k] = if_absent;
    }
    return b;
}

/* For a mask whose packs are not one access each, as with rows of an odd length. Threads that fetched their
 * own bytes would all touch the same sectors again and again, so neighbours fetch neighbouring bytes, from
 * the start of a sector if they can, and hand them over in local memory. */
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
        uint32_t item = k * STEP + THREAD * PACK;
        UNROLLED
        for (uint32_t i = 0; i < 4; i++)
            b.of[k].words[i] = 4 * i < PACK ? staged[item / 4 + i] >> item % 4 * 8 : 0;
    }
    return b;
}

INLINE void store_batch(view out, uint64_t index, uint64_t step, batch b)
{
    UNROLLED
    for (int k = 0; k < BATCH; k++)
        store_bytes(out.data + index * WIDTH + k * step * WIDTH, b.of[k], XG_GPU_PACK_BYTES);
}
