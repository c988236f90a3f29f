/* Kernels that move elements without interpreting them, with one variant for each width. */
#include "backends/gpu/kernels/common/batch.h"

/* Computes out = mask ? value : x. The slots are (x?, mask?, value?, out), where ? marks an operand that
 * may be absent. An absent mask is false, and an absent x or value is the constant in the arguments. So
 * this also serves copy and masked_fill's x_grad. */
KERNEL(fill, xg_gpu_elementwise_arguments)
{
    SHARED uint32_t staged[GROUP_BATCH / 4];
    view x = OPERAND(0), mask = OPERAND(1), value = OPERAND(2), out = OPERAND(3);
    vec16 given = vec16_of(arguments.constant_bits[0], arguments.constant_bits[1]);
    range own = group_range(&arguments);
    uint64_t first = own.first, end = own.first + own.count;

    /* Whole batches go first where the layouts allow, and the loop after them takes what is left. */
    bool gathers = !can_load_batches(mask, 1);
    if (can_batch(x, mask, out) && can_load_batches(value, WIDTH) &&
        (!gathers || is(mask, XG_GPU_NARROW))) {
        ROLLED
        for (; first + GROUP_BATCH <= end; first += GROUP_BATCH) {
            uint64_t index = first + THREAD * VEC_LENGTH;
            batch data = load_batch(x, index, STEP, WIDTH, given);
            batch masks = gathers ? gather_masks(mask, (uint32_t)first, staged)
                                  : load_batch(mask, index, STEP, 1, vec16_of(0, 0));
            batch values = load_batch(value, index, STEP, WIDTH, given);
            UNROLLED
            for (int k = 0; k < BATCH; k++)
                data.of[k] = blend(widen_mask(masks.of[k], false), values.of[k], data.of[k]);
            store_batch(out, index, STEP, data);
        }
    }
    ROLLED
    for (uint64_t index = first + THREAD * VEC_LENGTH; index < end; index += STEP) {
        range elements = range_at(index, end, VEC_LENGTH);
        vec16 p = x.data ? load_data(x, elements) : given;
        if (mask.data) {
            vec16 filler = value.data ? load_data(value, elements) : given;
            p = blend(load_mask(mask, elements), filler, p);
        }
        store_or_add(out, elements, p, out.operand->dtype);
    }
}

/* The slots are (table, index, out). An index outside the table gives zero. */
KERNEL(gather, xg_gpu_elementwise_arguments)
{
    range own = group_range(&arguments);
    FOR_EACH(i, own.count) {
        uint64_t entry = low_bits(load_element(OPERAND(1), own.first + i, 8));
        vec16 p =
            entry < arguments.length ? load_bytes(OPERAND(0).data + entry * WIDTH, WIDTH) : vec16_of(0, 0);
        store_element(OPERAND(2), own.first + i, p, WIDTH);
    }
}

/* The slots are (source, index, table). An index outside the table stores nothing. */
KERNEL(scatter, xg_gpu_elementwise_arguments)
{
    range own = group_range(&arguments);
    FOR_EACH(i, own.count) {
        uint64_t entry = low_bits(load_element(OPERAND(1), own.first + i, 8));
        if (entry < arguments.length)
            store_bytes(OPERAND(2).data + entry * WIDTH, load_element(OPERAND(0), own.first + i, WIDTH),
                        WIDTH);
    }
}

/* Shows whether the driver limits loops. The loop takes `count` steps of a generator, which no compiler can
 * shorten, and the last value goes to buffer 0. */
#if defined(__OPENCL_VERSION__) && WIDTH == 4
KERNEL(long_loop, xg_gpu_elementwise_arguments)
{
    uint32_t value = 0;
    ROLLED
    for (uint32_t left = THREAD == 0 ? (uint32_t)arguments.count : 0; left > 0; left--)
        value = (value ^ value >> 7) * arguments.function + 1;
    if (THREAD == 0)
        *(GLOBAL uint32_t *)buffer0 = value;
}
#endif
