/* What cross_entropy's rule and the launch of its fused kernels share. */
#ifndef XG_OPS_CROSS_ENTROPY_H
#define XG_OPS_CROSS_ENTROPY_H

#include "ops/along.h"

enum { X, LABELS, LOSS_GRAD, LOSS, X_GRAD };

/* The op itself lacks loss_grad and x_grad, so its loss comes earlier. */
enum { FORWARD_LOSS = 2 };

static inline bool is_gradient(const xg_request *request)
{
    return request->tensors[X_GRAD] != NULL;
}

static inline int loss_index(const xg_request *request)
{
    return is_gradient(request) ? LOSS : FORWARD_LOSS;
}

/* Returns `value`, which broadcasts to `labels`, in its compute dtype and with one element for each slice
 * of x, the axis being kept as 1. */
static inline xg_value *per_slice(xg_scope *s, xg_value *value, const xg_tensor *labels, const xg_tensor *x,
                                  int axis)
{
    xg_shape kept = xg_reduced_shape(x, axis, true);
    return xg_reshape(s, xg_broadcast(s, xg_widen(s, value), labels->rank, labels->shape), kept.rank,
                      kept.extents);
}

static inline xg_value *ignored_among(xg_scope *s, xg_value *labels, const xg_attributes *attributes)
{
    if (attributes->flags & XG_LOSS_IGNORE)
        return xg_equal(s, labels, xg_integer(s, attributes->ignore));
    return xg_broadcast(s, xg_constant(s, XG_BOOL, false), labels->tensor.rank, labels->tensor.shape);
}

/* Returns the number that XG_LOSS_MEAN divides by. The elements of `ignored` add up to the number of
 * ignored slices. */
static inline xg_value *mean_divisor(xg_scope *s, int64_t slices, xg_value *ignored)
{
    xg_value *count =
        xg_subtract(s, xg_integer(s, slices), xg_sum_to(s, xg_widen(s, ignored), 0, ignored->tensor.shape));
    return xg_replace(s, count, xg_is(s, count, 0), 1);
}

/* Launches the fused kernel of the op or of its gradient. */
void xg_fused_cross_entropy(xg_frame *frame, xg_request *request);

#endif
