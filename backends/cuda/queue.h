/* A queue of the CUDA backend, and the parts that its files share. */
#ifndef XG_CUDA_QUEUE_H
#define XG_CUDA_QUEUE_H

#include "backends/cuda/driver.h"
#include "backends/gpu/images.h"

/* The modules of one CUcontext, which its queues share and the last of them unloads. */
typedef struct xg_cuda_modules xg_cuda_modules;

/* A queue's own state. The stream in use is xg_queue.native_queue, and its context is
 * xg_queue.native_context. */
typedef struct xg_cuda_queue {
    xg_gpu_queue gpu;
    int index;
    CUdevice device;
    bool retains_primary;
    xg_cuda_modules *modules;
    xg_gpu_cache functions;
    CUstream own_stream; /* NULL if the queue began on the app's stream */

    /* This event marks the end of the work on the previous stream. A stream that is being captured may not
     * wait for it, so handover_pending stays true until the present stream has done so. */
    CUevent handover;
    bool handover_pending;
} xg_cuda_queue;

static inline xg_cuda_queue *xg_cuda_state(const xg_queue *queue)
{
    return queue->state;
}

/* These are in modules.c. Retaining the modules loads one, to prove that the kernels run here. Retaining
 * and releasing both need the queue's context to be current. */
xg_status xg_cuda_retain_modules(xg_queue *queue);
void xg_cuda_release_modules(xg_queue *queue);
xg_status xg_cuda_launch(xg_queue *queue, const xg_gpu_launch *launch);

/* Enters the context and finishes any pending handover. Whatever puts work on the stream, or waits for it,
 * must enter this way. */
xg_cuda_visit xg_cuda_enter_stream(xg_queue *queue);

/* These entries of xg_backend are in streams.c. */
xg_status xg_cuda_wait(xg_queue *queue);
xg_status xg_cuda_record_event(xg_queue *queue, void **event);
void xg_cuda_release_event(xg_queue *queue, void *event);
xg_status xg_cuda_poll_event(xg_queue *queue, void *event, bool wait, bool *reached);
xg_status xg_cuda_await_event(xg_queue *queue, void *event);
xg_status xg_cuda_time_events(xg_queue *queue, void *start, void *end, double *seconds);
xg_status xg_cuda_switch_stream(xg_queue *queue, void *stream);
uint64_t xg_cuda_capture_id(xg_queue *queue);

/* Enters the context without setting the queue's error. This is for releases and queries, which cannot
 * report a failure and must not replace the message of an earlier one. */
static inline xg_cuda_visit xg_cuda_enter_quietly(const xg_queue *queue)
{
    xg_error unused;
    return xg_cuda_enter(queue->native_context, &unused);
}

#endif
