/* p_norm is the p-th root of the sum of |x|^p. Magnitudes are divided by a scale, which is the largest
 * of them or, for negative p, the smallest. The sum then lies between 1 and the number of terms. */
#include "ops/norm_stages.h"

#include <math.h>

enum { X = XG_NORM_X, OUT = XG_NORM_OUT, OUT_GRAD = XG_NORM_OUT_GRAD, X_GRAD = XG_NORM_X_GRAD };

/* A request whose options are one of these takes its axes from there, and not from its attributes. */
typedef struct axis_list {
    size_t count;
    const int *axes;
} axis_list;

static axis_list axis_list_of(const xg_request *request)
{
    return request->options ? *(const axis_list *)request->options
                            : (axis_list){1, &request->attributes.axis};
}

static uint32_t axes_of(const xg_request *request)
{
    axis_list list = axis_list_of(request);
    uint32_t axes = 0;
    for (size_t i = 0; i < list.count; i++)
        axes |= xg_axis_set(request->tensors[X], list.axes[i]);
    return axes;
}

static xg_status check_axes(const xg_tensor *x, axis_list list, xg_error *error)
{
    if (list.count && !list.axes)
        return xg_fail(error, XG_ERROR_INVALID_ARGUMENT, "axes is NULL, but count is %zu", list.count);
    uint32_t seen = 0;
    for (size_t i = 0; i < list.count; i++) {
        int axis = list.axes[i];
        if (xg_resolve_axis(x, "x", &axis, error) != XG_OK)
            return XG_ERROR_INVALID_ARGUMENT;
        if (seen & xg_axis_set(x, axis))
            return xg_fail(error, XG_ERROR_INVALID_ARGUMENT, "axes[%zu] repeats an earlier axis of x %s", i,
                           XG_SHAPE_TEXT(x));
        seen |= xg_axis_set(x, axis);
    }
    return XG_OK;
}

static xg_status check(xg_request *request, xg_error *error)
{
    const xg_tensor *x = request->tensors[X];
    if (isnan(request->attributes.p))
        return xg_fail(error, XG_ERROR_INVALID_ARGUMENT, "p is NaN");
    if (xg_check_same_shape(request, X_GRAD, X, error) != XG_OK ||
        check_axes(x, axis_list_of(request), error) != XG_OK)
        return XG_ERROR_INVALID_ARGUMENT;
    xg_status status = xg_check_reduced(request, OUT, axes_of(request), error);
    return status == XG_OK ? xg_check_reduced(request, OUT_GRAD, axes_of(request), error) : status;
}

static void fused(xg_frame *frame, xg_request *request)
{
    const xg_tensor *x = request->tensors[X], *operands[] = {x, NULL, NULL, request->tensors[X_GRAD]};
    uint32_t axes = axes_of(request);
    if (xg_count(x) == 0 || axes == 0) {
        xg_run_rule(frame, request);
        return;
    }
    xg_shape shape = xg_shape_without(x, axes, true);
    xg_tensor kept[X_GRAD];
    for (int i = OUT; i <= OUT_GRAD; i++) {
        if (!request->tensors[i])
            continue;
        kept[i] = *request->tensors[i];
        xg_restride(&kept[i], shape.rank, shape.extents);
        operands[i] = &kept[i];
    }
    xg_launch_norm(frame, operands, request->attributes.p, axes);
}

/* The formulas below share x in its compute dtype, its magnitudes, and the mask of its zeros. */
typedef struct norm_input {
    xg_value *x, *magnitude, *zero;
    xg_shape slices; /* the shape of x, with the reduced axes as 1 */
    double p;
} norm_input;

static norm_input norm_input_of(xg_scope *s, xg_value *input, uint32_t axes, double p)
{
    xg_value *x = xg_widen(s, input);
    return (norm_input){x, xg_abs(s, x), xg_is(s, x, 0), xg_shape_without(&x->tensor, axes, true), p};
}

static xg_value *sum_of_slices(xg_scope *s, const norm_input *v, xg_value *terms)
{
    return xg_sum_to(s, terms, v->slices.rank, v->slices.extents);
}

static xg_value *scale_of(xg_scope *s, const norm_input *v)
{
    return xg_extremum_to(s, v->p > 0 ? XG_FUNCTION_MAXIMUM : XG_FUNCTION_MINIMUM, v->magnitude,
                          v->slices.rank, v->slices.extents);
}

static xg_value *power(xg_scope *s, xg_value *base, double exponent)
{
    return xg_pow(s, base, xg_like(s, base, exponent));
}

/* For an even p, x^p is smooth through 0, and going through |x| would lose its higher derivatives there. */
static bool keeps_sign(const xg_scope *s, double p)
{
    return s->recording && p > 0 && fmod(p, 2) == 0;
}

/* Returns (|x| / divisor)^exponent, and 0 where x is 0. An exponent below 1 can bring a ratio that would
 * overflow back into range, so the powers then come before the division. Zeros are replaced in the input
 * too, which keeps derivatives finite. */
static xg_value *relative_power(xg_scope *s, const norm_input *v, xg_value *divisor, double exponent)
{
    if (keeps_sign(s, v->p))
        return power(s, xg_divide(s, v->x, divisor), exponent);
    xg_value *magnitude = xg_where(s, v->zero, divisor, v->magnitude);
    xg_value *result = fabs(exponent) < 1
                           ? xg_divide(s, power(s, magnitude, exponent), power(s, divisor, exponent))
                           : power(s, xg_divide(s, magnitude, divisor), exponent);
    return xg_replace(s, result, v->zero, 0);
}

/* The norm is divisor * sum^(1 / p), except where it is zero; there the divisor and the sum are both 1. */
typedef struct scaled_norm {
    xg_value *is_zero, *divisor, *sum;
} scaled_norm;

static scaled_norm factor_norm(xg_scope *s, const norm_input *v, xg_value *scale, bool with_sum)
{
    scaled_norm norm = {.is_zero = xg_is(s, scale, 0)};
    norm.divisor = xg_replace(s, scale, norm.is_zero, 1);
    if (with_sum)
        norm.sum =
            xg_replace(s, sum_of_slices(s, v, relative_power(s, v, norm.divisor, v->p)), norm.is_zero, 1);
    return norm;
}

static xg_value *norm_of(xg_scope *s, const norm_input *v)
{
    if (v->p == 0)
        return sum_of_slices(s, v, xg_where(s, v->zero, xg_like(s, v->x, 0), xg_like(s, v->x, 1)));
    if (v->p == 1)
        return sum_of_slices(s, v, v->magnitude);
    xg_value *scale = scale_of(s, v);
    if (isinf(v->p))
        return scale;
    scaled_norm norm = factor_norm(s, v, scale, true);
    /* The root is applied in two halves, because for a small p it may overflow where the norm fits. */
    xg_value *half = power(s, norm.sum, 0.5 / v->p);
    xg_value *result = xg_multiply(s, xg_multiply(s, scale, half), half);
    return xg_where(s, xg_is(s, scale, INFINITY), scale, result);
}

static void rule(xg_scope *s, const xg_request *request)
{
    const xg_tensor *out = request->tensors[OUT];
    if (xg_count(request->tensors[X]) == 0) {
        xg_value *of_nothing = xg_constant(s, out->dtype, request->attributes.p < 0 ? INFINITY : 0);
        xg_store(s, xg_broadcast(s, of_nothing, out->rank, out->shape), out);
        return;
    }
    norm_input v =
        norm_input_of(s, xg_borrow(s, request->tensors[X]), axes_of(request), request->attributes.p);
    xg_store_slices(s, norm_of(s, &v), out);
}

static xg_value *share_among_ties(xg_scope *s, const norm_input *v, xg_value *scale, xg_value *g)
{
    xg_value *tied = xg_equal(s, v->magnitude, scale), *nothing = xg_like(s, g, 0);
    xg_value *ties = sum_of_slices(s, v, xg_cast(s, tied, g->tensor.dtype));
    return xg_where(s, tied, xg_divide(s, g, ties), nothing);
}

/* `out` is the norm, or NULL to work from x alone. */
static xg_value *slice_gradients(xg_scope *s, const norm_input *v, xg_value *out, xg_value *g)
{
    xg_value *scale = out ? out : scale_of(s, v);
    if (isinf(v->p))
        return xg_replace(s, xg_multiply(s, xg_sign(s, v->x), share_among_ties(s, v, scale, g)), v->zero,
                          0);
    scaled_norm norm = factor_norm(s, v, scale, !out);
    xg_value *weight = relative_power(s, v, norm.divisor, v->p - 1);
    if (!out)
        weight = xg_multiply(s, weight, power(s, norm.sum, 1 / v->p - 1));
    xg_value *x_grad = xg_multiply(s, g, weight);
    if (!keeps_sign(s, v->p))
        x_grad = xg_replace(s, xg_multiply(s, xg_sign(s, v->x), x_grad), v->zero, 0);
    return xg_replace(s, x_grad, norm.is_zero, 0);
}

/* Reshapes a value with one element for each slice so that it broadcasts along the slices. */
static xg_value *per_slice(xg_scope *s, const norm_input *v, xg_value *reduced)
{
    return xg_reshape(s, xg_widen(s, reduced), v->slices.rank, v->slices.extents);
}

static xg_value *gradient(xg_scope *s, xg_value *x, xg_value *out, xg_value *g, double p, uint32_t axes)
{
    if (p == 0 || xg_count(&x->tensor) == 0)
        return xg_broadcast(s, xg_like(s, x, 0), x->tensor.rank, x->tensor.shape);
    norm_input v = norm_input_of(s, x, axes, p);
    return slice_gradients(s, &v, out ? per_slice(s, &v, out) : NULL, per_slice(s, &v, g));
}

static void grad_rule(xg_scope *s, const xg_request *request)
{
    xg_value *x = xg_borrow(s, request->tensors[X]), *g = xg_borrow(s, request->tensors[OUT_GRAD]);
    xg_value *out = request->tensors[OUT] ? xg_borrow(s, request->tensors[OUT]) : NULL;
    xg_store(s, gradient(s, x, out, g, request->attributes.p, axes_of(request)), request->tensors[X_GRAD]);
}

const xg_operation xg_p_norm_operation = {
    .signature = &xg_p_norm_signature,
    .check = check,
    .fused = fused,
    .rule = rule,
};

const xg_operation xg_p_norm_grad_operation = {
    .signature = &xg_p_norm_grad_signature,
    .check = check,
    .fused = fused,
    .rule = grad_rule,
};

xg_status xg_p_norm(xg_context *context, const xg_tensor *x, double p, int axis, const xg_tensor *out)
{
    return xg_dispatch(context, &(xg_request){&xg_p_norm_operation, .tensors = {x, out},
                                              .attributes = {.axis = axis, .p = p}});
}

xg_status xg_p_norm_grad(xg_context *context, const xg_tensor *x, const xg_tensor *out,
                         const xg_tensor *out_grad, double p, int axis, const xg_tensor *x_grad)
{
    return xg_dispatch(context,
                       &(xg_request){&xg_p_norm_grad_operation, .tensors = {x, out, out_grad, x_grad},
                                     .attributes = {.axis = axis, .p = p}});
}

/* Acts as xg_dispatch, for a public function that has another name than its op. */
static xg_status dispatch_as(xg_context *context, const char *function, xg_request *request)
{
    xg_status status = xg_context_enter(context, function);
    return status != XG_OK ? status
                           : xg_context_leave(context, function, xg_dispatch_locked(context, request));
}

xg_status xg_p_norm_axes(xg_context *context, const xg_tensor *x, double p, size_t count, const int axes[],
                         const xg_tensor *out)
{
    return dispatch_as(context, __func__,
                       &(xg_request){&xg_p_norm_operation, .tensors = {x, out}, .attributes.p = p,
                                     .options = &(axis_list){count, axes}});
}

xg_status xg_p_norm_axes_grad(xg_context *context, const xg_tensor *x, const xg_tensor *out,
                              const xg_tensor *out_grad, double p, size_t count, const int axes[],
                              const xg_tensor *x_grad)
{
    return dispatch_as(context, __func__,
                       &(xg_request){&xg_p_norm_grad_operation, .tensors = {x, out, out_grad, x_grad},
                                     .attributes.p = p, .options = &(axis_list){count, axes}});
}

static void derivative(xg_scope *s, const xg_node *node, xg_value *g)
{
    xg_value *x = node->saved[0];
    xg_request request = {&xg_p_norm_grad_operation, .tensors = {&x->tensor, NULL, &g->tensor},
                          .attributes = node->attributes};
    xg_contribute(s, x,
                  s->recording ? gradient(s, x, NULL, g, request.attributes.p, axes_of(&request))
                               : xg_call_into_new(s, request, x));
}

xg_value *xg_tape_p_norm(xg_tape *tape, xg_value *x, double p, int axis)
{
    xg_scope *s = XG_STEP_BEGIN(tape, x);
    if (!s)
        return NULL;
    axis = xg_tape_axis(s, x, axis);
    xg_shape shape = xg_reduced_shape(&x->tensor, axis, false);
    xg_value *out = xg_new(s, x->tensor.dtype, shape.rank, shape.extents);
    xg_scope_call(s, (xg_request){&xg_p_norm_operation, .tensors = {&x->tensor, &out->tensor},
                                  .attributes = {.axis = axis, .p = p}});
    xg_node node = {derivative, .inputs = {x}, .saved = {x}, .attributes = {.axis = axis, .p = p}};
    return xg_step_end(tape, xg_record(s, out, node));
}
