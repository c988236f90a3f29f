/* The tape's public functions for the primitives. Rules are trusted with their operands; the app's are
 * checked here. */
#include "ops/along.h"
#include "runtime/tensor/view.h"

static bool check_real(xg_scope *s, const xg_value *x, bool needs_float)
{
    xg_dtype dtype = x->tensor.dtype;
    if (needs_float ? !xg_dtype_in(dtype, XG_FLOAT_DTYPES) : xg_is_complex(dtype))
        xg_scope_fail(s, XG_ERROR_UNSUPPORTED, "this op takes %s, not %s",
                      needs_float ? "real floats" : "real numbers", xg_dtype_name(dtype));
    return !xg_scope_failed(s);
}

static bool check_pair(xg_scope *s, const xg_tensor *a, const xg_tensor *b)
{
    xg_shape shape = xg_shape_of(a);
    if (a->dtype != b->dtype)
        xg_scope_fail(s, XG_ERROR_INVALID_ARGUMENT, "a has dtype %s, but b has %s", xg_dtype_name(a->dtype),
                      xg_dtype_name(b->dtype));
    else if (!xg_broadcast_with(&shape, b))
        xg_scope_fail(s, XG_ERROR_INVALID_ARGUMENT, "a %s and b %s do not broadcast together",
                      XG_SHAPE_TEXT(a), XG_SHAPE_TEXT(b));
    return !xg_scope_failed(s);
}

static xg_value *map(xg_tape *tape, const char *name, xg_function function, size_t count, xg_value *a,
                     xg_value *b)
{
    xg_scope *s = xg_step_begin(tape, name, count, (xg_value *[]){a, b});
    if (!s)
        return NULL;
    bool needs_float = function >= XG_FUNCTION_DIVIDE && function <= XG_FUNCTION_LOG;
    if (!check_real(s, a, needs_float) || (b && !check_pair(s, &a->tensor, &b->tensor)))
        return xg_step_end(tape, NULL);
    xg_value *result = xg_map(s, function, a, b);
    return xg_step_end(tape,
                       result->tensor.dtype == XG_BOOL ? result : xg_cast(s, result, a->tensor.dtype));
}

xg_value *xg_tape_add(xg_tape *tape, xg_value *a, xg_value *b)
{
    return map(tape, __func__, XG_FUNCTION_ADD, 2, a, b);
}

xg_value *xg_tape_subtract(xg_tape *tape, xg_value *a, xg_value *b)
{
    return map(tape, __func__, XG_FUNCTION_SUBTRACT, 2, a, b);
}

xg_value *xg_tape_multiply(xg_tape *tape, xg_value *a, xg_value *b)
{
    return map(tape, __func__, XG_FUNCTION_MULTIPLY, 2, a, b);
}

xg_value *xg_tape_divide(xg_tape *tape, xg_value *a, xg_value *b)
{
    return map(tape, __func__, XG_FUNCTION_DIVIDE, 2, a, b);
}

xg_value *xg_tape_pow(xg_tape *tape, xg_value *a, xg_value *b)
{
    return map(tape, __func__, XG_FUNCTION_POW, 2, a, b);
}

xg_value *xg_tape_less(xg_tape *tape, xg_value *a, xg_value *b)
{
    return map(tape, __func__, XG_FUNCTION_LESS, 2, a, b);
}

xg_value *xg_tape_equal(xg_tape *tape, xg_value *a, xg_value *b)
{
    return map(tape, __func__, XG_FUNCTION_EQUAL, 2, a, b);
}

xg_value *xg_tape_exp(xg_tape *tape, xg_value *x)
{
    return map(tape, __func__, XG_FUNCTION_EXP, 1, x, NULL);
}

xg_value *xg_tape_log(xg_tape *tape, xg_value *x)
{
    return map(tape, __func__, XG_FUNCTION_LOG, 1, x, NULL);
}

xg_value *xg_tape_abs(xg_tape *tape, xg_value *x)
{
    return map(tape, __func__, XG_FUNCTION_ABS, 1, x, NULL);
}

xg_value *xg_tape_sign(xg_tape *tape, xg_value *x)
{
    return map(tape, __func__, XG_FUNCTION_SIGN, 1, x, NULL);
}

xg_value *xg_tape_sum(xg_tape *tape, xg_value *x, int axis)
{
    xg_scope *s = XG_STEP_BEGIN(tape, x);
    if (!s)
        return NULL;
    axis = xg_tape_axis(s, x, axis);
    if (!check_real(s, x, false))
        return xg_step_end(tape, NULL);
    xg_shape kept = xg_reduced_shape(&x->tensor, axis, true),
             dropped = xg_reduced_shape(&x->tensor, axis, false);
    xg_value *sums = xg_cast(s, xg_sum_to(s, x, kept.rank, kept.extents), x->tensor.dtype);
    return xg_step_end(tape, xg_reshape(s, sums, dropped.rank, dropped.extents));
}

xg_value *xg_tape_reshape(xg_tape *tape, xg_value *x, int rank, const int64_t *shape)
{
    xg_scope *s = XG_STEP_BEGIN(tape, x);
    if (!s)
        return NULL;
    xg_shape resolved;
    bool valid = xg_succeeds(
        s->frame, xg_resolve_shape(&x->tensor, rank, shape, &resolved, xg_frame_error(s->frame)));
    return xg_step_end(tape, valid ? xg_reshape(s, x, rank, resolved.extents) : NULL);
}

xg_value *xg_tape_permute(xg_tape *tape, xg_value *x, const int *axes)
{
    xg_scope *s = XG_STEP_BEGIN(tape, x);
    return s ? xg_step_end(tape, xg_permute(s, x, axes)) : NULL;
}

xg_value *xg_tape_detach(xg_tape *tape, xg_value *x)
{
    xg_scope *s = XG_STEP_BEGIN(tape, x);
    return s ? xg_step_end(tape, xg_detach(s, x)) : NULL;
}
