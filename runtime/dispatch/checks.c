/* The checks that apply to the operands of every op. They take a third of a small call's time, so their
 * loops are unrolled. */
#include "runtime/core/error.h"
#include "runtime/dispatch/dispatch.h"
#include "runtime/dispatch/staging.h"
#include "runtime/tensor/view.h"

/* What the checks of single operands collect for the checks of all of them together. */
typedef struct operand_summary {
    xg_span spans[XG_MAX_OPERANDS];
    const xg_parameter *typed_by; /* the operand that gave the call its dtype */
    uint64_t device_dtypes;       /* the dtypes that the device has to handle */
    int converted;                /* the index of the operand that may have any dtype, or -1 */
    uint32_t may_be_wide;         /* a bit for each operand that may be float32 beside 16-bit data */
} operand_summary;

static xg_status explain_mismatch(const xg_parameter *parameter, xg_dtype dtype, const xg_parameter *other,
                                  xg_dtype other_dtype, xg_error *error)
{
    return xg_fail(error, XG_ERROR_INVALID_ARGUMENT, "%s has dtype %s, but %s has %s", parameter->name,
                   xg_dtype_name(dtype), other->name, xg_dtype_name(other_dtype));
}

static xg_status check_dtype(xg_request *request, int index, operand_summary *seen, xg_error *error)
{
    const xg_parameter *parameter = &request->operation->signature->parameters[index];
    const xg_tensor *view = request->tensors[index];
    if (parameter->traits & (XG_CONVERTED | XG_BY_VALUE) && xg_is_host_scalar(view)) {
        seen->converted = index; /* The host converts it, so the device never sees its dtype. */
        return XG_OK;
    }
    seen->device_dtypes |= XG_DTYPE_BIT(view->dtype);
    if (parameter->dtype) {
        if (view->dtype != parameter->dtype)
            return xg_fail(error, XG_ERROR_INVALID_ARGUMENT, "%s has dtype %s, and must be %s",
                           parameter->name, xg_dtype_name(view->dtype), xg_dtype_name(parameter->dtype));
    } else if (parameter->traits & (XG_WIDE | XG_WIDE_ALONE)) {
        seen->may_be_wide |= 1U << index;
    } else if (xg_has_trait(parameter, XG_LABELS)) {
        if (view->dtype != XG_INT32 && view->dtype != XG_INT64)
            return xg_fail(error, XG_ERROR_INVALID_ARGUMENT, "%s has dtype %s, and must be int32 or int64",
                           parameter->name, xg_dtype_name(view->dtype));
    } else if (xg_has_trait(parameter, XG_CONVERTED)) {
        seen->converted = index;
    } else if (!seen->typed_by) {
        seen->typed_by = parameter;
        request->dtype = view->dtype;
    } else if (view->dtype != request->dtype) {
        return explain_mismatch(parameter, view->dtype, seen->typed_by, request->dtype, error);
    }
    return XG_OK;
}

/* Checks the operands that may be float32, once the others have given the call its dtype. */
static xg_status check_wide_dtypes(xg_request *request, operand_summary *seen, xg_error *error)
{
    const xg_parameter *previous = NULL; /* The operands with the trait XG_WIDE must agree with this one. */
    for (uint32_t rest = seen->may_be_wide; rest; rest &= rest - 1) {
        int index = __builtin_ctz(rest);
        const xg_parameter *parameter = &request->operation->signature->parameters[index];
        xg_dtype dtype = request->tensors[index]->dtype;
        if (!seen->typed_by) {
            seen->typed_by = parameter;
            request->dtype = dtype;
        }
        bool wide = dtype != request->dtype;
        if (wide && !(dtype == XG_FLOAT32 && xg_is_narrow_float(request->dtype)))
            return explain_mismatch(parameter, dtype, seen->typed_by, request->dtype, error);
        if (!xg_has_trait(parameter, XG_WIDE))
            continue;
        if (previous && wide != request->wide)
            return explain_mismatch(parameter, dtype, previous, wide ? request->dtype : XG_FLOAT32, error);
        previous = parameter;
        request->wide = wide;
    }
    return XG_OK;
}

static inline xg_status check_operand(xg_context *context, xg_request *request, int index,
                                      operand_summary *seen)
{
    const xg_parameter *parameter = &request->operation->signature->parameters[index];
    const xg_tensor *view = request->tensors[index];
    xg_error *error = xg_context_error(context);
    xg_view_fault fault = xg_measure_view(view, &seen->spans[index]);
    if (fault)
        return xg_explain_view(view, parameter->name, fault, error);
    if (view->device && xg_check_place(context, view, parameter->name) != XG_OK)
        return XG_ERROR_INVALID_ARGUMENT;
    if (view->flags && !xg_has_trait(parameter, XG_GRADIENT))
        return xg_fail(error, XG_ERROR_INVALID_ARGUMENT,
                       "%s has XG_TENSOR_ACCUMULATE in its flags, which is only for a gradient output",
                       parameter->name);
    if (xg_has_trait(parameter, XG_OUTPUT)) {
        if (seen->spans[index].repeats)
            return xg_fail(error, XG_ERROR_INVALID_ARGUMENT,
                           "%s %s is an output, but has a zero among its strides %s", parameter->name,
                           XG_SHAPE_TEXT(view), xg_format_shape(view->rank, view->strides).text);
        request->outputs |= 1U << index;
    }
    return check_dtype(request, index, seen, error);
}

static xg_status check_support(const xg_context *context, const xg_request *request,
                               const operand_summary *seen)
{
    xg_error *error = xg_context_error(context);
    if (!xg_dtype_in(request->dtype, request->operation->signature->dtypes))
        return xg_fail(error, XG_ERROR_UNSUPPORTED, "this op takes real floats, not %s",
                       xg_dtype_name(request->dtype));
    uint64_t lacking = seen->device_dtypes & ~context->device->info.dtypes;
    if (lacking)
        return xg_fail(error, XG_ERROR_UNSUPPORTED, "%s does not have %s", context->device->id,
                       xg_dtype_name(__builtin_ctzll(lacking)));
    if (seen->converted < 0)
        return XG_OK;
    return xg_check_conversion(request->tensors[seen->converted]->dtype, request->dtype,
                               request->operation->signature->parameters[seen->converted].name, error);
}

/* Checks two operands whose spans overlap. */
static xg_status check_pair(const xg_request *request, const xg_span spans[], int output, int other,
                            xg_error *error)
{
    const xg_parameter *parameters = request->operation->signature->parameters;
    const xg_tensor *a = request->tensors[output], *b = request->tensors[other];
    if (xg_is_host(a->device) != xg_is_host(b->device) || (!xg_has_addresses(a) && a->data != b->data))
        return XG_OK;
    bool same_start = spans[output].first == spans[other].first;
    if (same_start && parameters[output].traits & parameters[other].traits & XG_IN_PLACE &&
        a->dtype == b->dtype && xg_has_shape(a, b->rank, b->shape) && xg_same_strides(a, b))
        return XG_OK;
    /* Other views may interleave without sharing an element. That is too costly to decide, so they pass. */
    if (same_start || spans[output].low == spans[other].low || (xg_is_dense(a) && xg_is_dense(b)))
        return xg_fail(error, XG_ERROR_INVALID_ARGUMENT, "%s %s overlaps %s %s", parameters[output].name,
                       XG_SHAPE_TEXT(a), parameters[other].name, XG_SHAPE_TEXT(b));
    return XG_OK;
}

/* Outputs come after inputs, so these loops meet each pair with an output in it once. */
static xg_status check_overlap(const xg_request *request, uint32_t outputs, const xg_span spans[],
                               xg_error *error)
{
#pragma GCC unroll 5
    for (int output = 1; output < XG_MAX_OPERANDS; output++) {
        if (!(outputs >> output))
            break;
        if (!(outputs >> output & 1))
            continue;
#pragma GCC unroll 4
        for (int other = 0; other < output; other++)
            if (spans[output].low < spans[other].high && spans[other].low < spans[output].high &&
                check_pair(request, spans, output, other, error) != XG_OK)
                return XG_ERROR_INVALID_ARGUMENT;
    }
    return XG_OK;
}

/* Checks a request that has no list, or one entry of its lists. */
static xg_status check_tensors(xg_context *context, xg_request *request)
{
    operand_summary seen;
    seen.typed_by = NULL;
    seen.device_dtypes = 0;
    seen.converted = -1;
    seen.may_be_wide = 0;
    request->outputs = 0;
    int may_be_null = request->attributes.count ? XG_OPTIONAL : XG_OPTIONAL | XG_LIST;
#pragma GCC unroll 6
    for (int i = 0; i < XG_MAX_OPERANDS; i++) {
        const xg_parameter *parameter = &request->operation->signature->parameters[i];
        if (!parameter->name)
            break;
        seen.spans[i] = (xg_span){0};
        if ((request->tensors[i] || !(parameter->traits & may_be_null)) &&
            check_operand(context, request, i, &seen) != XG_OK)
            return XG_ERROR_INVALID_ARGUMENT;
    }
    uint32_t outputs = request->outputs;
    xg_error *error = xg_context_error(context);
    xg_status status = check_wide_dtypes(request, &seen, error);
    if (status == XG_OK)
        status = check_support(context, request, &seen);
    if (status == XG_OK)
        status = request->operation->check(request, error);
    return status == XG_OK ? check_overlap(request, outputs, seen.spans, error) : status;
}

xg_request xg_request_entry(const xg_request *request, size_t index)
{
    xg_request entry = *request;
    for (int i = 0; i < XG_MAX_OPERANDS; i++)
        if (xg_has_trait(&request->operation->signature->parameters[i], XG_LIST))
            entry.tensors[i] += index;
    return entry;
}

xg_status xg_check_request(xg_context *context, xg_request *request)
{
    xg_status status = check_tensors(context, request);
    size_t index = 0;
    while (status == XG_OK && ++index < request->attributes.count) {
        xg_request entry = xg_request_entry(request, index);
        status = check_tensors(context, &entry);
    }
    if (status != XG_OK && request->attributes.count)
        xg_append(xg_context_error(context), " (while checking entry %zu of the list)", index);
    return status;
}
