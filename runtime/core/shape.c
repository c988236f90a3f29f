#include "runtime/core/shape.h"

#include <inttypes.h>
#include <string.h>

xg_shape xg_shape_of(const xg_tensor *tensor)
{
    xg_shape shape = {.rank = tensor->rank};
    memcpy(shape.extents, tensor->shape, (size_t)tensor->rank * sizeof *shape.extents);
    return shape;
}

bool xg_has_shape(const xg_tensor *tensor, int rank, const int64_t *extents)
{
    return tensor->rank == rank && memcmp(tensor->shape, extents, (size_t)rank * sizeof *extents) == 0;
}

bool xg_broadcast_with(xg_shape *shape, const xg_tensor *tensor)
{
    xg_shape wider = {.rank = shape->rank > tensor->rank ? shape->rank : tensor->rank};
    for (int axis = 0, own = shape->rank - wider.rank; axis < wider.rank; axis++, own++) {
        int64_t a = own >= 0 ? shape->extents[own] : 1, b = xg_aligned_extent(tensor, wider.rank, axis);
        if (a != b && a != 1 && b != 1)
            return false;
        wider.extents[axis] = a == 1 ? b : a;
    }
    *shape = wider;
    return true;
}

bool xg_same_strides(const xg_tensor *a, const xg_tensor *b)
{
    for (int axis = 0; axis < a->rank; axis++)
        if (a->shape[axis] > 1 && a->strides[axis] != b->strides[axis])
            return false;
    return true;
}

bool xg_is_row_major(const xg_tensor *tensor)
{
    if (xg_count(tensor) == 0)
        return true;
    int64_t run = 1;
    for (int axis = tensor->rank - 1; axis >= 0; run *= tensor->shape[axis--])
        if (tensor->shape[axis] > 1 && tensor->strides[axis] != run)
            return false;
    return true;
}

int xg_axes_by_stride(const xg_tensor *tensor, int axes[XG_MAX_RANK])
{
    int count = 0;
    for (int axis = tensor->rank - 1; axis >= 0; axis--) {
        uint64_t size = xg_magnitude(tensor->strides[axis]);
        if (tensor->shape[axis] < 2 || size == 0)
            continue;
        int at = count++;
        for (; at > 0 && xg_magnitude(tensor->strides[axes[at - 1]]) > size; at--)
            axes[at] = axes[at - 1];
        axes[at] = axis;
    }
    return count;
}

bool xg_is_dense(const xg_tensor *tensor)
{
    int axes[XG_MAX_RANK], count = xg_axes_by_stride(tensor, axes);
    uint64_t covered = 1;
    for (int i = 0; i < count; i++) {
        uint64_t step = xg_magnitude(tensor->strides[axes[i]]);
        if (step > covered)
            return false;
        covered += step * (uint64_t)(tensor->shape[axes[i]] - 1);
    }
    return true;
}

bool xg_restride(xg_tensor *view, int rank, const int64_t *extents)
{
    int64_t strides[XG_MAX_RANK] = {0};
    /* From the innermost axis out, new axes are cut from a run of `left` elements that lie `step` apart.
     * If the run is too short for an axis, the next old axis must continue the run. */
    int64_t left = 1, step = 1;
    int old = view->rank;
    for (int axis = xg_count(view) ? rank - 1 : -1; axis >= 0; axis--) {
        while (left % extents[axis] != 0) {
            if (view->shape[--old] == 1)
                continue;
            if (left == 1)
                step = view->strides[old];
            else if ((uint64_t)view->strides[old] != (uint64_t)step * (uint64_t)left)
                return false;
            left *= view->shape[old];
        }
        strides[axis] = step;
        step = (int64_t)((uint64_t)step * (uint64_t)extents[axis]);
        left /= extents[axis];
    }
    view->rank = rank;
    memmove(view->shape, extents, (size_t)rank * sizeof *extents);
    memcpy(view->strides, strides, sizeof strides);
    return true;
}

void xg_expand(xg_tensor *view, int rank, const int64_t *extents)
{
    for (int axis = rank - 1, own = view->rank - 1; axis >= 0; axis--, own--) {
        view->strides[axis] = own >= 0 && view->shape[own] == extents[axis] ? view->strides[own] : 0;
        view->shape[axis] = extents[axis];
    }
    view->rank = rank;
}

void xg_narrow(xg_tensor *view, int axis, int64_t start, int64_t count, int64_t step)
{
    /* The arithmetic is unsigned, since an empty view's strides are never checked and may be anything. */
    uint64_t stride = (uint64_t)view->strides[axis];
    view->shape[axis] = count;
    if (count > 0)
        view->offset += (uint64_t)start * stride * (uint64_t)xg_dtypes[view->dtype].width;
    /* An offset can't be negative. It becomes so only where data is an address, so the address moves
     * instead. */
    if (view->offset > INT64_MAX) {
        view->data = (void *)((uintptr_t)view->data + view->offset);
        view->offset = 0;
    }
    if (count > 1)
        view->strides[axis] = (int64_t)(stride * (uint64_t)step);
}

xg_shape_text xg_format_shape(int rank, const int64_t *extents)
{
    xg_shape_text shape = {"["};
    size_t used = 1;
    for (int axis = 0; axis < rank; axis++)
        used += (size_t)snprintf(shape.text + used, sizeof shape.text - used, "%s%" PRId64,
                                 axis ? ", " : "", extents[axis]);
    shape.text[used] = ']';
    return shape;
}
