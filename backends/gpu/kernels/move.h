/* Kernels that move elements without looking at them. One variant for each width. */
#include "backends/gpu/kernels/common/batch.h"

/* (x?, mask?, value?, out): out = mask ? value : x. An absent mask is false, and an absent x or value is
 * the constant, so this is also copy, and masked_fill's x_grad. */
KERNEL(fill, xg_gpu_elementwise_arguments)
{
    SHARED uint32_t staged[GROUP_BATCH / 4];
    view x = OPERAND(0), mask = OPERAND(1), value = OPERAND(2), out = OPERAND(3);
    pack given = pack_of(arguments.constant_bits[0], arguments.constant_bits[1]);
    stretch own = stretch_of(&arguments);
    uint64_t first = own.first, end = own.first + own.count;

    bool gathers = !can_load_batches(mask, 1);
    if (can_batch(x, mask, out) && can_load_batches(value, WIDTH) &&
        (!gathers || is(mask, XG_GPU_NARROW))) {
        ROLLED
        for (; first + GROUP_BATCH <= end; first += GROUP_BATCH) {
            uint64_t index = first + THREAD * PACK;
            batch data = load_batch(x, index, STEP, WIDTH, given);
            batch masks = gathers ? gather_masks(mask, (uint32_t)first, staged)
                                  : load_batch(mask, index, STEP, 1, pack_of(0, 0));
            batch values = load_batch(value, index, STEP, WIDTH, given);
            UNROLLED
            for (int k = 0; k < BATCH; k++)
                data.of[k] = blend(spread_mask(masks.of[k], false), values.of[k], data.of[k]);
            store_batch(out, index, STEP, data);
        }
    }
    ROLLED
    for (uint64_t index = first + THREAD * PACK; index < end; index += STEP) {
        piece part = piece_at(index, end, PACK);
        pack p = x.data ? load_data(x, part) : given;
        if (mask.data) {
            pack filler = value.data ? load_data(value, part) : given;
            p = blend(load_mask(mask, part), filler, p);
        }
        deliver(out, part, p, out.operand->dtype);
    }
}

/* (table, index, out) */
KERNEL(gather, xg_gpu_elementwise_arguments)
{
    stretch own = stretch_of(&arguments);
    FOR_EACH(i, own.count) {
        uint64_t entry = low_bits(load_element(OPERAND(1), own.first + i, 8));
        pack p =
            entry < arguments.length ? load_bytes(OPERAND(0).data + entry * WIDTH, WIDTH) : pack_of(0, 0);
        store_element(OPERAND(2), own.first + i, p, WIDTH);
    }
}

/* (source, index, table) */
KERNEL(scatter, xg_gpu_elementwise_arguments)
{
    stretch own = stretch_of(&arguments);
    FOR_EACH(i, own.count) {
        uint64_t entry = low_bits(load_element(OPERAND(1), own.first + i, 8));
        if (entry < arguments.length)
            store_bytes(OPERAND(2).data + entry * WIDTH, load_element(OPERAND(0), own.first + i, WIDTH),
                        WIDTH);
    }
}
