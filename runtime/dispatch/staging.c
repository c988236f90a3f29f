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
    /* Staging moves an accumulating output's contents like any others. */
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

/* The layout of a view's twin, with its size but no memory. */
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

xg_tensor xg_stage_twin(xg_frame *frame, const xg_tensor *host)
{
    /* Here and not only at the transfer, so that a refused call leaves nothing in the capture. */
    if (!xg_failed(frame) && !frame->asynchronous && xg_count(host))
        frame->status = xg_check_may_wait(frame->context);
    xg_tensor twin = packed_like(host);
    twin.device = frame->context->device;
    twin.data = xg_frame_scratch(frame, twin.size);
    return twin;
}

/* Each distinct element once. */
static xg_tensor without_repeats(const xg_tensor *view)
{
    xg_tensor distinct = *view;
    for (int axis = 0; axis < view->rank; axis++)
        if (view->strides[axis] == 0)
            distinct.shape[axis] = 1;
    return distinct;
}

typedef enum direction { TO_DEVICE, TO_HOST } direction;

static void move_bytes(xg_frame *frame, direction way, void *host, const xg_tensor *device, uint64_t size,
                       bool wait)
{
    xg_context *context = frame->context;
    if (xg_failed(frame) || (wait && !xg_succeeds(frame, xg_check_may_wait(context))))
        return;
    frame->status = way == TO_DEVICE
                        ? context->backend->write(&context->queue, device->data, device->offset, host, size)
                        : context->backend->read(&context->queue, device->data, device->offset, host, size);
    frame->staged_bytes += size;
    if (wait && !xg_failed(frame))
        frame->status = xg_context_wait(context);
}

/* Between a host view and a device view with its twin's layout. A host view with another layout goes
 * through a buffer, so that the bytes between its elements are neither read nor written. */
static void transfer(xg_frame *frame, direction way, const xg_tensor *host, const xg_tensor *device)
{
    xg_tensor packed = packed_like(host);
    if (xg_same_strides(host, &packed)) {
        move_bytes(frame, way, (char *)host->data + host->offset, device, packed.size,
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
    if (way == TO_DEVICE)
        copy_on_host(frame, &scattered, &buffer);
    move_bytes(frame, way, packed.data, device, packed.size, true);
    if (way == TO_HOST)
        copy_on_host(frame, &buffer, &scattered);
    free(packed.data);
}

static bool is_twin_of(const xg_frame *frame, const xg_tensor *view, const xg_tensor *host)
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
    } else if (is_twin_of(frame, target, source)) {
        transfer(frame, TO_DEVICE, source, target);
    } else {
        xg_tensor twin = xg_stage_twin(frame, source);
        transfer(frame, TO_DEVICE, source, &twin);
        launch_copy(frame, &twin, target);
    }
}

void xg_frame_copy(xg_frame *frame, const xg_tensor *source, const xg_tensor *target)
{
    if (xg_failed(frame) || xg_count(target) == 0)
        return;
    if (!xg_needs_staging(frame, target)) {
        copy_to_device(frame, source, target);
    } else if (is_twin_of(frame, source, target)) {
        transfer(frame, TO_HOST, target, source);
    } else {
        xg_tensor twin = xg_stage_twin(frame, target);
        copy_to_device(frame, source, &twin);
        transfer(frame, TO_HOST, target, &twin);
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
