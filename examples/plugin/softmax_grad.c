/* A fused kernel for softmax_grad on contiguous float32 rows. It takes two passes, and no temporaries. */
#include "device.h"

xg_status example_softmax_grad(xg_queue *queue, const xg_call *call)
{
    enum { OUT, OUT_GRAD, X_GRAD };
    (void)queue;

    /* Declining any other layout, before writing anything, leaves the call to the composite rule. */
    int last = call->rank - 1;
    for (int operand = OUT; operand <= X_GRAD; operand++)
        if (call->along != 1u << last || call->operands[operand].strides[last] != 1)
            return XG_DECLINED;

    for (int64_t row = 0, rows = count_positions(call, ~call->along); row < rows; row++) {
        const float *out = slice_element(call, OUT, row, 0),
                    *out_grad = slice_element(call, OUT_GRAD, row, 0);
        float *x_grad = slice_element(call, X_GRAD, row, 0);

        /* One running sum is accurate enough only because it is wider than the dtype. */
        double total = 0;
        for (int64_t i = 0; i < call->extents[last]; i++)
            total += (double)out[i] * out_grad[i];
        for (int64_t i = 0; i < call->extents[last]; i++)
            x_grad[i] = (float)(out[i] * (out_grad[i] - total));
    }
    return XG_OK;
}
