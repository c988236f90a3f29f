/* The map primitive, with one variant for each compute dtype. */
#include "backends/gpu/kernels/common/compute.h"

/* Returns function(a, b) for the functions whose result has the operands' dtype. The default case is
 * XG_GPU_SIGN. */
INLINE compute_t evaluate(uint32_t function, compute_t a, compute_t b)
{
    switch (function) {
    case XG_GPU_ADD:
        return a + b;
    case XG_GPU_SUBTRACT:
        return a - b;
    case XG_GPU_MULTIPLY:
        return a * b;
#if IS_FLOAT
    case XG_GPU_DIVIDE:
        return a / b;
    case XG_GPU_POW:
        return pow(a, b);
    case XG_GPU_EXP:
        return exp(a);
    case XG_GPU_LOG:
        return log(a);
    case XG_GPU_ABS:
        return fabs(a);
#else
    case XG_GPU_ABS:
        return is_less(a, 0) ? 0 - a : a;
#endif
    default:
        return is_less(a, 0) ? (compute_t)-1 : is_less(0, a) ? (compute_t)1 : a;
    }
}

/* The slots are (a, b?, unused, out), where ? marks an operand that may be absent. */
KERNEL(map, xg_gpu_elementwise_arguments)
{
    range own = group_range(&arguments);
    FOR_EACH(i, own.count) {
        uint64_t index = own.first + i;
        compute_t left = widen(load_element(OPERAND(0), index, WIDTH), XG_VARIANT);
        compute_t right = buffer1 ? widen(load_element(OPERAND(1), index, WIDTH), XG_VARIANT) : 0;
        if (arguments.function == XG_GPU_LESS || arguments.function == XG_GPU_EQUAL) {
            bool holds = arguments.function == XG_GPU_LESS ? is_less(left, right) : left == right;
            store_element(OPERAND(3), index, vec16_of(holds, 0), 1);
        } else {
            store_element(OPERAND(3), index, narrow(evaluate(arguments.function, left, right), XG_VARIANT),
                          WIDTH);
        }
    }
}
