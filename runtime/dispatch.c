#include "runtime/dispatch.h"

#include "runtime/staging.h"

static bool has_primitives(const xg_device *device, xg_dtype dtype)
{
    const xg_dtype computed[] = {XG_INT64, xg_dtypes[dtype].compute};
    for (size_t i = 0; i < sizeof computed / sizeof *computed; i++)
        for (xg_op op = XG_OP_SCAN; op <= XG_OP_MAP; op++)
            if (!xg_find_kernel(device, op, computed[i]))
                return false;
    return xg_find_kernel(device, XG_OP_COPY, dtype) && xg_find_kernel(device, XG_OP_MAP, dtype) &&
           xg_find_kernel(device, XG_OP_GATHER, dtype) && xg_find_kernel(device, XG_OP_SCATTER, dtype);
}

static bool tries_fused(const xg_context *context, const xg_operation *operation, xg_dtype dtype)
{
    return (context->options.kernels != XG_KERNELS_COMPOSITE || !operation->rule) &&
           xg_find_kernel(context->device, operation->op, dtype);
}

static bool allows_rule(const xg_context *context, const xg_operation *operation)
{
    return context->options.kernels != XG_KERNELS_FUSED && operation->rule;
}

bool xg_can_run(const xg_context *context, const xg_operation *operation, xg_dtype dtype)
{
    return xg_dtype_in(dtype, operation->dtypes) &&
           (tries_fused(context, operation, dtype) ||
            (allows_rule(context, operation) && has_primitives(context->device, dtype)));
}

/* Returns which kernel ran. */
static const char *compute(xg_frame *frame, xg_request *request)
{
    const xg_context *context = frame->context;
    const xg_operation *operation = request->operation;
    if (xg_failed(frame))
        return "none";
    if (tries_fused(context, operation, request->dtype)) {
        operation->fused(frame, request);
        if (frame->status != XG_DECLINED)
            return "fused";
        frame->status = XG_OK;
    }
    if (allows_rule(context, operation)) {
        xg_run_rule(frame, request);
        return "composite";
    }
    frame->status =
        xg_fail(xg_frame_error(frame), XG_ERROR_UNSUPPORTED, "%s has no fused kernel for this %s call%s",
                context->device->id, xg_dtypes[request->dtype].name,
                operation->rule ? ", and the context allows no other" : "");
    return "none";
}

/* What stands in for operands that kernels can't reach. */
typedef struct stand_ins {
    xg_tensor views[XG_MOST_OPERANDS];
    bool to_download[XG_MOST_OPERANDS];
    xg_scalar constant;
} stand_ins;

static void stage(xg_frame *frame, xg_request *request, stand_ins *staged)
{
    for (int i = 0; i < XG_MOST_OPERANDS; i++) {
        const xg_parameter *parameter = &request->operation->parameters[i];
        const xg_tensor *view = request->tensors[i];
        staged->to_download[i] = false;
        if (!view || xg_has_trait(parameter, XG_UNSTAGED))
            continue;
        if (xg_has_trait(parameter, XG_BY_VALUE) && xg_is_host_scalar(view)) {
            staged->views[i] = xg_stage_constant(frame, view, request->dtype, &staged->constant);
            request->tensors[i] = &staged->views[i];
        } else if (xg_needs_staging(frame, view)) {
            staged->views[i] = xg_stage_twin(frame, view);
            staged->views[i].flags = view->flags;
            staged->to_download[i] = xg_has_trait(parameter, XG_OUTPUT);
            if (!staged->to_download[i] || view->flags & XG_TENSOR_ACCUMULATE)
                xg_frame_copy(frame, view, &staged->views[i]);
            request->tensors[i] = &staged->views[i];
        }
    }
}

static bool writes_host_memory(const xg_request *request)
{
    for (int i = 0; i < XG_MOST_OPERANDS; i++)
        if (request->tensors[i] && xg_has_trait(&request->operation->parameters[i], XG_OUTPUT) &&
            xg_is_host(request->tensors[i]->device))
            return true;
    return false;
}

static bool has_output(const xg_request *request)
{
    for (int i = XG_MOST_OPERANDS - 1; i >= 0; i--)
        if (request->tensors[i] && xg_has_trait(&request->operation->parameters[i], XG_OUTPUT))
            return true;
    return false;
}

static const char *run(xg_frame *frame, const xg_request *request)
{
    if (!has_output(request))
        return "none";
    xg_request on_device = *request;
    stand_ins staged;
    stage(frame, &on_device, &staged);
    const char *kernel = compute(frame, &on_device);
    for (int i = 0; i < XG_MOST_OPERANDS; i++)
        if (staged.to_download[i])
            xg_frame_copy(frame, &staged.views[i], request->tensors[i]);
    if (frame->context->deferred.armed && !xg_failed(frame) && !frame->asynchronous &&
        writes_host_memory(request))
        frame->status = xg_deferred_collect(frame->context);
    return kernel;
}

xg_status xg_dispatch_in_turn(xg_context *context, xg_request *request)
{
    xg_frame frame = {.context = context, .asynchronous = request->asynchronous};
    frame.status = xg_check_request(context, request);
    const char *kernel = xg_failed(&frame) ? NULL : run(&frame, request);
    if (context->options.trace > 0)
        xg_trace(&frame, request, kernel);
    return xg_frame_end(&frame);
}

xg_status xg_dispatch(xg_context *context, xg_request *request)
{
    const char *function = request->operation->function;
    xg_status status = xg_context_enter(context, function);
    return status != XG_OK ? status
                           : xg_context_leave(context, function, xg_dispatch_in_turn(context, request));
}
