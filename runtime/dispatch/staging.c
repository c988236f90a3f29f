#include "runtime/dispatch/staging.h"

#include "runtime/core/error.h"
#include "runtime/dispatch/plan.h"

#include <stdlib.h>
#include <string.h>

static void launch_copy(xg_frame *frame, const xg_tensor *source, const xg_tensor *target)
{
    xg_plan plan;
    xg_plan_start(&plan, frame, XG_OP_COPY, target->dtype, target->rank, target->shape);
    xg_plan_bind(&plan, 0, source);
    xg_plan_bind(&plan, 1, target);
    /* A copy overwrites its target, even if that is the staging buffer of an output that accumulates. */
    plan.operands[0].flags &= XG_OPERAND_CONSTANT;
    plan.operands[1].flags = 0;
    xg_plan_simplify(&plan, 1);
    xg_plan_launch(&plan);
}

static void copy_on_host(xg_frame *frame, const xg_tensor *source, const xg_tensor *target)
{
    xg_frame host = {.context = frame->context->host, .status = frame->status};
    launch_copy(&host, source, target);
    frame->status = xg_frame_end(&host);
}

xg_tensor xg_stage_constant(xg_frame *frame, const xg_tensor *scalar, xg_dtype dtype, xg_scalar *storage)
{
    xg_tensor constant = {.data = storage->bytes, .flags = XG_TENSOR_CONSTANT, .dtype = dtype};
    *storage = (xg_scalar){0};
    if (scalar->dtype == dtype)
        memcpy(storage->bytes, (const char *)scalar->data + scalar->offset, (size_t)xg_dtypes[dtype].width);
    else
        copy_on_host(frame, scalar, &constant);
    return constant;
}

/* Returns the layout and size of the view's staging buffer, without any memory. */
static xg_tensor packed_like(const xg_tensor *view)
{
    xg_tensor packed = {.dtype = view->dtype, .rank = view->rank};
    memcpy(packed.shape, view->shape, sizeof packed.shape);
    if (xg_count(view) == 0)
        return packed;
    int axes[XG_MAX_RANK], count = xg_axes_by_stride(view, axes);
    int64_t run = 1;
    for (int i = 0; i < count; i++) {
        packed.strides[axes[i]] = run;
        run *= view->shape[axes[i]];
    }
    if (__builtin_mul_overflow(run, xg_dtypes[view->dtype].width, &packed.size))
        packed.size = UINT64_MAX;
    return packed;
}

xg_tensor xg_staging_buffer(xg_frame *frame, const xg_tensor *host)
{
    /* The transfer checks this too, but by then a refused call could have left work in the capture. */
    if (!xg_failed(frame) && !frame->asynchronous && xg_count(host))
        frame->status = xg_check_may_wait(frame->context);
    xg_tensor staging = packed_like(host);
    staging.device = frame->context->device;
    staging.data = xg_frame_scratch(frame, staging.size);
    return staging;
}

/* Returns the view with each axis of stride 0 cut to one element. */
static xg_tensor without_repeats(const xg_tensor *view)
{
    xg_tensor distinct = *view;
    for (int axis = 0; axis < view->rank; axis++)
        if (view->strides[axis] == 0)
            distinct.shape[axis] = 1;
    return distinct;
}

typedef enum transfer_direction { TO_DEVICE, TO_HOST } transfer_direction;

static void move_bytes(xg_frame *frame, transfer_direction direction, void *host, const xg_tensor *device,
                       uint64_t size, bool wait)
{
    xg_context *context = frame->context;
    if (xg_failed(frame) || (wait && !xg_succeeds(frame, xg_check_may_wait(context))))
        return;
    frame->status = direction == TO_DEVICE
                        ? context->backend->write(&context->queue, device->data, device->offset, host, size)
                        : context->backend->read(&context->queue, device->data, device->offset, host, size);
    frame->staged_bytes += size;
    if (wait && !xg_failed(frame))
        frame->status = xg_context_wait(context);
}

/* Copies between a host view and a device view that has the layout of its staging buffer. A host view
 * with another layout is packed first, so that the bytes between its elements are neither read nor
 * written. */
static void transfer(xg_frame *frame, transfer_direction direction, const xg_tensor *host,
                     const xg_tensor *device)
{
    xg_tensor packed = packed_like(host);
    if (xg_same_strides(host, &packed)) {
        move_bytes(frame, direction, (char *)host->data + host->offset, device, packed.size,
                   !frame->asynchronous);
        return;
    }
    if (xg_failed(frame))
        return;
    if (!(packed.data = xg_aligned_allocate(packed.size))) {
        frame->status = xg_no_host_memory(xg_frame_error(frame));
        return;
    }
    xg_tensor scattered = without_repeats(host), buffer = without_repeats(&packed);
    if (direction == TO_DEVICE)
        copy_on_host(frame, &scattered, &buffer);
    move_bytes(frame, direction, packed.data, device, packed.size, true);
    if (direction == TO_HOST)
        copy_on_host(frame, &buffer, &scattered);
    free(packed.data);
}

/* Returns whether `view` can itself serve as the staging buffer of `host`. */
static bool can_stage(const xg_frame *frame, const xg_tensor *view, const xg_tensor *host)
{
    xg_tensor packed = packed_like(host);
    return !xg_needs_staging(frame, view) && view->dtype == host->dtype &&
           xg_has_shape(view, host->rank, host->shape) && xg_same_strides(view, &packed);
}

static void copy_to_device(xg_frame *frame, const xg_tensor *source, const xg_tensor *target)
{
    if (xg_is_host_scalar(source)) {
        xg_scalar storage;
        xg_tensor constant = xg_stage_constant(frame, source, target->dtype, &storage);
        launch_copy(frame, &constant, target);
    } else if (!xg_needs_staging(frame, source)) {
        launch_copy(frame, source, target);
    } else if (can_stage(frame, target, source)) {
        transfer(frame, TO_DEVICE, source, target);
    } else {
        xg_tensor staging = xg_staging_buffer(frame, source);
        transfer(frame, TO_DEVICE, source, &staging);
        launch_copy(frame, &staging, target);
    }
}

void xg_frame_copy(xg_frame *frame, const xg_tensor *source, const xg_tensor *target)
{
    if (xg_failed(frame) || xg_count(target) == 0)
        return;
    if (!xg_needs_staging(frame, target)) {
        copy_to_device(frame, source, target);
    } else if (can_stage(frame, source, target)) {
        transfer(frame, TO_HOST, target, source);
    } else {
        xg_tensor staging = xg_staging_buffer(frame, target);
        copy_to_device(frame, source, &staging);
        transfer(frame, TO_HOST, target, &staging);
    }
}

xg_tensor xg_frame_row_major(xg_frame *frame, const xg_tensor *view)
{
    if (xg_is_row_major(view))
        return *view;
    xg_tensor copy = xg_frame_temporary(frame, view->dtype, view->rank, view->shape);
    xg_frame_copy(frame, view, &copy);
    return copy;
}
