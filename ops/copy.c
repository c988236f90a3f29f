/* The public copies: within a context, asynchronous, between two contexts, and out of a tape. */
#include "ops/table.h"
#include "runtime/autodiff/tape.h"
#include "runtime/core/error.h"
#include "runtime/dispatch/staging.h"
#include "runtime/tensor/view.h"

#include <stdlib.h>

enum { SOURCE, TARGET };

static xg_status check(xg_request *request, xg_error *error)
{
    for (int i = SOURCE; request->asynchronous && i <= TARGET; i++)
        if (xg_is_host(request->tensors[i]->device) && !xg_is_row_major(request->tensors[i]))
            return xg_fail(
                error, XG_ERROR_INVALID_ARGUMENT, "%s %s is in host memory, and so must be row-major",
                request->operation->signature->parameters[i].name, XG_SHAPE_TEXT(request->tensors[i]));
    return xg_check_broadcast(request, SOURCE, TARGET, error);
}

static void copy(xg_frame *frame, xg_request *request)
{
    if (xg_count(request->tensors[TARGET]))
        frame->kernel = "fused";
    xg_frame_copy(frame, request->tensors[SOURCE], request->tensors[TARGET]);
}

const xg_operation xg_copy_operation = {
    .signature = &xg_copy_signature,
    .check = check,
    .fused = copy,
    .stages_operands = true,
};

xg_status xg_copy(xg_context *context, const xg_tensor *source, const xg_tensor *target)
{
    return xg_dispatch(context, &(xg_request){&xg_copy_operation, .tensors = {source, target}});
}

xg_status xg_copy_async(xg_context *context, const xg_tensor *source, const xg_tensor *target)
{
    xg_request request = {&xg_copy_operation, .tensors = {source, target}, .asynchronous = true};
    xg_status status = xg_context_enter(context, __func__);
    return status != XG_OK ? status
                           : xg_context_leave(context, __func__, xg_dispatch_locked(context, &request));
}

/* Makes the `later` context's future work wait for what `earlier` has queued so far. If `later` is NULL,
 * the host waits. */
static xg_status order_after(xg_context *earlier, xg_context *later)
{
    xg_event *event;
    xg_status status = xg_event_create(earlier, &event);
    if (status == XG_OK)
        status = xg_event_record(event);
    if (status == XG_OK)
        status = later ? xg_context_wait_event(later, event) : xg_event_synchronize(event);
    xg_event_destroy(event);
    return status;
}

static xg_status copy_on_one_device(xg_context *from, const xg_tensor *source, xg_context *to,
                                    const xg_tensor *target)
{
    xg_status status = order_after(from, to);
    if (status == XG_OK)
        status = xg_copy(to, source, target);
    return status == XG_OK ? order_after(to, from) : status;
}

/* `worker` does the copy. The `idle` context is waited for, since it may have an asynchronous copy
 * pending on the host operand. */
static xg_status copy_with_host(xg_context *worker, xg_context *idle, const xg_tensor *source,
                                const xg_tensor *target)
{
    xg_status status = order_after(idle, NULL);
    return status == XG_OK ? xg_copy(worker, source, target) : status;
}

static xg_status copy_through_host(xg_context *from, const xg_tensor *source, xg_context *to,
                                   const xg_tensor *target)
{
    xg_error error;
    xg_tensor buffer;
    xg_status status = xg_row_major(source->dtype, source->rank, source->shape, &buffer, &error);
    if (status == XG_OK && buffer.size && !(buffer.data = xg_aligned_allocate(buffer.size)))
        status = xg_no_host_memory(&error);
    if (status != XG_OK)
        return xg_publish("xg_copy_between", status, &error);
    status = xg_copy(from, source, &buffer);
    if (status == XG_OK)
        status = xg_copy(to, &buffer, target);
    free(buffer.data);
    return status;
}

static xg_status choose_route(xg_context *from, const xg_tensor *source, xg_context *to,
                              const xg_tensor *target)
{
    if (xg_is_host(source->device))
        return copy_with_host(to, from, source, target);
    if (xg_is_host(target->device))
        return copy_with_host(from, to, source, target);
    if (from->device == to->device && from->queue.native_context == to->queue.native_context)
        return copy_on_one_device(from, source, to, target);
    return copy_through_host(from, source, to, target);
}

xg_status xg_copy_between(xg_context *source_context, const xg_tensor *source, xg_context *target_context,
                          const xg_tensor *target)
{
    if (!source_context || !target_context)
        return xg_refuse(__func__, "%s_context is NULL", source_context ? "target" : "source");
    xg_error error;
    xg_status status = xg_check_view(source, "source", &error);
    if (status == XG_OK)
        status = xg_check_view(target, "target", &error);
    if (status == XG_OK && (status = choose_route(source_context, source, target_context, target)) != XG_OK)
        xg_fail(&error, status, "%s", xg_last_error());
    return xg_publish(__func__, status, &error);
}

xg_status xg_tape_read(xg_tape *tape, xg_value *value, const xg_tensor *target)
{
    xg_scope *s = XG_STEP_BEGIN(tape, value);
    if (s) {
        xg_scope_call(s, (xg_request){&xg_copy_operation, .tensors = {&value->tensor, target}});
        xg_step_end(tape, NULL);
    }
    return xg_tape_status(tape);
}
