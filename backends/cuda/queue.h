/* A queue of the CUDA backend, and the parts that its files share. */
#ifndef XG_CUDA_QUEUE_H
#define XG_CUDA_QUEUE_H

#include "backends/cuda/driver.h"
#include "backends/gpu/images.h"

/* The modules of one CUcontext, shared by its queues and unloaded with the last of them. */
typedef struct xg_cuda_modules xg_cuda_modules;

/* The stream in use is xg_queue.native_queue, and its context xg_queue.native_context. */
typedef struct xg_cuda_queue {
    xg_gpu_queue gpu;
    int index;
    CUdevice device;
    bool holds_primary;
    xg_cuda_modules *modules;
    xg_gpu_cache functions;
    CUstream own_stream; /* NULL if the queue began on the app's */

    /* The end of the work on an earlier stream. While that is pending, the present stream has yet to wait
     * for it, because it was being captured. */
    CUevent handover;
    bool handover_pending;
} xg_cuda_queue;

static inline xg_cuda_queue *xg_cuda_state(const xg_queue *queue)
{
    return queue->state;
}

/* modules.c. Joining loads one module, to prove that the kernels run here. Both need the context current.
 */
xg_status xg_cuda_join_modules(xg_queue *queue);
void xg_cuda_part_from_modules(xg_queue *queue);
xg_status xg_cuda_launch(xg_queue *queue, const xg_gpu_launch *launch);

/* streams.c. Whatever puts work on the stream, or waits for it, enters the context this way. */
xg_cuda_visit xg_cuda_enter_stream(xg_queue *queue);

/* streams.c: entries of xg_backend. */
xg_status xg_cuda_wait(xg_queue *queue);
xg_status xg_cuda_record_event(xg_queue *queue, void **event);
void xg_cuda_release_event(xg_queue *queue, void *event);
xg_status xg_cuda_poll_event(xg_queue *queue, void *event, bool wait, bool *reached);
xg_status xg_cuda_await_event(xg_queue *queue, void *event);
xg_status xg_cuda_time_events(xg_queue *queue, void *start, void *end, double *seconds);
xg_status xg_cuda_switch_stream(xg_queue *queue, void *stream);
uint64_t xg_cuda_capture_id(xg_queue *queue);

/* Enters the context to release something or answer a question, where a failure has no one to go to and
 * must not replace the message of an earlier one. */
static inline xg_cuda_visit xg_cuda_enter_quietly(const xg_queue *queue)
{
    xg_error unused;
    return xg_cuda_enter(queue->native_context, &unused);
}

#endif
