#include "tests/unit/steps.h"
#include "include/internal/signatures.h"

#include <crossgrad/tape.h>
#include <string.h>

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

static xg_status fill_grad(xg_context *context, const operands *on)
{
    return xg_masked_fill_grad(context, &on->mask, &on->gradient, &on->out, &on->total);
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

static xg_status p_norm(xg_context *context, const operands *on)
{
    xg_tensor norms = first_row(&on->out);
    return xg_p_norm(context, &on->x, 1.5, 0, &norms);
}

static xg_status p_norm_grad(xg_context *context, const operands *on)
{
    return xg_p_norm_grad(context, &on->x, NULL, &on->value, 3, XG_ALL_AXES, &on->out);
}

static xg_status cross_entropy(xg_context *context, const operands *on)
{
    xg_loss_options options = {sizeof options, XG_LOSS_MEAN, 0, 0.1};
    return xg_cross_entropy(context, &on->x, &on->labels, 1, &options, &on->total);
}

static xg_status cross_entropy_grad(xg_context *context, const operands *on)
{
    xg_loss_options options = {sizeof options, XG_LOSS_MEAN | XG_LOSS_IGNORE, 1, 0};
    return xg_cross_entropy_grad(context, &on->x, &on->labels, &on->value, 1, &options, &on->total,
                                 &on->out);
}

static xg_status scatter_grad(xg_context *context, const operands *on)
{
    return xg_masked_scatter_grad(context, &on->mask, &on->gradient, NULL, &on->out, &on->count);
}

static xg_status total_norm(xg_context *context, const operands *on)
{
    return xg_total_norm(context, 3, (xg_tensor[]){on->x, on->value, first_row(&on->gradient)}, 2,
                         &on->total);
}

static xg_status clip_by_norm(xg_context *context, const operands *on)
{
    return xg_clip_by_norm(context, 2, (xg_tensor[]){on->x, on->value}, &on->value, 0.5,
                           (xg_tensor[]){on->out, on->total});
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

/* Chooses the operand for `parameter` by its dtype, traits and name. */
static const xg_tensor *default_operand(const xg_parameter *parameter, const operands *on)
{
    if (parameter->traits & XG_OUTPUT)
        return parameter->dtype == XG_INT64 ? &on->count : &on->out;
    if (parameter->dtype == XG_BOOL)
        return &on->mask;
    if (parameter->traits & XG_BY_VALUE)
        return &on->value;
    return strcmp(parameter->name, "out_grad") == 0 ? &on->gradient : &on->x;
}

typedef xg_status step_function(xg_context *context, const operands *on);

/* An op without a function here is called on its default operands, so a new op usually needs no entry. */
static const struct {
    step_function *run;
    xg_attributes attributes;
} op_steps[XG_OP_END] = {
    [XG_OP_COPY].run = copy,
    [XG_OP_MASKED_FILL_GRAD].run = fill_grad,
    [XG_OP_MASKED_SELECT_GRAD].run = select_grad_counting,
    [XG_OP_SOFTMAX].attributes = {.axis = XG_ALL_AXES},
    [XG_OP_SOFTMAX_GRAD].attributes = {.axis = 1},
    [XG_OP_LOGCUMSUMEXP].attributes = {.axis = 0, .flags = XG_SCAN_EXCLUSIVE},
    [XG_OP_LOGCUMSUMEXP_GRAD].attributes = {.axis = XG_ALL_AXES},
    [XG_OP_P_NORM].run = p_norm,
    [XG_OP_P_NORM_GRAD].run = p_norm_grad,
    [XG_OP_MASKED_SOFTMAX].attributes = {.axis = 1, .scale = 0.5},
    [XG_OP_MASKED_SOFTMAX_GRAD].attributes = {.axis = 1,
                                              .flags = XG_SOFTMAX_CAUSAL,
                                              .scale = 2,
                                              .diagonal = 5},
    [XG_OP_CROSS_ENTROPY].run = cross_entropy,
    [XG_OP_CROSS_ENTROPY_GRAD].run = cross_entropy_grad,
    [XG_OP_MASKED_SCATTER_GRAD].run = scatter_grad,
    [XG_OP_TOTAL_NORM].run = total_norm,
    [XG_OP_CLIP_BY_NORM].run = clip_by_norm,
    [XG_OP_SCALE_ADD].attributes = {.a = 0.1, .b = 3},
};

static const struct {
    const char *name;
    step_function *run;
} other_steps[] = {
    {"fill_with_host_value", fill_with_host_value},
    {"fill_grad_accumulating", fill_grad_accumulating},
    {"select_exactly", select_exactly},
    {"select_grad_exactly", select_grad_exactly},
    {"tape_gradient", tape_gradient},
};

enum { OP_STEPS = XG_OP_END - 1 };

const int step_count = OP_STEPS + sizeof other_steps / sizeof *other_steps;

const char *step_name(int step)
{
    return step < OP_STEPS ? xg_op_name(step + 1) : other_steps[step - OP_STEPS].name;
}

xg_status take_step(xg_context *context, int step, const operands *on)
{
    if (step >= OP_STEPS)
        return other_steps[step - OP_STEPS].run(context, on);
    xg_op op = step + 1;
    if (op_steps[op].run)
        return op_steps[op].run(context, on);
    const xg_signature *signature = xg_signature_of(op);
    const xg_tensor *tensors[XG_MAX_OPERANDS] = {0};
    for (int i = 0; i < xg_operand_count(signature); i++)
        tensors[i] = default_operand(&signature->parameters[i], on);
    return xg_call_op(context, op, tensors, op_steps[op].attributes);
}
