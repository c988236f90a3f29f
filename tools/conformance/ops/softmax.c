/* softmax and its gradient. */
#include "tools/conformance/ops/entries.h"

enum { X, OUT };
enum { GRAD_OUT, OUT_GRAD, X_GRAD };

static struct answer exact_softmax(struct trial *trial, const struct array *x, int axis)
{
    struct answer answer = answer_create(trial, x->count);
    struct slices slices = shape_slices(&x->shape, axis);
    for (int64_t slice = 0; slice < slices.count; slice++) {
        int64_t start = slice_start(slices, slice), end = start + slices.length * slices.step;
        wide top = -INFINITY;
        bool has_nan = false;
        for (int64_t i = start; i < end; i += slices.step) {
            wide value = array_get(x, i);
            top = value > top ? value : top;
            has_nan |= isnan(value);
        }
        if (has_nan || isinf(top)) {
            for (int64_t i = start; i < end; i += slices.step)
                answer.values[i] = NAN;
            continue;
        }
        struct sum total = {0};
        for (int64_t i = start; i < end; i += slices.step)
            sum_add(&total, answer.values[i] = exp_or_zero(array_get(x, i) - top));
        for (int64_t i = start; i < end; i += slices.step) {
            wide value = array_get(x, i);
            answer.values[i] /= sum_total(total);
            answer.scales[i] = isinf(value) ? EXACT : answer.values[i] * widening(top - value);
        }
    }
    return answer;
}

static void draw_softmax(struct draw *draw)
{
    draw->problem.attributes.axis = draw->axis;
    draw_input(draw, X, draw_logits(draw));
    draw_output(draw, OUT, draw->problem.dtype, &draw->shape, X);
}

static void softmax_oracle(struct trial *trial, const struct problem *problem, struct answer *answers)
{
    answers[OUT] = exact_softmax(trial, &problem->operands[X].array, problem->attributes.axis);
}

static xg_status call_softmax(xg_context *context, const xg_tensor *const *tensors,
                              struct attributes attributes)
{
    return xg_softmax(context, tensors[X], attributes.axis, tensors[OUT]);
}

const struct op_entry softmax_entry = {
    .op = XG_OP_SOFTMAX,
    .dtypes = REAL_FLOATS,
    .names = {"x", "out"},
    .inputs = 1,
    .attributes = "axis",
    .variants = 1,
    .call = call_softmax,
    .draw = draw_softmax,
    .oracle = softmax_oracle,
};

static void draw_softmax_grad(struct draw *draw)
{
    xg_dtype dtype = draw->problem.dtype;
    struct array x = draw_logits(draw);
    struct answer out = exact_softmax(draw->trial, &x, draw->axis);
    draw->problem.attributes.axis = draw->axis;
    draw_input(draw, GRAD_OUT, answer_round(draw->trial, &out, dtype, &draw->shape));
    draw_input(draw, OUT_GRAD, draw_values(draw, dtype, &draw->shape, NANS | SUBNORMALS));
    draw_gradient(draw, X_GRAD, &draw->shape, OUT_GRAD, draw_variant(draw, 5) == 0);
}

static void softmax_grad_oracle(struct trial *trial, const struct problem *problem, struct answer *answers)
{
    const struct array *out = &problem->operands[GRAD_OUT].array,
                       *out_grad = &problem->operands[OUT_GRAD].array;
    struct answer answer = answers[X_GRAD] = answer_create(trial, out->count);
    struct slices slices = shape_slices(&out->shape, problem->attributes.axis);
    wide lost = underflow_scale(problem->dtype, 1);
    for (int64_t slice = 0; slice < slices.count; slice++) {
        int64_t start = slice_start(slices, slice), end = start + slices.length * slices.step;
        struct sum total = {0};
        wide size = 0;
        for (int64_t i = start; i < end; i += slices.step) {
            wide term = array_get(out, i) * array_get(out_grad, i);
            sum_add(&total, term);
            size += fabsl(term);
        }
        for (int64_t i = start; i < end; i += slices.step) {
            wide y = array_get(out, i), g = array_get(out_grad, i);
            answer.values[i] = y * (g - sum_total(total));
            answer.scales[i] = (fabsl(y) + lost) * (fabsl(g) + size);
        }
    }
}

static xg_status call_softmax_grad(xg_context *context, const xg_tensor *const *tensors,
                                   struct attributes attributes)
{
    return xg_softmax_grad(context, tensors[GRAD_OUT], tensors[OUT_GRAD], attributes.axis, tensors[X_GRAD]);
}

const struct op_entry softmax_grad_entry = {
    .op = XG_OP_SOFTMAX_GRAD,
    .dtypes = REAL_FLOATS,
    .names = {"out", "out_grad", "x_grad"},
    .inputs = 2,
    .attributes = "axis",
    .variants = 5,
    .forward = &softmax_entry,
    .call = call_softmax_grad,
    .draw = draw_softmax_grad,
    .oracle = softmax_grad_oracle,
};
