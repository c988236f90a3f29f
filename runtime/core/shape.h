/* Arithmetic on shapes and strides. Every tensor passed here must be a valid view. */
#ifndef XG_RUNTIME_SHAPE_H
#define XG_RUNTIME_SHAPE_H

#include "runtime/core/dtype.h"

typedef struct xg_shape {
    int rank;
    int64_t extents[XG_MAX_RANK];
} xg_shape;

xg_shape xg_shape_of(const xg_tensor *tensor);

/* Returns the product of the extents, which must not be negative, or -1 if it overflows. */
static inline int64_t xg_product(int rank, const int64_t *extents)
{
    int64_t product = 1;
    bool overflow = false;
    for (int axis = 0; axis < rank; axis++) {
        if (extents[axis] == 0)
            return 0;
        overflow |= __builtin_mul_overflow(product, extents[axis], &product);
    }
    return overflow ? -1 : product;
}

static inline int64_t xg_count(const xg_tensor *tensor)
{
    return xg_product(tensor->rank, tensor->shape);
}

/* Returns the tensor's extent along `axis` once it is padded in front with 1s to `rank`, as broadcasting
 * does. */
static inline int64_t xg_aligned_extent(const xg_tensor *tensor, int rank, int axis)
{
    int own = axis - (rank - tensor->rank);
    return own >= 0 ? tensor->shape[own] : 1;
}

static inline uint64_t xg_magnitude(int64_t stride)
{
    return stride < 0 ? -(uint64_t)stride : (uint64_t)stride;
}

bool xg_has_shape(const xg_tensor *tensor, int rank, const int64_t *extents);

static inline bool xg_broadcasts_to(const xg_tensor *tensor, int rank, const int64_t *extents)
{
    if (tensor->rank > rank)
        return false;
    for (int axis = 0; axis < tensor->rank; axis++)
        if (tensor->shape[axis] != extents[rank - tensor->rank + axis] && tensor->shape[axis] != 1)
            return false;
    return true;
}

/* Widens `shape` so that the tensor broadcasts to it too. Returns false if no shape serves both. */
bool xg_broadcast_with(xg_shape *shape, const xg_tensor *tensor);

/* Returns whether two views of one shape have equal strides along every axis of more than one element. */
bool xg_same_strides(const xg_tensor *a, const xg_tensor *b);
bool xg_is_row_major(const xg_tensor *tensor);

/* Lists the axes whose extent is above 1 and whose stride is not 0, by rising magnitude of stride.
 * Returns their number. */
int xg_axes_by_stride(const xg_tensor *tensor, int axes[XG_MAX_RANK]);

/* Returns whether the elements leave no gap between the lowest and the highest. */
bool xg_is_dense(const xg_tensor *tensor);

/* Gives the view another shape with as many elements. Returns false, and changes nothing, if that needs
 * a copy. */
bool xg_restride(xg_tensor *view, int rank, const int64_t *extents);

/* Repeats the view, with zero strides, to fill a shape that it broadcasts to. */
void xg_expand(xg_tensor *view, int rank, const int64_t *extents);

/* Keeps the `count` indices start, start + step, ... along `axis`. All of them must exist. */
void xg_narrow(xg_tensor *view, int axis, int64_t start, int64_t count, int64_t step);

/* A shape as text, such as "[4, 5]". It is returned by value so that it can be an argument of xg_fail. */
typedef struct xg_shape_text {
    char text[XG_MAX_RANK * 22 + 3];
} xg_shape_text;

xg_shape_text xg_format_shape(int rank, const int64_t *extents);

#define XG_SHAPE_TEXT(tensor) (xg_format_shape((tensor)->rank, (tensor)->shape).text)

#endif
