/* The primitives that combine elements: reductions and scans. */
#include "runtime/autodiff/primitives.h"

static xg_value *reduce(xg_scope *s, xg_function function, const xg_tensor *x, int rank,
                        const int64_t *shape)
{
    xg_value *result = xg_new(s, x->dtype, rank, shape);
    if (xg_scope_failed(s))
        return result;
    xg_plan plan;
    xg_plan_start(&plan, s->frame, XG_OP_REDUCE, x->dtype, x->rank, x->shape);
    plan.call.function = function;
    xg_plan_bind(&plan, 0, x);
    xg_plan_bind(&plan, 1, &result->tensor);
    xg_plan_sum_into(&plan, &result->tensor);
    xg_plan_simplify(&plan, 0);
    xg_plan_launch(&plan);
    return result;
}

static void sum_derivative(xg_scope *s, const xg_node *node, xg_value *g)
{
    const xg_tensor *x = &node->inputs[0]->tensor;
    xg_contribute(s, node->inputs[0], xg_broadcast(s, g, x->rank, x->shape));
}

xg_value *xg_sum_to(xg_scope *s, xg_value *x, int rank, const int64_t *shape)
{
    if (xg_count(&x->tensor) == xg_product(rank, shape))
        return xg_reshape(s, x, rank, shape);
    x = xg_widen(s, x);
    xg_value *sums = xg_count(&x->tensor) ? reduce(s, XG_FUNCTION_ADD, &x->tensor, rank, shape)
                                          : xg_broadcast(s, xg_like(s, x, 0), rank, shape);
    return xg_record(s, sums, (xg_node){sum_derivative, .inputs = {x}});
}

static xg_shape shape_without(const xg_value *x, int axis)
{
    xg_shape shape = xg_shape_of(&x->tensor);
    shape.extents[axis] = 1;
    return shape;
}

xg_value *xg_sum_along(xg_scope *s, xg_value *x, int axis)
{
    xg_shape shape = shape_without(x, axis);
    return xg_sum_to(s, x, shape.rank, shape.extents);
}

xg_value *xg_extremum_to(xg_scope *s, xg_function function, xg_value *x, int rank, const int64_t *shape)
{
    x = xg_widen(s, x);
    return xg_has_shape(&x->tensor, rank, shape) ? xg_detach(s, x)
                                                 : reduce(s, function, &x->tensor, rank, shape);
}

xg_value *xg_extremum_along(xg_scope *s, xg_function function, xg_value *x, int axis)
{
    xg_shape shape = shape_without(x, axis);
    return xg_extremum_to(s, function, x, shape.rank, shape.extents);
}

enum { SCAN_OPERANDS = 4 };

/* `operands` are the terms, keys, sums and maxima, of which the keys and maxima may be NULL. A reverse
 * scan is a scan of flipped views. */
static void launch_scan(xg_scope *s, xg_value *const operands[SCAN_OPERANDS], xg_direction direction)
{
    if (xg_scope_failed(s))
        return;
    const xg_tensor *sums = &operands[2]->tensor;
    xg_plan plan;
    xg_plan_start(&plan, s->frame, XG_OP_SCAN, sums->dtype, sums->rank, sums->shape);
    plan.call.along = 1U << direction.axis;
    for (int i = 0; i < SCAN_OPERANDS; i++) {
        if (!operands[i])
            continue;
        xg_tensor view = operands[i]->tensor;
        if (direction.reverse)
            xg_narrow(&view, direction.axis, view.shape[direction.axis] - 1, view.shape[direction.axis],
                      -1);
        xg_plan_bind(&plan, i, &view);
    }
    xg_plan_simplify(&plan, 2);
    xg_plan_launch(&plan);
}

xg_value *xg_cumsum(xg_scope *s, xg_value *x)
{
    xg_value *sums = xg_new(s, XG_INT64, 1, x->tensor.shape);
    launch_scan(s, (xg_value *[]){xg_widen(s, x), NULL, sums, NULL}, (xg_direction){0});
    return sums;
}

xg_value *xg_indices_along(xg_scope *s, const xg_tensor *model, int axis)
{
    xg_value *one = xg_integer(s, 1);
    xg_value *indices = xg_subtract(s, xg_cumsum(s, xg_broadcast(s, one, 1, &model->shape[axis])), one);
    int64_t shape[XG_MAX_RANK] = {model->shape[axis]};
    for (int i = 1; i < model->rank - axis; i++)
        shape[i] = 1;
    return xg_reshape(s, indices, model->rank - axis, shape);
}

static void scan_derivative(xg_scope *s, const xg_node *node, xg_value *g)
{
    xg_contribute(s, node->inputs[0],
                  xg_scan_adjoint(s, g, node->saved[0], node->saved[1], node->direction));
}

xg_scaled_sums xg_scan(xg_scope *s, xg_value *terms, xg_value *keys, xg_direction direction)
{
    const xg_tensor *model = &keys->tensor;
    xg_value *maxima = xg_new(s, model->dtype, model->rank, model->shape);
    xg_value *sums = xg_new(s, model->dtype, model->rank, model->shape);
    launch_scan(s, (xg_value *[]){terms, keys, sums, maxima}, direction);
    xg_record(
        s, sums,
        (xg_node){scan_derivative, .inputs = {terms}, .saved = {keys, maxima}, .direction = direction});
    return (xg_scaled_sums){sums, maxima};
}

/* Term j has weight exp(keys[j] - maxima[i]) in each sum i from j on, which is exp(keys[j] - maxima[j])
 * times exp(maxima[j] - maxima[i]). The maxima never fall, so the second factor is the weight in a
 * reverse scan whose keys are -maxima, and neither factor exceeds 1. */
xg_value *xg_scan_adjoint(xg_scope *s, xg_value *g, xg_value *keys, xg_value *maxima,
                          xg_direction direction)
{
    keys = xg_detach(s, keys);
    xg_value *lag = xg_replace(s, xg_subtract(s, keys, maxima), xg_equal(s, keys, maxima), 0);
    xg_value *later = xg_scan(s, g, xg_negate(s, maxima), xg_reversed(direction)).sums;
    return xg_multiply(s, xg_exp(s, lag), later);
}
