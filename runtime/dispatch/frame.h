/* A frame is the state of one call in progress: its temporaries, and its first failure.
 *
 * Once a frame has failed, every function that takes it does nothing. So steps can follow one another
 * unchecked, and one xg_frame_end cleans up after all of them. */
#ifndef XG_RUNTIME_FRAME_H
#define XG_RUNTIME_FRAME_H

#include "runtime/context/context.h"
#include "runtime/core/shape.h"

typedef struct xg_frame {
    xg_context *context;
    xg_status status;
    xg_block *temporaries;
    uint64_t staged_bytes;
    const char *kernel;     /* what has run, for the trace: "none", "fused" or "composite" */
    bool asynchronous;      /* Host memory may stay in use after the call returns. */
    bool traces_primitives; /* It is a tape's, whose arithmetic is traced launch by launch. */
} xg_frame;

static inline bool xg_failed(const xg_frame *frame)
{
    return frame->status != XG_OK;
}

/* Keeps a step's `status`, unless the frame has failed already, and returns whether the frame can go on. */
static inline bool xg_succeeds(xg_frame *frame, xg_status status)
{
    if (!xg_failed(frame))
        frame->status = status;
    return !xg_failed(frame);
}

static inline xg_error *xg_frame_error(const xg_frame *frame)
{
    return xg_context_error(frame->context);
}

/* Returns `size` bytes of device memory that last until xg_frame_end, or NULL after a failure or for
 * size 0. */
void *xg_frame_scratch(xg_frame *frame, uint64_t size);

/* Returns a row-major tensor over such memory. */
xg_tensor xg_frame_temporary(xg_frame *frame, xg_dtype dtype, int rank, const int64_t *shape);

/* Follows work that may have set the deferred record. The cpu's work is done by then, so it reports the
 * error at once, before any further output is written. */
static inline void xg_collect_on_host(xg_frame *frame)
{
    if (frame->context->deferred.armed && frame->context->device->host && !xg_failed(frame))
        frame->status = xg_deferred_collect(frame->context);
}

/* Releases the temporaries, in queue order, and returns the frame's status. */
xg_status xg_frame_end(xg_frame *frame);

#endif
