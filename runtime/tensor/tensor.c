/* The public helpers that make one view from another. */
#include "runtime/core/error.h"
#include "runtime/device/registry.h"
#include "runtime/tensor/view.h"

#include <inttypes.h>

/* The zeroed view has no dtype, so every call refuses it. */
static xg_tensor view_or_failure(const char *function, xg_status status, const xg_tensor *view,
                                 const xg_error *error)
{
    return xg_publish(function, status, error) == XG_OK ? *view : (xg_tensor){0};
}

static xg_tensor wrap(const char *function, const xg_device *device, void *data, xg_dtype dtype, int rank,
                      const int64_t *shape)
{
    xg_error error;
    xg_tensor view;
    xg_status status = xg_row_major(dtype, rank, shape, &view, &error);
    view.data = data;
    view.device = device;
    return view_or_failure(function, status, &view, &error);
}

xg_tensor xg_host_tensor(const void *data, xg_dtype dtype, int rank, const int64_t *shape)
{
    return wrap(__func__, NULL, (void *)data, dtype, rank, shape);
}

xg_tensor xg_device_tensor(const xg_device *device, void *data, xg_dtype dtype, int rank,
                           const int64_t *shape)
{
    return wrap(__func__, device, data, dtype, rank, shape);
}

int64_t xg_tensor_elements(const xg_tensor *tensor)
{
    xg_error error;
    return tensor && xg_check_shape(tensor->rank, tensor->shape, "", &error) == XG_OK ? xg_count(tensor)
                                                                                      : -1;
}

static xg_status copy_checked(const xg_tensor *tensor, xg_tensor *view, xg_error *error)
{
    xg_status status = xg_check_view(tensor, "tensor", error);
    *view = status == XG_OK ? *tensor : (xg_tensor){0};
    return status;
}

xg_tensor xg_tensor_reshape(const xg_tensor *tensor, int rank, const int64_t *shape)
{
    xg_error error;
    xg_tensor view;
    xg_shape resolved;
    xg_status status = copy_checked(tensor, &view, &error);
    if (status == XG_OK)
        status = xg_resolve_shape(&view, rank, shape, &resolved, &error);
    if (status == XG_OK && !xg_restride(&view, rank, resolved.extents))
        status = xg_fail(&error, XG_ERROR_INVALID_ARGUMENT,
                         "tensor %s with strides %s can't become %s without a copy", XG_SHAPE_TEXT(&view),
                         xg_format_shape(view.rank, view.strides).text, xg_format_shape(rank, shape).text);
    return view_or_failure(__func__, status, &view, &error);
}

xg_tensor xg_tensor_permute(const xg_tensor *tensor, const int *axes)
{
    xg_error error;
    xg_tensor view;
    xg_status status = copy_checked(tensor, &view, &error);
    if (status == XG_OK)
        status = xg_permute_view(tensor, axes, &view, &error);
    return view_or_failure(__func__, status, &view, &error);
}

static xg_status slice(xg_tensor *view, int axis, int64_t start, int64_t stop, int64_t step,
                       xg_error *error)
{
    if (step == 0)
        return xg_fail(error, XG_ERROR_INVALID_ARGUMENT, "step is 0");
    int64_t low = step > 0 ? start : stop, high = step > 0 ? stop : start, min_index = step > 0 ? 0 : -1;
    if (low < min_index || low > high || high > view->shape[axis] + min_index)
        return xg_fail(error, XG_ERROR_INVALID_ARGUMENT,
                       "%" PRId64 " to %" PRId64 " by %" PRId64 " is no range along axis %d of tensor %s",
                       start, stop, step, axis, XG_SHAPE_TEXT(view));
    uint64_t length = (uint64_t)(high - low);
    xg_narrow(view, axis, start, length ? (int64_t)((length - 1) / xg_magnitude(step) + 1) : 0, step);
    return XG_OK;
}

xg_tensor xg_tensor_slice(const xg_tensor *tensor, int axis, int64_t start, int64_t stop, int64_t step)
{
    xg_error error;
    xg_tensor view;
    xg_status status = copy_checked(tensor, &view, &error);
    if (status == XG_OK)
        status = xg_check_axis(&view, "tensor", &axis, &error);
    if (status == XG_OK)
        status = slice(&view, axis, start, stop, step, &error);
    return view_or_failure(__func__, status, &view, &error);
}

xg_tensor xg_tensor_broadcast(const xg_tensor *tensor, int rank, const int64_t *shape)
{
    xg_error error;
    xg_tensor view;
    xg_status status = copy_checked(tensor, &view, &error);
    if (status == XG_OK)
        status = xg_check_shape(rank, shape, "shape", &error);
    if (status == XG_OK && !xg_broadcasts_to(&view, rank, shape))
        status = xg_fail(&error, XG_ERROR_INVALID_ARGUMENT, "tensor %s does not broadcast to %s",
                         XG_SHAPE_TEXT(&view), xg_format_shape(rank, shape).text);
    if (status == XG_OK)
        xg_expand(&view, rank, shape);
    return view_or_failure(__func__, status, &view, &error);
}
