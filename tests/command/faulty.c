/* A plugin with deliberate faults, which the suite must find. It is the example's device with its own
 * kernels for masked_fill_grad and for sums. The variable FAULT names the fault, and without it the kernels
 * are correct. */
#include "examples/plugin/device.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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
    bool in_half = has_fault("half-sum"), in_float = has_fault("running-sum");
    for (int64_t slice = 0; slice < count_positions(call, ~call->along); slice++) {
        double sum = 0;
        for (int64_t i = 0, length = count_positions(call, call->along); i < length; i++) {
            if (!*(uint8_t *)slice_element(call, MASK, slice, i) == inverted)
                sum += *(float *)slice_element(call, OUT_GRAD, slice, i);
            sum = in_half ? round_to_half(sum) : in_float ? (float)sum : sum;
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
    if (has_fault("one-thread") && gettid() != getpid())
        return xg_fail(queue->error, XG_ERROR_DEVICE, "this thread has no current device");
    if (has_fault("device-error"))
        return xg_fail(queue->error, XG_ERROR_DEVICE, "the \"<device>\" is on fire & smoking");
    if ((operands[X_GRAD].flags | operands[VALUE_GRAD].flags) & XG_OPERAND_ACCUMULATE &&
        !has_fault("no-accumulation"))
        return XG_DECLINED;
    if (has_fault("ignored-stride") && operands[OUT_GRAD].strides[call.rank - 1] > 1)
        operands[OUT_GRAD].strides[call.rank - 1] = 1;

    bool inverted = call.flags & XG_CALL_INVERT_MASK && !has_fault("no-inversion");
    if (operands[VALUE_GRAD].data)
        sum_value_grad(&call, inverted);
    if (operands[X_GRAD].data)
        fill_x_grad(&call, inverted);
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

/* No op takes the minimum of negative floats, so only a direct call of the kernel can show that fault. */
static xg_status faulty_float_reduce(xg_queue *queue, const xg_call *call)
{
    xg_status status = example_reduce(queue, call);
    bool drops_sign = call->function == XG_FUNCTION_MINIMUM && has_fault("unsigned-minimum");
    float factor = call->function == XG_FUNCTION_ADD && has_fault("large-sum") ? 1.25F : 1;
    for (int64_t slice = 0; slice < count_positions(call, ~call->along); slice++) {
        float *result = slice_element(call, 1, slice, 0);
        *result = factor * (drops_sign ? fabsf(*result) : *result);
    }
    return status;
}

static xg_status describe_without_int64(int index, xg_device_info *info, xg_error *error)
{
    xg_status status = example_backend()->describe_device(index, info, error);
    info->dtypes &= ~XG_DTYPE_BIT(XG_INT64);
    return status;
}

const xg_backend *xg_plugin_backend(void)
{
    static xg_kernel_entry kernels[16];
    static xg_backend backend;
    backend = *example_backend();
    int count = 0;
    for (; backend.kernels[count].kernel; count++)
        kernels[count] = backend.kernels[count];
    /* A later entry replaces an earlier one. */
    kernels[count++] = (xg_kernel_entry){XG_OP_MASKED_FILL_GRAD, XG_DTYPE_BIT(XG_FLOAT32), faulty_kernel};
    kernels[count++] = (xg_kernel_entry){XG_OP_REDUCE, XG_DTYPE_BIT(XG_FLOAT64), faulty_reduce};
    kernels[count] = (xg_kernel_entry){XG_OP_REDUCE, XG_DTYPE_BIT(XG_FLOAT32), faulty_float_reduce};
    if (has_fault("only-copy"))
        kernels[1] = (xg_kernel_entry){0};
    if (has_fault("no-int64"))
        backend.describe_device = describe_without_int64;
    backend.name = "faulty";
    backend.kernels = kernels;
    return &backend;
}
