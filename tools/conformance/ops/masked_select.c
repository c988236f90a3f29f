/* masked_select and its gradient. */
#include "tools/conformance/ops/entries.h"

#include <string.h>

enum { X, MASK, OUT, COUNT };
enum { GRAD_MASK, OUT_GRAD, X_GRAD };

/* How the packed operand's length relates to the number selected, and whether there is a count. */
enum { UNCOUNTED, COUNTED, TOO_SHORT, UNCOUNTED_AGAIN, TOO_LONG, NO_OUTPUT, PACKINGS };

static int64_t count_selected(const struct array *mask, const struct shape *x)
{
    struct shape full = shape_broadcast(&mask->shape, x);
    int64_t count = 0;
    for (int64_t i = 0; i < mask->count; i++)
        count += mask->bytes[i] != 0;
    return count == 0 ? 0 : count * (shape_count(&full) / mask->count);
}

/* Draws the count, if there is to be one, and gives the shape of out or out_grad. */
static struct shape draw_packing(struct draw *draw, int packing, int64_t selected)
{
    static const int64_t widths[] = {2, 3, 4, 16, 17};
    int64_t length = selected, margin = random_chance(draw->random, 0.5) ? 1 : selected / 2 + 1;
    if (packing == TOO_SHORT)
        length = selected > margin ? selected - margin : 0;
    if (packing == TOO_LONG)
        length = selected + (margin > 1 ? margin + 70 : 1);
    if (packing != UNCOUNTED && packing != UNCOUNTED_AGAIN) {
        draw_output(draw, COUNT, XG_INT64, &(struct shape){0}, NO_MIRROR);
        draw->problem.operands[COUNT].layout.on_host = random_chance(draw->random, 0.4);
    }
    int64_t width = RANDOM_PICK(draw->random, widths);
    return length % width == 0 ? (struct shape){2, {length / width, width}} : (struct shape){1, {length}};
}

static struct answer count_answer(struct trial *trial, int64_t selected)
{
    struct answer answer = answer_create(trial, 1);
    answer.values[0] = (wide)selected;
    answer.scales[0] = EXACT;
    return answer;
}

static void draw_select(struct draw *draw)
{
    int packing = draw_variant(draw, draw->smooth ? NO_OUTPUT : PACKINGS);
    struct shape x = draw_narrower(draw, &draw->shape, 0.2), mask = draw_mask_shape(draw, 0.45);
    draw_input(draw, X, draw_values(draw, draw->problem.dtype, &x, ANY_ODDITY));
    int64_t selected = count_selected(draw_input(draw, MASK, draw_mask(draw, &mask)), &x);
    struct shape out = draw_packing(draw, packing, selected);
    if (packing != NO_OUTPUT)
        draw_output(draw, OUT, draw->problem.dtype, &out, NO_MIRROR);
}

static void select_oracle(struct trial *trial, const struct problem *problem, struct answer *answers)
{
    const struct operand *operands = problem->operands;
    struct shape full = shape_broadcast(&operands[X].array.shape, &operands[MASK].array.shape);
    struct array x = array_broadcast(trial, &operands[X].array, &full);
    struct array mask = array_broadcast(trial, &operands[MASK].array, &full);
    struct array out = array_create(trial, x.dtype, &operands[OUT].array.shape);
    int64_t selected = 0;
    for (int64_t i = 0; i < x.count; i++)
        if (mask.bytes[i] && selected++ < out.count)
            memcpy(array_at(&out, selected - 1), array_at(&x, i), x.width);
    answers[OUT] = (struct answer){.moved = out};
    answers[COUNT] = count_answer(trial, selected);
}

static xg_status call_select(xg_context *context, const xg_tensor *const *tensors,
                             struct attributes attributes)
{
    (void)attributes;
    return xg_masked_select(context, tensors[X], tensors[MASK], tensors[OUT], tensors[COUNT]);
}

const struct op_entry masked_select_entry = {
    .op = XG_OP_MASKED_SELECT,
    .dtypes = ALL_DTYPES,
    .names = {"x", "mask", "out", "count"},
    .inputs = 2,
    .attributes = "",
    .variants = PACKINGS,
    .call = call_select,
    .draw = draw_select,
    .oracle = select_oracle,
};

static void draw_select_grad(struct draw *draw)
{
    int packing = draw_variant(draw, NO_OUTPUT);
    bool accumulate = draw_variant(draw, 3) == 0;
    struct shape x = draw_narrower(draw, &draw->shape, 0.25), mask = draw_mask_shape(draw, 0.45);
    int64_t selected = count_selected(draw_input(draw, GRAD_MASK, draw_mask(draw, &mask)), &x);
    struct shape out = draw_packing(draw, packing, selected);
    draw_input(draw, OUT_GRAD, draw_values(draw, draw->problem.dtype, &out, ANY_ODDITY));
    draw_gradient(draw, X_GRAD, &x, NO_MIRROR, accumulate);
}

static void select_grad_oracle(struct trial *trial, const struct problem *problem, struct answer *answers)
{
    const struct array *out_grad = &problem->operands[OUT_GRAD].array;
    const struct shape *x = &problem->operands[X_GRAD].array.shape;
    struct shape full = shape_broadcast(x, &problem->operands[GRAD_MASK].array.shape);
    struct array mask = array_broadcast(trial, &problem->operands[GRAD_MASK].array, &full);
    struct array terms = array_create(trial, out_grad->dtype, &full);
    int64_t selected = 0;
    for (int64_t i = 0; i < terms.count; i++)
        if (mask.bytes[i] && selected++ < out_grad->count)
            memcpy(array_at(&terms, i), array_at(out_grad, selected - 1), terms.width);
    answers[X_GRAD] = answer_sum(trial, &terms, x);
    answers[COUNT] = count_answer(trial, selected);
}

static xg_status call_select_grad(xg_context *context, const xg_tensor *const *tensors,
                                  struct attributes attributes)
{
    (void)attributes;
    return xg_masked_select_grad(context, tensors[GRAD_MASK], tensors[OUT_GRAD], tensors[X_GRAD],
                                 tensors[COUNT]);
}

const struct op_entry masked_select_grad_entry = {
    .op = XG_OP_MASKED_SELECT_GRAD,
    .dtypes = ALL_DTYPES,
    .names = {"mask", "out_grad", "x_grad", "count"},
    .inputs = 2,
    .attributes = "",
    .variants = NO_OUTPUT * 3,
    .forward = &masked_select_entry,
    .call = call_select_grad,
    .draw = draw_select_grad,
    .oracle = select_grad_oracle,
};
