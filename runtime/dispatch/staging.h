/* Moving elements between views, wherever they are. */
#ifndef XG_RUNTIME_STAGING_H
#define XG_RUNTIME_STAGING_H

#include "runtime/dispatch/frame.h"

/* Room for one element that is passed by value. */
typedef struct xg_scalar {
    _Alignas(XG_MAX_WIDTH) unsigned char bytes[XG_MAX_WIDTH];
} xg_scalar;

/* Whether kernels can't reach this view as it is. */
static inline bool xg_needs_staging(const xg_frame *frame, const xg_tensor *view)
{
    return !frame->context->device->host && xg_is_host(view->device);
}

static inline bool xg_is_host_scalar(const xg_tensor *view)
{
    return view->rank == 0 && xg_is_host(view->device);
}

/* Converts a host scalar into storage, and returns a view of that for a kernel to take by value. */
xg_tensor xg_stage_constant(xg_frame *frame, const xg_tensor *scalar, xg_dtype dtype, xg_scalar *storage);

/* A device temporary to stand in for a host view: the same shape, order of axes and zero strides, but
 * gapless. Its contents are unspecified. */
xg_tensor xg_stage_twin(xg_frame *frame, const xg_tensor *host);

/* target = source, as xg_copy does it, for views that have been checked. */
void xg_frame_copy(xg_frame *frame, const xg_tensor *source, const xg_tensor *target);

/* The view itself if it is row-major, else such a copy of it. */
xg_tensor xg_frame_row_major(xg_frame *frame, const xg_tensor *view);

#endif
