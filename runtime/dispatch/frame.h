/* The state of one call in progress: its temporaries, and its first failure.
 *
 * Once a frame has failed, whatever takes it does nothing. So steps can follow one another unchecked,
 * and one xg_frame_end cleans up after all of them.
 */
#ifndef XG_RUNTIME_FRAME_H
#define XG_RUNTIME_FRAME_H

#include "runtime/context/context.h"
#include "runtime/core/shape.h"

typedef struct xg_frame {
    xg_context *context;
    xg_status status;
    xg_block *temporaries;
    uint64_t staged_bytes;
    bool asynchronous; /* host memory may stay in use after the call */
} xg_frame;

static inline bool xg_failed(const xg_frame *frame)
{
    return frame->status != XG_OK;
}

/* Takes on a step's status, and says whether the frame can go on. */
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

/* Device memory that lasts until xg_frame_end; NULL after a failure, or for no bytes. */
void *xg_frame_scratch(xg_frame *frame, uint64_t size);

/* The same as a row-major tensor. */
xg_tensor xg_frame_temporary(xg_frame *frame, xg_dtype dtype, int rank, const int64_t *shape);

/* Releases the temporaries, in queue order, and returns the status. */
xg_status xg_frame_end(xg_frame *frame);

#endif
