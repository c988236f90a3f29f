/* The rules that hold for the operands of every call. */
#include "runtime/dispatch.h"
#include "runtime/staging.h"
#include "runtime/view.h"

static xg_status check_operand(xg_context *context, const xg_parameter *parameter, const xg_tensor *view,
                               xg_span *span)
{
    xg_error *error = xg_context_error(context);
    xg_status status = xg_check_view(view, parameter->name, span, error);
    if (status == XG_OK && view->device)
        status = xg_check_place(context, view, parameter->name);
    if (status == XG_OK && xg_has_trait(parameter, XG_OUTPUT))
        status = xg_check_writable(view, parameter->name, error);
    if (status != XG_OK)
        return status;
    if (view->flags && !xg_has_trait(parameter, XG_GRADIENT))
        return xg_fail(error, XG_ERROR_INVALID_ARGUMENT,
                       "%s has XG_TENSOR_ACCUMULATE in its flags, which is only for a gradient output",
                       parameter->name);
    if (parameter->dtype && view->dtype != parameter->dtype)
        return xg_fail(error, XG_ERROR_INVALID_ARGUMENT, "%s has dtype %s, and must be %s", parameter->name,
                       xg_dtypes[view->dtype].name, xg_dtypes[parameter->dtype].name);
    return XG_OK;
}

static bool converts(const xg_parameter *parameter, const xg_tensor *view)
{
    return xg_has_trait(parameter, XG_CONVERTED) ||
           (xg_has_trait(parameter, XG_BY_VALUE) && xg_is_host_scalar(view));
}

static xg_status find_dtype(xg_request *request, xg_error *error)
{
    const char *typed_by = NULL;
    request->dtype = 0;
    for (int i = 0; i < XG_MOST_OPERANDS; i++) {
        const xg_parameter *parameter = &request->operation->parameters[i];
        const xg_tensor *view = request->tensors[i];
        if (!view || parameter->dtype || view->dtype == request->dtype || converts(parameter, view))
            continue;
        if (typed_by)
            return xg_fail(error, XG_ERROR_INVALID_ARGUMENT, "%s has dtype %s, but %s has %s",
                           parameter->name, xg_dtypes[view->dtype].name, typed_by,
                           xg_dtypes[request->dtype].name);
        typed_by = parameter->name;
        request->dtype = view->dtype;
    }
    return XG_OK;
}

static xg_status check_support(const xg_context *context, const xg_request *request)
{
    xg_error *error = xg_context_error(context);
    if (!xg_dtype_in(request->dtype, request->operation->dtypes))
        return xg_fail(error, XG_ERROR_UNSUPPORTED, "this op takes real floats, not %s",
                       xg_dtypes[request->dtype].name);
    for (int i = 0; i < XG_MOST_OPERANDS; i++) {
        const xg_parameter *parameter = &request->operation->parameters[i];
        const xg_tensor *view = request->tensors[i];
        if (!view)
            continue;
        bool converted = view->dtype != request->dtype && !parameter->dtype;
        if (converted && xg_check_conversion(view->dtype, request->dtype, parameter->name, error) != XG_OK)
            return XG_ERROR_UNSUPPORTED;
        /* The host converts a scalar, so the device never sees its dtype. */
        if (!xg_dtype_in(view->dtype, context->device->info.dtypes) &&
            !(converted && xg_is_host_scalar(view)))
            return xg_fail(error, XG_ERROR_UNSUPPORTED, "%s is %s, which %s does not have", parameter->name,
                           xg_dtypes[view->dtype].name, context->device->id);
    }
    return XG_OK;
}

static xg_status check_pair(const xg_request *request, const xg_span spans[], int output, int other,
                            xg_error *error)
{
    const xg_parameter *parameters = request->operation->parameters;
    const xg_tensor *a = request->tensors[output], *b = request->tensors[other];
    if (spans[output].handle != spans[other].handle || xg_is_host(a->device) != xg_is_host(b->device))
        return XG_OK;
    bool same_start = spans[output].first == spans[other].first;
    if (same_start && parameters[output].traits & parameters[other].traits & XG_MIRRORED &&
        a->dtype == b->dtype && xg_has_shape(a, b->rank, b->shape) && xg_same_strides(a, b))
        return XG_OK;
    /* Anything else may be views that interleave without touching, which is too costly to tell. */
    if (same_start || spans[output].low == spans[other].low || (xg_is_gapless(a) && xg_is_gapless(b)))
        return xg_fail(error, XG_ERROR_INVALID_ARGUMENT, "%s %s overlaps %s %s", parameters[output].name,
                       XG_SHAPE_TEXT(a), parameters[other].name, XG_SHAPE_TEXT(b));
    return XG_OK;
}

/* Outputs come last, so each pair with an output in it is met once. */
static xg_status check_overlap(const xg_request *request, const xg_span spans[], xg_error *error)
{
    for (int output = 1; output < XG_MOST_OPERANDS; output++) {
        if (!xg_has_trait(&request->operation->parameters[output], XG_OUTPUT))
            continue;
        for (int other = 0; other < output; other++)
            if (spans[output].low < spans[other].high && spans[other].low < spans[output].high &&
                check_pair(request, spans, output, other, error) != XG_OK)
                return XG_ERROR_INVALID_ARGUMENT;
    }
    return XG_OK;
}

xg_status xg_check_request(xg_context *context, xg_request *request)
{
    xg_error *error = xg_context_error(context);
    xg_span spans[XG_MOST_OPERANDS] = {0};
    xg_status status = XG_OK;
    for (int i = 0; i < XG_MOST_OPERANDS && status == XG_OK; i++) {
        const xg_parameter *parameter = &request->operation->parameters[i];
        if (parameter->name && (request->tensors[i] || !xg_has_trait(parameter, XG_OPTIONAL)))
            status = check_operand(context, parameter, request->tensors[i], &spans[i]);
    }
    if (status == XG_OK)
        status = find_dtype(request, error);
    if (status == XG_OK)
        status = check_support(context, request);
    if (status == XG_OK)
        status = request->operation->check(request, error);
    return status == XG_OK ? check_overlap(request, spans, error) : status;
}
