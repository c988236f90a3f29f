#include "tests/unit/steps.h"

#include <crossgrad/tape.h>

static xg_tensor first_row(const xg_tensor *matrix)
{
    return xg_tensor_slice(matrix, 0, 0, 1, 1);
}

static xg_tensor first_third(const xg_tensor *matrix)
{
    xg_tensor flat = xg_tensor_reshape(matrix, 1, (int64_t[]){-1});
    return xg_tensor_slice(&flat, 0, 0, flat.shape[0] / 3, 1);
}

static xg_status copy(xg_context *context, const operands *on)
{
    xg_tensor backwards = xg_tensor_slice(&on->x, 1, on->x.shape[1] - 1, -1, -1);
    return xg_copy(context, &backwards, &on->out);
}

static xg_status fill(xg_context *context, const operands *on)
{
    return xg_masked_fill(context, &on->x, &on->mask, &on->value, &on->out);
}

static xg_status fill_grad(xg_context *context, const operands *on)
{
    return xg_masked_fill_grad(context, &on->mask, &on->gradient, &on->out, &on->total);
}

static xg_status select_counting(xg_context *context, const operands *on)
{
    return xg_masked_select(context, &on->x, &on->mask, &on->out, &on->count);
}

static xg_status fill_with_host_value(xg_context *context, const operands *on)
{
    xg_tensor value = xg_host_tensor(&(double){0.1}, XG_FLOAT64, 0, NULL);
    return xg_masked_fill(context, &on->x, &on->mask, &value, &on->out);
}

static xg_status fill_grad_accumulating(xg_context *context, const operands *on)
{
    operands adding = *on;
    adding.out.flags = adding.total.flags = XG_TENSOR_ACCUMULATE;
    return fill_grad(context, &adding);
}

static xg_status select_exactly(xg_context *context, const operands *on)
{
    xg_tensor out = first_third(&on->out);
    return xg_masked_select(context, &on->x, &on->third, &out, NULL);
}

static xg_status select_grad_counting(xg_context *context, const operands *on)
{
    xg_tensor summed = first_row(&on->out);
    return xg_masked_select_grad(context, &on->mask, &on->gradient, &summed, &on->count);
}

static xg_status select_grad_exactly(xg_context *context, const operands *on)
{
    xg_tensor out_grad = first_third(&on->gradient);
    return xg_masked_select_grad(context, &on->third, &out_grad, &on->out, NULL);
}

static xg_status softmax(xg_context *context, const operands *on)
{
    return xg_softmax(context, &on->x, XG_ALL_AXES, &on->out);
}

static xg_status softmax_grad(xg_context *context, const operands *on)
{
    return xg_softmax_grad(context, &on->x, &on->gradient, 1, &on->out);
}

static xg_status logcumsumexp(xg_context *context, const operands *on)
{
    return xg_logcumsumexp(context, &on->x, 0, XG_SCAN_EXCLUSIVE, &on->out);
}

static xg_status logcumsumexp_grad(xg_context *context, const operands *on)
{
    return xg_logcumsumexp_grad(context, &on->x, &on->gradient, XG_ALL_AXES, 0, &on->out);
}

static xg_status p_norm(xg_context *context, const operands *on)
{
    xg_tensor norms = first_row(&on->out);
    return xg_p_norm(context, &on->x, 1.5, 0, &norms);
}

static xg_status p_norm_grad(xg_context *context, const operands *on)
{
    return xg_p_norm_grad(context, &on->x, NULL, &on->value, 3, XG_ALL_AXES, &on->out);
}

static xg_status tape_gradient(xg_context *context, const operands *on)
{
    xg_tape *tape;
    xg_status status = xg_tape_create(context, &tape);
    if (status != XG_OK)
        return status;
    xg_value *x = xg_tape_input(tape, &on->x), *x_grad;
    xg_value *filled =
        xg_tape_masked_fill(tape, x, xg_tape_input(tape, &on->mask), xg_tape_input(tape, &on->value));
    xg_tape_gradient(tape, xg_tape_multiply(tape, filled, filled), NULL, 1, &x, 0, &x_grad);
    status = xg_tape_read(tape, x_grad, &on->out);
    xg_tape_destroy(tape);
    return status;
}

#define STEP(function)                                                                                     \
    {                                                                                                      \
#function, function                                                                                \
    }

static const struct {
    const char *name;
    xg_status (*run)(xg_context *context, const operands *on);
} steps[] = {
    [STEP_COPY] = STEP(copy),
    [STEP_FILL] = STEP(fill),
    [STEP_FILL_GRAD] = STEP(fill_grad),
    [STEP_SELECT] = STEP(select_counting),
    STEP(fill_with_host_value),
    STEP(fill_grad_accumulating),
    STEP(select_exactly),
    STEP(select_grad_counting),
    STEP(select_grad_exactly),
    STEP(softmax),
    STEP(softmax_grad),
    STEP(logcumsumexp),
    STEP(logcumsumexp_grad),
    STEP(p_norm),
    STEP(p_norm_grad),
    STEP(tape_gradient),
};

const int step_count = sizeof steps / sizeof *steps;

const char *step_name(int step)
{
    return steps[step].name;
}

xg_status take_step(xg_context *context, int step, const operands *on)
{
    return steps[step].run(context, on);
}
