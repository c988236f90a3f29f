/* Copies elements between views, of which either may be in host memory that the device can't reach. */
#ifndef XG_RUNTIME_STAGING_H
#define XG_RUNTIME_STAGING_H

#include "runtime/dispatch/frame.h"

/* This holds one element that is passed by value. */
typedef struct xg_scalar {
    _Alignas(XG_MAX_WIDTH) unsigned char bytes[XG_MAX_WIDTH];
} xg_scalar;

/* Returns whether the view is in host memory that the device's kernels can't reach. */
static inline bool xg_needs_staging(const xg_frame *frame, const xg_tensor *view)
{
    return !frame->context->device->host && xg_is_host(view->device);
}

static inline bool xg_is_host_scalar(const xg_tensor *view)
{
    return view->rank == 0 && xg_is_host(view->device);
}

/* Converts a host scalar to `dtype` in `storage`, and returns a view of that for a kernel to take by
 * value. */
xg_tensor xg_stage_constant(xg_frame *frame, const xg_tensor *scalar, xg_dtype dtype, xg_scalar *storage);

/* Returns a staging buffer for a host view: a device temporary with the same shape, order of axes and
 * zero strides, but without gaps. Its contents are unspecified. */
xg_tensor xg_staging_buffer(xg_frame *frame, const xg_tensor *host);

/* Copies as xg_copy does, between views that have been checked. */
void xg_frame_copy(xg_frame *frame, const xg_tensor *source, const xg_tensor *target);

/* Returns the view itself if it is row-major, and otherwise a row-major copy. */
xg_tensor xg_frame_row_major(xg_frame *frame, const xg_tensor *view);

#endif
