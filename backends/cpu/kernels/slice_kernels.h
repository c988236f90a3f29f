/* The kernels that work on slices, for the type that REAL_BYTES names. */
#include "backends/cpu/kernels/logcumsumexp.h"
#include "backends/cpu/kernels/p_norm.h"
#include "backends/cpu/kernels/softmax.h"

/* In the order of the ops' numbers. */
#define SLICE_KERNEL_LIST                                                                                  \
    {                                                                                                      \
        {softmax, join_exponentials}, {softmax_grad, join_totals}, {logcumsumexp, join_exponentials},      \
            {logcumsumexp_grad, join_exponentials}, {p_norm, join_powers}, {p_norm_grad, join_powers},     \
    }
