/* masked_fill and its gradient. */
#include "tools/conformance/ops/entries.h"

#include <string.h>

enum { X, MASK, VALUE, OUT };
enum { GRAD_MASK, OUT_GRAD, X_GRAD, VALUE_GRAD };

enum { DEVICE_SCALAR, HOST_SCALAR, CONVERTED_SCALAR, TENSOR, VALUE_KINDS };

static void draw_fill(struct draw *draw)
{
    xg_dtype dtype = draw->problem.dtype, value_dtype = dtype;
    int kind = draw_variant(draw, VALUE_KINDS);
    if (kind == CONVERTED_SCALAR && !draw->smooth)
        value_dtype = 1 + (int)random_below(draw->random, is_complex(dtype) ? XG_COMPLEX128 : XG_FLOAT64);

    struct shape x = draw_narrower(draw, &draw->shape, 0.2), mask = draw_mask_shape(draw, 0.5);
    struct shape value = kind == TENSOR ? draw_narrower(draw, &draw->shape, 0.7) : (struct shape){0};
    draw_input(draw, X, draw_values(draw, dtype, &x, ANY_ODDITY));
    draw_input(draw, MASK, draw_mask(draw, &mask));

    /* Which NaN a conversion gives is not specified, and the rest of the output is compared by its bits. */
    draw_input(draw, VALUE,
               draw_values(draw, value_dtype, &value, value_dtype == dtype ? ANY_ODDITY : INFINITIES));
    if (kind == HOST_SCALAR || kind == CONVERTED_SCALAR)
        draw->problem.operands[VALUE].layout.on_host = true;

    struct shape out = shape_broadcast(&x, &mask);
    out = shape_broadcast(&out, &value);
    draw_output(draw, OUT, dtype, &out, X);
}

static void fill_oracle(struct trial *trial, const struct problem *problem, struct answer *answers)
{
    const struct operand *operands = problem->operands;
    const struct shape *shape = &operands[OUT].array.shape;
    struct array out = array_broadcast(trial, &operands[X].array, shape);
    struct array mask = array_broadcast(trial, &operands[MASK].array, shape);
    struct array value = array_convert(trial, &operands[VALUE].array, out.dtype);
    value = array_broadcast(trial, &value, shape);
    for (int64_t i = 0; i < out.count; i++)
        if (mask.bytes[i])
            memcpy(array_at(&out, i), array_at(&value, i), out.width);
    answers[OUT] = (struct answer){.moved = out};
}

static xg_status call_fill(xg_context *context, const xg_tensor *const *tensors,
                           struct attributes attributes)
{
    (void)attributes;
    return xg_masked_fill(context, tensors[X], tensors[MASK], tensors[VALUE], tensors[OUT]);
}

const struct op_entry masked_fill_entry = {
    .op = XG_OP_MASKED_FILL,
    .dtypes = ALL_DTYPES,
    .names = {"x", "mask", "value", "out"},
    .inputs = 3,
    .attributes = "",
    .variants = VALUE_KINDS,
    .call = call_fill,
    .draw = draw_fill,
    .oracle = fill_oracle,
};

enum use { UNWANTED, WRITTEN, ACCUMULATED };

static const enum use uses[][2] = {
    {WRITTEN, WRITTEN}, {WRITTEN, UNWANTED},     {UNWANTED, WRITTEN},    {ACCUMULATED, ACCUMULATED},
    {WRITTEN, WRITTEN}, {ACCUMULATED, UNWANTED}, {WRITTEN, ACCUMULATED}, {UNWANTED, UNWANTED},
    {WRITTEN, WRITTEN}, {UNWANTED, ACCUMULATED}, {ACCUMULATED, WRITTEN},
};

static void draw_fill_grad(struct draw *draw)
{
    const enum use *use = uses[draw_variant(draw, COUNT_OF(uses))];
    struct shape mask = draw_mask_shape(draw, 0.5), x = draw_narrower(draw, &draw->shape, 0.25);
    struct shape value =
        random_chance(draw->random, 0.5) ? draw_narrower(draw, &draw->shape, 0.85) : (struct shape){0};
    draw_input(draw, GRAD_MASK, draw_mask(draw, &mask));
    draw_input(draw, OUT_GRAD, draw_values(draw, draw->problem.dtype, &draw->shape, ANY_ODDITY));
    if (use[0] != UNWANTED)
        draw_gradient(draw, X_GRAD, &x, OUT_GRAD, use[0] == ACCUMULATED);
    if (use[1] != UNWANTED)
        draw_gradient(draw, VALUE_GRAD, &value, NO_MIRROR, use[1] == ACCUMULATED);
}

static void fill_grad_oracle(struct trial *trial, const struct problem *problem, struct answer *answers)
{
    const struct array *out_grad = &problem->operands[OUT_GRAD].array;
    struct array mask = array_broadcast(trial, &problem->operands[GRAD_MASK].array, &out_grad->shape);
    for (int output = X_GRAD; output <= VALUE_GRAD; output++) {
        if (!problem->operands[output].array.dtype)
            continue;
        struct array terms = array_create(trial, out_grad->dtype, &out_grad->shape);
        for (int64_t i = 0; i < terms.count; i++)
            if ((mask.bytes[i] != 0) == (output == VALUE_GRAD))
                memcpy(array_at(&terms, i), array_at(out_grad, i), terms.width);
        answers[output] = answer_sum(trial, &terms, &problem->operands[output].array.shape);
    }
}

static xg_status call_fill_grad(xg_context *context, const xg_tensor *const *tensors,
                                struct attributes attributes)
{
    (void)attributes;
    return xg_masked_fill_grad(context, tensors[GRAD_MASK], tensors[OUT_GRAD], tensors[X_GRAD],
                               tensors[VALUE_GRAD]);
}

const struct op_entry masked_fill_grad_entry = {
    .op = XG_OP_MASKED_FILL_GRAD,
    .dtypes = ALL_DTYPES,
    .names = {"mask", "out_grad", "x_grad", "value_grad"},
    .inputs = 2,
    .attributes = "",
    .variants = COUNT_OF(uses),
    .forward = &masked_fill_entry,
    .call = call_fill_grad,
    .draw = draw_fill_grad,
    .oracle = fill_grad_oracle,
};
