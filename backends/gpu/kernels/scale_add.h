/* scale_add, out = a * x + b * y, with a variant for each float dtype and the wide ones. The slots are (x,
 * y, out). */
#include "backends/gpu/kernels/common/batch.h"
#include "backends/gpu/kernels/common/words.h"

INLINE vec16 add_scaled(compute_t a, vec16 x, compute_t b, vec16 y)
{
    compute_t sums[VEC_LENGTH];
    UNROLLED
    for (int j = 0; j < VEC_LENGTH; j++)
        sums[j] = multiply_add(a, value_in(x.words, j, DATA_DTYPE), b * value_in(y.words, j, XG_VARIANT));
    narrow_words(y.words, sums, VEC_LENGTH, XG_VARIANT);
    return y;
}

KERNEL(scale_add, xg_gpu_elementwise_arguments)
{
    const int x_width = dtype_width(DATA_DTYPE);
    const vec16 zero = vec16_of(0, 0);
    view x = OPERAND(0), y = OPERAND(1), out = OPERAND(2);
    compute_t a = constant_value(arguments.constant_bits[0]),
              b = constant_value(arguments.constant_bits[1]);
    range own = group_range(&arguments);
    uint64_t index = own.first + THREAD * VEC_LENGTH, end = own.first + own.count;

    /* Whole batches go first where the layouts allow, and the loop after them takes what is left. */
    if (can_load_batches(x, x_width) && can_load_batches(y, WIDTH) && is_dense(out, WIDTH, VEC_LENGTH)) {
        ROLLED
        for (; batch_fits(index, STEP, end); index += GROUP_BATCH) {
            batch xs = load_batch(x, index, STEP, x_width, zero),
                  ys = load_batch(y, index, STEP, WIDTH, zero);
            UNROLLED
            for (int k = 0; k < BATCH; k++)
                ys.of[k] = add_scaled(a, xs.of[k], b, ys.of[k]);
            store_batch(out, index, STEP, ys);
        }
    }
    ROLLED
    for (; index < end; index += STEP) {
        range elements = range_at(index, end, VEC_LENGTH);
        store_data(out, elements,
                   add_scaled(a, load_range(x, elements, x_width, VEC_LENGTH), b, load_data(y, elements)));
    }
}
