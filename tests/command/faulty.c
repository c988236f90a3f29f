/* A plugin with deliberate faults, which the suite must find. It is the example's device with its own
 * kernels for masked_fill_grad and for sums. The variable FAULT names the fault, and without it the kernels
 * are correct. */
#include "examples/plugin/device.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* This is the example's xg_plugin_backend, which the build renames. */
const xg_backend *example_backend(void);

enum { MASK, OUT_GRAD, X_GRAD, VALUE_GRAD };

static bool has_fault(const char *name)
{
    const char *fault = getenv("FAULT");
    return fault && strcmp(fault, name) == 0;
}

static double round_to_half(double value)
{
    int exponent;
    double fraction = frexp(value, &exponent);
    return ldexp(rint(ldexp(fraction, 11)), exponent - 11);
}

static void sum_value_grad(const xg_call *call, bool inverted)
{
    bool in_half = has_fault("half-sum");
    for (int64_t slice = 0; slice < count_positions(call, ~call->along); slice++) {
        double sum = 0;
        for (int64_t i = 0, length = count_positions(call, call->along); i < length; i++) {
            if (!*(uint8_t *)slice_element(call, MASK, slice, i) == inverted)
                sum += *(float *)slice_element(call, OUT_GRAD, slice, i);
            sum = in_half ? round_to_half(sum) : sum;
        }
        *(float *)slice_element(call, VALUE_GRAD, slice, 0) = (float)sum;
    }
}

static void fill_x_grad(const xg_call *call, bool inverted)
{
    bool multiplied = has_fault("multiplied-mask"), unzeroed = has_fault("unzeroed-output");
    int64_t count = count_positions(call, EVERY_AXIS);
    for (int64_t i = 0; i < count; i++) {
        float *out_grad = element(call, OUT_GRAD, i), *x_grad = element(call, X_GRAD, i);
        bool kept = !*(uint8_t *)element(call, MASK, i) != inverted;
        if (kept)
            memmove(x_grad, out_grad, sizeof(float));
        else if (!unzeroed)
            *x_grad = multiplied ? fabsf(*out_grad * 0) : 0;
    }
    if (has_fault("byte-too-far") && call->rank == 1 && call->operands[X_GRAD].strides[0] == 1 &&
        count % 16)
        ((uint8_t *)element(call, X_GRAD, count - 1))[sizeof(float)] = 0;
    if (has_fault("overwritten-input"))
        *(uint8_t *)element(call, MASK, 0) ^= 0x40;
}

static xg_status faulty_kernel(xg_queue *queue, const xg_call *original)
{
    xg_operand operands[4];
    xg_call call = *original;
    call.operands = memcpy(operands, original->operands, sizeof operands);
    if (has_fault("crash"))
        abort();
    if (has_fault("device-error"))
        return xg_fail(queue->error, XG_ERROR_DEVICE, "the \"<device>\" is on fire & smoking");
    if ((operands[X_GRAD].flags | operands[VALUE_GRAD].flags) & XG_OPERAND_ACCUMULATE)
        return XG_DECLINED;
    if (has_fault("ignored-stride") && operands[OUT_GRAD].strides[call.rank - 1] > 1)
        operands[OUT_GRAD].strides[call.rank - 1] = 1;

    if (operands[VALUE_GRAD].data)
        sum_value_grad(&call, call.flags & XG_CALL_INVERT_MASK);
    if (operands[X_GRAD].data)
        fill_x_grad(&call, call.flags & XG_CALL_INVERT_MASK);
    if (operands[VALUE_GRAD].data && has_fault("unrepeatable")) {
        static unsigned calls;
        float *sum = slice_element(&call, VALUE_GRAD, 0, 0);
        if (isnormal(*sum) && *sum != rintf(*sum) && calls++ % 2)
            *sum = nextafterf(*sum, 0);
    }
    return XG_OK;
}

/* With the fault inexact-sum, sums of doubles come out slightly too large. */
static xg_status faulty_reduce(xg_queue *queue, const xg_call *call)
{
    xg_status status = example_reduce(queue, call);
    for (int64_t slice = 0; slice < count_positions(call, ~call->along) && has_fault("inexact-sum");
         slice++)
        *(double *)slice_element(call, 1, slice, 0) *= 1.0001;
    return status;
}

const xg_backend *xg_plugin_backend(void)
{
    static xg_kernel_entry kernels[16] = {{XG_OP_MASKED_FILL_GRAD, XG_DTYPE_BIT(XG_FLOAT32), faulty_kernel},
                                          {XG_OP_REDUCE, XG_DTYPE_BIT(XG_FLOAT64), faulty_reduce}};
    static xg_backend backend;
    const xg_backend *example = example_backend();
    for (int i = 0; example->kernels[i].kernel; i++) {
        kernels[i + 2] = example->kernels[i];
        if (kernels[i + 2].op == XG_OP_REDUCE)
            kernels[i + 2].dtypes &= ~XG_DTYPE_BIT(XG_FLOAT64);
    }
    backend = *example;
    backend.name = "faulty";
    backend.kernels = kernels;
    return &backend;
}
