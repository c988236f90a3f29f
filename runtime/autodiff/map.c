/* The elementwise primitive, and the derivative of each of its functions. */
#include "runtime/autodiff/primitives.h"

static xg_value *launch_map(xg_scope *s, xg_function function, xg_dtype result_dtype,
                            xg_value *const operands[3])
{
    xg_shape shape = xg_shape_of(&operands[0]->tensor);
    for (int i = 1; i < 3; i++)
        if (operands[i])
            xg_broadcast_with(&shape, &operands[i]->tensor);
    xg_value *result = xg_new(s, result_dtype, shape.rank, shape.extents);
    if (xg_scope_failed(s))
        return result;
    xg_plan plan;
    xg_plan_start(&plan, s->frame, XG_OP_MAP, operands[0]->tensor.dtype, shape.rank, shape.extents);
    plan.call.function = function;
    for (int i = 0; i < 3; i++)
        xg_plan_bind(&plan, i, operands[i] ? &operands[i]->tensor : NULL);
    xg_plan_bind(&plan, 3, &result->tensor);
    xg_plan_simplify(&plan, 3);
    xg_plan_launch(&plan);
    return result;
}

/* Each of the next three functions returns g times the derivative with respect to operand i of the node. */

static xg_value *divide_gradient(xg_scope *s, int i, xg_value *g, xg_value *b, xg_value *result)
{
    xg_value *share = xg_divide(s, g, b);
    return i == 0 ? share : xg_negate(s, xg_multiply(s, share, result));
}

/* The guards give 0, and not 0 times infinity, for the base's gradient of 0^0 and the exponent's
 * gradient of 0^b. They replace inputs and not results, so that higher derivatives are finite too. */
static xg_value *pow_gradient(xg_scope *s, int i, xg_value *g, xg_value *a, xg_value *b)
{
    xg_value *nonzero = xg_replace(s, a, xg_is(s, a, 0), 1);
    if (i == 1)
        return xg_multiply(s, g, xg_multiply(s, xg_pow(s, a, b), xg_log(s, nonzero)));
    xg_value *base = xg_where(s, xg_is(s, b, 0), nonzero, a);
    return xg_multiply(s, g, xg_multiply(s, b, xg_pow(s, base, xg_subtract(s, b, xg_like(s, b, 1)))));
}

static xg_value *operand_gradient(xg_scope *s, const xg_node *node, int i, xg_value *g)
{
    xg_value *const *saved = node->saved;
    switch (node->function) {
    case XG_FUNCTION_SUBTRACT:
        return i == 0 ? g : xg_negate(s, g);
    case XG_FUNCTION_MULTIPLY:
        return xg_multiply(s, g, saved[1 - i]);
    case XG_FUNCTION_DIVIDE:
        return divide_gradient(s, i, g, saved[0], saved[1]);
    case XG_FUNCTION_POW:
        return pow_gradient(s, i, g, saved[0], saved[1]);
    case XG_FUNCTION_EXP:
        return xg_multiply(s, g, saved[0]);
    case XG_FUNCTION_LOG:
        return xg_divide(s, g, saved[0]);
    case XG_FUNCTION_ABS:
        return xg_multiply(s, g, xg_sign(s, saved[0]));
    case XG_FUNCTION_SELECT:
        return i == 0 ? xg_replace(s, g, saved[0], 0) : xg_where(s, saved[0], g, xg_like(s, g, 0));
    default:
        return g;
    }
}

static void map_derivative(xg_scope *s, const xg_node *node, xg_value *g)
{
    for (int i = 0; i < XG_MAX_INPUTS; i++)
        if (xg_wanted(node->inputs[i]))
            xg_contribute(s, node->inputs[i], operand_gradient(s, node, i, g));
}

static xg_value *record_map(xg_scope *s, xg_value *result, xg_function function, xg_value *a, xg_value *b,
                            xg_value *first_saved, xg_value *second_saved)
{
    return xg_record(s, result,
                     (xg_node){map_derivative, .inputs = {a, b}, .saved = {first_saved, second_saved},
                               .function = function});
}

xg_value *xg_map(xg_scope *s, xg_function function, xg_value *a, xg_value *b)
{
    a = xg_widen(s, a);
    b = b ? xg_widen(s, b) : NULL;
    bool compares = function == XG_FUNCTION_LESS || function == XG_FUNCTION_EQUAL;
    xg_value *result =
        launch_map(s, function, compares ? XG_BOOL : a->tensor.dtype, (xg_value *[]){a, b, NULL});
    switch (function) {
    case XG_FUNCTION_SIGN:
    case XG_FUNCTION_LESS:
    case XG_FUNCTION_EQUAL:
        return result;
    case XG_FUNCTION_ADD:
    case XG_FUNCTION_SUBTRACT:
        return record_map(s, result, function, a, b, NULL, NULL);
    case XG_FUNCTION_DIVIDE:
        return record_map(s, result, function, a, b, b, result);
    case XG_FUNCTION_EXP:
        return record_map(s, result, function, a, NULL, result, NULL);
    default:
        return record_map(s, result, function, a, b, a, b);
    }
}

xg_value *xg_where(xg_scope *s, xg_value *mask, xg_value *if_true, xg_value *if_false)
{
    xg_value *result =
        launch_map(s, XG_FUNCTION_SELECT, if_false->tensor.dtype, (xg_value *[]){if_false, mask, if_true});
    return record_map(s, result, XG_FUNCTION_SELECT, if_false, if_true, mask, NULL);
}

xg_value *xg_unit_exp(xg_scope *s, xg_value *x)
{
    xg_value *ones = xg_broadcast(s, xg_like(s, x, 1), x->tensor.rank, x->tensor.shape);
    return record_map(s, ones, XG_FUNCTION_EXP, x, NULL, ones, NULL);
}
