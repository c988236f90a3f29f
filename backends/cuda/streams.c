/* The order of work: waiting, events, stream capture, and moving from one stream to another. */
#include "backends/cuda/queue.h"

#include <stdlib.h>

/* This stands for a capture whose number the driver doesn't give. Either the capture has failed, or the
 * legacy stream was asked while a stream that synchronises with it is being captured. */
#define UNKNOWN_CAPTURE UINT64_MAX

/* An event, and the capture in which it was recorded, or 0. The driver ends a capture whose events are used
 * outside it or that waits for outside events, so this file refuses those uses. */
typedef struct marker {
    CUevent event;
    uint64_t capture;
} marker;

/* Sets *capture to a number that identifies the capture of `stream`, or to 0 if it is not being
 * captured. */
static xg_status get_capture(CUstream stream, uint64_t *capture, xg_error *error)
{
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_INVALIDATED;
    cuuint64_t id = 0;
#if CUDA_VERSION >= 13000
    CUresult result = xg_cuda.cuStreamGetCaptureInfo(stream, &status, &id, NULL, NULL, NULL, NULL);
#else
    CUresult result = xg_cuda.cuStreamGetCaptureInfo(stream, &status, &id, NULL, NULL, NULL);
#endif
    *capture = UNKNOWN_CAPTURE;
    if (result == CUDA_SUCCESS && status != CU_STREAM_CAPTURE_STATUS_INVALIDATED)
        *capture = status == CU_STREAM_CAPTURE_STATUS_ACTIVE ? id + 1 : 0;
    if (result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT)
        return XG_OK;
    return xg_cuda_check(error, "cuStreamGetCaptureInfo", result);
}

uint64_t xg_cuda_capture_id(xg_queue *queue)
{
    xg_error unused;
    uint64_t capture = 0;
    xg_cuda_visit visit = xg_cuda_enter_quietly(queue);
    if (!visit.status)
        visit.status = get_capture(queue->native_queue, &capture, &unused);
    /* A stream that cannot answer takes no work either, so the next launch reports the failure. */
    return xg_cuda_leave(visit) ? 0 : capture;
}

/* Makes `stream` wait for a pending handover, unless it is in a `capture`. A graph may not depend on work
 * outside it, so the wait is then put off until the capture has ended. */
static xg_status finish_handover(xg_queue *queue, CUstream stream, uint64_t capture)
{
    xg_cuda_queue *state = xg_cuda_state(queue);
    if (capture || !state->handover_pending)
        return XG_OK;
    xg_status status = XG_CUDA(queue->error, cuStreamWaitEvent, stream, state->handover, 0);
    state->handover_pending = status != XG_OK;
    return status;
}

xg_cuda_visit xg_cuda_enter_stream(xg_queue *queue)
{
    xg_cuda_visit visit = xg_cuda_enter(queue->native_context, queue->error);
    if (!visit.status && xg_cuda_state(queue)->handover_pending) {
        uint64_t capture;
        visit.status = get_capture(queue->native_queue, &capture, queue->error);
        if (!visit.status)
            visit.status = finish_handover(queue, queue->native_queue, capture);
    }
    return visit;
}

xg_status xg_cuda_wait(xg_queue *queue)
{
    xg_cuda_visit visit = xg_cuda_enter_stream(queue);
    if (!visit.status)
        visit.status = XG_CUDA(queue->error, cuStreamSynchronize, queue->native_queue);
    return xg_cuda_leave(visit);
}

static xg_status record(xg_queue *queue, unsigned flags, CUevent *event)
{
    xg_status status = XG_CUDA(queue->error, cuEventCreate, event, flags);
    if (status)
        return status;
    status = XG_CUDA(queue->error, cuEventRecord, *event, queue->native_queue);
    if (status)
        (void)xg_cuda.cuEventDestroy(*event);
    return status;
}

xg_status xg_cuda_record_event(xg_queue *queue, void **event)
{
    marker *made = malloc(sizeof *made);
    if (!made)
        return xg_gpu_no_host_memory(queue->error);
    xg_cuda_visit visit = xg_cuda_enter_stream(queue);
    if (!visit.status)
        visit.status = get_capture(queue->native_queue, &made->capture, queue->error);
    if (!visit.status)
        visit.status = record(queue, CU_EVENT_DEFAULT, &made->event);
    if (visit.status)
        free(made);
    else
        *event = made;
    return xg_cuda_leave(visit);
}

void xg_cuda_release_event(xg_queue *queue, void *event)
{
    marker *released = event;
    xg_cuda_visit visit = xg_cuda_enter_quietly(queue);
    (void)xg_cuda.cuEventDestroy(released->event);
    xg_cuda_leave(visit);
    free(released);
}

xg_status xg_cuda_poll_event(xg_queue *queue, void *event, bool wait, bool *reached)
{
    const marker *polled = event;
    if (polled->capture)
        return xg_fail(queue->error, XG_ERROR_INVALID_ARGUMENT,
                       "the event was recorded during a capture, where it only orders the graph's work");
    xg_cuda_visit visit = xg_cuda_enter(queue->native_context, queue->error);
    if (!visit.status) {
        CUresult result =
            wait ? xg_cuda.cuEventSynchronize(polled->event) : xg_cuda.cuEventQuery(polled->event);
        *reached = result == CUDA_SUCCESS;
        if (result != CUDA_ERROR_NOT_READY)
            visit.status =
                xg_cuda_check(queue->error, wait ? "cuEventSynchronize" : "cuEventQuery", result);
    }
    return xg_cuda_leave(visit);
}

xg_status xg_cuda_await_event(xg_queue *queue, void *event)
{
    const marker *awaited = event;
    uint64_t capture = 0;
    xg_cuda_visit visit = xg_cuda_enter_stream(queue);
    if (!visit.status)
        visit.status = get_capture(queue->native_queue, &capture, queue->error);
    if (!visit.status && capture && capture != awaited->capture)
        visit.status = xg_fail(queue->error, XG_ERROR_INVALID_ARGUMENT,
                               "the stream is being captured, and the event is from outside that capture");
    if (!visit.status)
        visit.status = XG_CUDA(queue->error, cuStreamWaitEvent, queue->native_queue, awaited->event, 0);
    return xg_cuda_leave(visit);
}

xg_status xg_cuda_time_events(xg_queue *queue, void *start, void *end, double *seconds)
{
    const marker *from = start, *to = end;
    float milliseconds = 0;
    xg_cuda_visit visit = xg_cuda_enter(queue->native_context, queue->error);
    if (!visit.status)
        visit.status = XG_CUDA(queue->error, cuEventElapsedTime, &milliseconds, from->event, to->event);
    *seconds = 1e-3 * milliseconds;
    return xg_cuda_leave(visit);
}

/* Orders the work on the stream `next` after that on the queue's present stream. */
static xg_status hand_over(xg_queue *queue, CUstream next)
{
    xg_cuda_queue *state = xg_cuda_state(queue);
    uint64_t capture, next_capture;
    xg_status status = get_capture(queue->native_queue, &capture, queue->error);
    if (!status)
        status = get_capture(next, &next_capture, queue->error);
    if (status)
        return status;

    CUevent event;
    if (!capture) {
        status = record(queue, CU_EVENT_DISABLE_TIMING, &event);
        if (status)
            return status;
        if (state->handover)
            (void)xg_cuda.cuEventDestroy(state->handover);
        state->handover = event;
        state->handover_pending = true;
    } else if (capture == next_capture && capture != UNKNOWN_CAPTURE) {
        /* The streams are two branches of one graph. A stream outside the capture has nothing to wait for,
         * since captured work has not run. */
        status = record(queue, CU_EVENT_DISABLE_TIMING, &event);
        if (status)
            return status;
        status = XG_CUDA(queue->error, cuStreamWaitEvent, next, event, 0);
        (void)xg_cuda.cuEventDestroy(event);
        return status;
    }
    return finish_handover(queue, next, next_capture);
}

xg_status xg_cuda_switch_stream(xg_queue *queue, void *stream)
{
    if (stream == queue->native_queue)
        return XG_OK;
    CUcontext context = NULL;
    xg_cuda_visit visit = xg_cuda_enter_stream(queue);
    if (!visit.status)
        visit.status = xg_cuda_context_of(stream, &context, queue->error);
    if (!visit.status && context != queue->native_context)
        visit.status = xg_fail(
            queue->error, XG_ERROR_INVALID_ARGUMENT,
            "the stream belongs to another CUDA context, or green context; create a context for it");
    if (!visit.status)
        visit.status = hand_over(queue, stream);
    if (!visit.status)
        queue->native_queue = stream;
    return xg_cuda_leave(visit);
}
