/* Checks the views that an app passes in. Each failure's message starts with `name`, the operand's. */
#ifndef XG_RUNTIME_VIEW_H
#define XG_RUNTIME_VIEW_H

#include "runtime/tensor/span.h"

/* Makes a row-major view with its size set and no data. It fails with XG_ERROR_OUT_OF_MEMORY if the size
 * overflows. */
xg_status xg_row_major(xg_dtype dtype, int rank, const int64_t *shape, xg_tensor *view, xg_error *error);

/* Checks that `rank` and `shape` make a shape, whose number of elements then fits in an int64_t. */
xg_status xg_check_shape(int rank, const int64_t *shape, const char *name, xg_error *error);

/* Checks a new shape for a valid view's elements, and works out the one extent that may be -1. */
xg_status xg_resolve_shape(const xg_tensor *view, int rank, const int64_t *shape, xg_shape *resolved,
                           xg_error *error);

/* Checks everything about a view that doesn't depend on its use. */
xg_status xg_check_view(const xg_tensor *view, const char *name, xg_error *error);

/* Words a fault that xg_measure_view found, and returns XG_ERROR_INVALID_ARGUMENT. */
xg_status xg_explain_view(const xg_tensor *view, const char *name, xg_view_fault fault, xg_error *error);

/* Says that `view` does not broadcast to `target`, and returns XG_ERROR_INVALID_ARGUMENT. */
xg_status xg_explain_broadcast(const xg_tensor *view, const char *name, const xg_tensor *target,
                               const char *target_name, xg_error *error);

/* Checks an axis, and turns a negative one into its index. */
xg_status xg_check_axis(const xg_tensor *view, const char *name, int *axis, xg_error *error);

/* Checks `axes`, and gives `view`, a copy of the valid `tensor`, its axes in that order. */
xg_status xg_permute_view(const xg_tensor *tensor, const int *axes, xg_tensor *view, xg_error *error);

#endif
