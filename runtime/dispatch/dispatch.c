#include "runtime/dispatch/dispatch.h"

#include "runtime/dispatch/staging.h"

/* Returns whether the device has every primitive that a rule on `dtype` may launch. */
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

static bool tries_fused(const xg_context *context, const xg_operation *operation, xg_dtype dtype, bool wide)
{
    xg_op op = operation->signature->op;
    return (context->options.kernels != XG_KERNELS_COMPOSITE || !operation->rule) &&
           (xg_find_kernel(context->device, op, wide ? XG_FLOAT32 : dtype) ||
            (wide && xg_find_wide_kernel(context->device, op, dtype)));
}

static bool allows_rule(const xg_context *context, const xg_operation *operation)
{
    return context->options.kernels != XG_KERNELS_FUSED && operation->rule;
}

bool xg_can_run(const xg_context *context, const xg_operation *operation, xg_dtype dtype)
{
    return xg_dtype_in(dtype, operation->signature->dtypes) &&
           (tries_fused(context, operation, dtype, false) ||
            (allows_rule(context, operation) && has_primitives(context->device, dtype)));
}

static void compute(xg_frame *frame, xg_request *request)
{
    const xg_context *context = frame->context;
    const xg_operation *operation = request->operation;
    if (xg_failed(frame))
        return;
    if (tries_fused(context, operation, request->dtype, request->wide)) {
        operation->fused(frame, request);
        if (frame->status != XG_DECLINED)
            return;
        frame->status = XG_OK;
    }
    if (allows_rule(context, operation)) {
        xg_run_rule(frame, request);
        return;
    }
    frame->status =
        xg_fail(xg_frame_error(frame), XG_ERROR_UNSUPPORTED, "%s has no fused kernel for this %s call%s",
                context->device->id, xg_dtype_name(request->dtype),
                operation->rule ? ", and the context allows no other" : "");
}

static bool is_by_value(const xg_request *request, int index)
{
    return xg_has_trait(&request->operation->signature->parameters[index], XG_BY_VALUE) &&
           xg_is_host_scalar(request->tensors[index]);
}

/* Returns a bit for each operand that kernels can't take as it is. */
static uint32_t operands_to_stage(const xg_frame *frame, const xg_request *request)
{
    uint32_t operands = 0;
    for (int i = 0; i < XG_MAX_OPERANDS; i++)
        if (request->tensors[i] &&
            (is_by_value(request, i) ||
             (xg_needs_staging(frame, request->tensors[i]) && !request->operation->stages_operands)))
            operands |= 1U << i;
    return operands;
}

/* Computes with a constant or a staging buffer in place of each operand that has a bit in `operands`. */
static void compute_staged(xg_frame *frame, const xg_request *request, uint32_t operands)
{
    xg_request staged = *request;
    xg_tensor buffers[XG_MAX_OPERANDS];
    xg_scalar constant;
    for (int i = 0; i < XG_MAX_OPERANDS; i++) {
        if (!(operands >> i & 1))
            continue;
        const xg_tensor *view = request->tensors[i];
        staged.tensors[i] = &buffers[i];
        if (is_by_value(request, i)) {
            buffers[i] = xg_stage_constant(frame, view, request->dtype, &constant);
            continue;
        }
        buffers[i] = xg_staging_buffer(frame, view);
        buffers[i].flags = view->flags;
        if (!(request->outputs >> i & 1) || view->flags & XG_TENSOR_ACCUMULATE)
            xg_frame_copy(frame, view, &buffers[i]);
    }
    compute(frame, &staged);
    for (int i = 0; i < XG_MAX_OPERANDS; i++)
        if ((operands & request->outputs) >> i & 1)
            xg_frame_copy(frame, &buffers[i], request->tensors[i]);
}

static bool has_host_output(const xg_request *request)
{
    for (int i = 0; i < XG_MAX_OPERANDS; i++)
        if (request->outputs >> i & 1 && xg_is_host(request->tensors[i]->device))
            return true;
    return false;
}

static bool writes_host_memory(const xg_request *request)
{
    for (size_t i = 1; i < request->attributes.count; i++) {
        xg_request entry = xg_request_entry(request, i);
        if (has_host_output(&entry))
            return true;
    }
    return has_host_output(request);
}

static void run(xg_frame *frame, const xg_request *request)
{
    uint32_t to_stage = operands_to_stage(frame, request);
    xg_request unstaged = *request;
    if (to_stage)
        compute_staged(frame, request, to_stage);
    else
        compute(frame, &unstaged);
    if (frame->context->deferred.armed && !xg_failed(frame) && !frame->asynchronous &&
        writes_host_memory(request))
        frame->status = xg_deferred_collect(frame->context);
}

xg_status xg_dispatch_locked(xg_context *context, xg_request *request)
{
    xg_frame frame = {.context = context, .asynchronous = request->asynchronous};
    frame.status = xg_check_request(context, request);
    if (!xg_failed(&frame)) {
        frame.kernel = "none";
        if (request->outputs)
            run(&frame, request);
    }
    if (context->options.trace > 0)
        xg_trace(&frame, request);
    return xg_frame_end(&frame);
}

xg_status xg_dispatch(xg_context *context, xg_request *request)
{
    const char *function = request->operation->signature->function;
    xg_status status = xg_context_enter(context, function);
    return status != XG_OK ? status
                           : xg_context_leave(context, function, xg_dispatch_locked(context, request));
}
