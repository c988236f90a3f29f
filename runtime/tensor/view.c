#include "runtime/tensor/view.h"

#include <inttypes.h>

#define INVALID(error, ...)                                                                                \
    (xg_fail(error, XG_ERROR_INVALID_ARGUMENT, __VA_ARGS__), XG_ERROR_INVALID_ARGUMENT)

xg_status xg_check_shape(int rank, const int64_t *shape, const char *name, xg_error *error)
{
    if (rank < 0 || rank > XG_MAX_RANK)
        return INVALID(error, "%s has rank %d, outside 0 to %d", name, rank, XG_MAX_RANK);
    if (rank > 0 && !shape)
        return INVALID(error, "%s has rank %d, but its extents are NULL", name, rank);
    for (int axis = 0; axis < rank; axis++)
        if (shape[axis] < 0)
            return INVALID(error, "%s %s has a negative extent", name, xg_format_shape(rank, shape).text);
    if (xg_product(rank, shape) < 0)
        return INVALID(error, "%s %s has more elements than 64 bits can count", name,
                       xg_format_shape(rank, shape).text);
    return XG_OK;
}

xg_status xg_resolve_shape(const xg_tensor *view, int rank, const int64_t *shape, xg_shape *resolved,
                           xg_error *error)
{
    *resolved = (xg_shape){.rank = rank};
    int64_t *unknown = NULL;
    for (int axis = 0; shape && rank <= XG_MAX_RANK && axis < rank; axis++) {
        resolved->extents[axis] = shape[axis];
        if (shape[axis] == -1 && !unknown)
            *(unknown = &resolved->extents[axis]) = 1;
    }
    if (xg_check_shape(rank, shape ? resolved->extents : NULL, "shape", error) != XG_OK)
        return XG_ERROR_INVALID_ARGUMENT;
    int64_t count = xg_count(view), known = xg_product(rank, resolved->extents);
    if (unknown ? known == 0 || count % known != 0 : known != count)
        return INVALID(error, "the %" PRId64 " elements of %s don't make shape %s", count,
                       XG_SHAPE_TEXT(view), xg_format_shape(rank, shape).text);
    if (unknown)
        *unknown = count / known;
    return XG_OK;
}

static xg_status check_dtype(xg_dtype dtype, const char *name, xg_error *error)
{
    return xg_is_dtype(dtype) ? XG_OK : INVALID(error, "%s has dtype %d, which is no dtype", name, dtype);
}

xg_status xg_row_major(xg_dtype dtype, int rank, const int64_t *shape, xg_tensor *view, xg_error *error)
{
    *view = (xg_tensor){0};
    xg_status status = check_dtype(dtype, "the tensor", error);
    if (status == XG_OK)
        status = xg_check_shape(rank, shape, "the tensor", error);
    if (status != XG_OK)
        return status;
    int64_t size;
    if (__builtin_mul_overflow(xg_product(rank, shape), xg_dtypes[dtype].width, &size))
        return xg_fail(error, XG_ERROR_OUT_OF_MEMORY, "%s %s has more bytes than any memory",
                       xg_dtype_name(dtype), xg_format_shape(rank, shape).text);
    *view = (xg_tensor){.size = (uint64_t)size, .dtype = dtype, .rank = rank};
    uint64_t run = 1;
    for (int axis = rank - 1; axis >= 0; axis--) {
        view->shape[axis] = shape[axis];
        view->strides[axis] = (int64_t)run;
        run *= shape[axis] ? (uint64_t)shape[axis] : 1;
    }
    return XG_OK;
}

xg_status xg_explain_view(const xg_tensor *view, const char *name, xg_view_fault fault, xg_error *error)
{
    if (!view)
        return INVALID(error, "%s is NULL", name);
    if (check_dtype(view->dtype, name, error) != XG_OK ||
        xg_check_shape(view->rank, view->shape, name, error) != XG_OK)
        return XG_ERROR_INVALID_ARGUMENT;
    xg_shape_text shape = xg_format_shape(view->rank, view->shape),
                  strides = xg_format_shape(view->rank, view->strides);
    switch (fault) {
    case XG_VIEW_MALFORMED:
        return INVALID(error, "%s has unknown flags 0x%" PRIx64, name, view->flags);
    case XG_VIEW_WITHOUT_DATA:
        return INVALID(error, "%s %s has NULL data", name, shape.text);
    case XG_VIEW_MISALIGNED:
        return INVALID(error, "%s is not aligned to %d bytes, as %s needs (its offset is %" PRIu64 ")",
                       name, xg_alignment_of(view), xg_dtype_name(view->dtype), view->offset);
    case XG_VIEW_OVERFLOWS:
        return INVALID(
            error, "%s %s with strides %s and offset %" PRIu64 " reaches further than 64 bits can count",
            name, shape.text, strides.text, view->offset);
    default:
        return INVALID(
            error, "%s %s %s with strides %s and offset %" PRIu64 " leaves its memory, of size %" PRIu64,
            name, xg_dtype_name(view->dtype), shape.text, strides.text, view->offset, view->size);
    }
}

xg_status xg_check_view(const xg_tensor *view, const char *name, xg_error *error)
{
    xg_span span;
    xg_view_fault fault = xg_measure_view(view, &span);
    return fault ? xg_explain_view(view, name, fault, error) : XG_OK;
}

xg_status xg_explain_broadcast(const xg_tensor *view, const char *name, const xg_tensor *target,
                               const char *target_name, xg_error *error)
{
    return INVALID(error, "%s %s does not broadcast to %s %s", name, XG_SHAPE_TEXT(view), target_name,
                   XG_SHAPE_TEXT(target));
}

xg_status xg_check_axis(const xg_tensor *view, const char *name, int *axis, xg_error *error)
{
    if (*axis < -view->rank || *axis >= view->rank)
        return INVALID(error, "axis %d is out of range for %s %s", *axis, name, XG_SHAPE_TEXT(view));
    if (*axis < 0)
        *axis += view->rank;
    return XG_OK;
}

xg_status xg_permute_view(const xg_tensor *tensor, const int *axes, xg_tensor *view, xg_error *error)
{
    if (!axes && tensor->rank)
        return xg_fail(error, XG_ERROR_INVALID_ARGUMENT, "axes is NULL");
    bool taken[XG_MAX_RANK] = {false};
    for (int i = 0; i < tensor->rank; i++) {
        int axis = axes[i];
        if (xg_check_axis(tensor, "tensor", &axis, error) != XG_OK)
            return XG_ERROR_INVALID_ARGUMENT;
        if (taken[axis])
            return xg_fail(error, XG_ERROR_INVALID_ARGUMENT, "axes names axis %d twice", axis);
        taken[axis] = true;
        view->shape[i] = tensor->shape[axis];
        view->strides[i] = tensor->strides[axis];
    }
    return XG_OK;
}
