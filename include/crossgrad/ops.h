/* The ops and their gradients. docs/ops.md has the formulas, edge cases and error bounds.
 *
 * Inputs come first, then attributes, then outputs. Views are only read, and are not needed after the
 * call; the memory behind an output is overwritten whole, or added to under XG_TENSOR_ACCUMULATE.
 *
 * An operand is on the context's device or in host memory, with any strides. A call has finished with
 * host memory when it returns; device memory must live until the queue has passed the call. Data
 * operands share one dtype, a mask is XG_BOOL, and broadcasting is NumPy's.
 *
 * An output may be the very view of the input that it mirrors (x for out, out_grad for x_grad), except
 * in masked_select, p_norm and their gradients. It may overlap nothing else.
 */
#ifndef CROSSGRAD_OPS_H
#define CROSSGRAD_OPS_H

#include <crossgrad/context.h>
#include <crossgrad/tensor.h>
#include <stdbool.h>

/* Ops are numbered from 1 without gaps. */
typedef int32_t xg_op;
enum {
    XG_OP_COPY = 1,
    XG_OP_MASKED_FILL,
    XG_OP_MASKED_FILL_GRAD,
    XG_OP_MASKED_SELECT,
    XG_OP_MASKED_SELECT_GRAD,
    XG_OP_SOFTMAX,
    XG_OP_SOFTMAX_GRAD,
    XG_OP_LOGCUMSUMEXP,
    XG_OP_LOGCUMSUMEXP_GRAD,
    XG_OP_P_NORM,
    XG_OP_P_NORM_GRAD,
    XG_OP_LOG_SOFTMAX,
    XG_OP_LOG_SOFTMAX_GRAD
};

/* Returns the name of the op's function without "xg_", in static storage, or NULL for a number that is
 * no op. */
XG_API const char *xg_op_name(xg_op op);

/* Returns whether the op runs in this dtype on the context's device, under the context's choice of
 * kernels. */
XG_API bool xg_supports(const xg_context *context, xg_op op, xg_dtype dtype);

/* out = mask ? value : x, in the broadcast shape of the three. A rank-0 value in host memory may have
 * any dtype, and converts as in xg_copy. */
XG_API xg_status xg_masked_fill(xg_context *context, const xg_tensor *x, const xg_tensor *mask,
                                const xg_tensor *value, const xg_tensor *out);

/* x_grad is out_grad where the mask is false, value_grad where it is true, each summed over the axes
 * along which it broadcasts to out_grad. Either may be NULL. */
XG_API xg_status xg_masked_fill_grad(xg_context *context, const xg_tensor *mask, const xg_tensor *out_grad,
                                     const xg_tensor *x_grad, const xg_tensor *value_grad);

/* Packs the elements of x that the mask selects, in row-major order of their broadcast shape, into out,
 * which may have any shape or be NULL.
 *
 * count, a rank-0 XG_INT64, receives how many were selected; out is then a capacity, zeroed past the
 * last element. With count NULL, out must have exactly that many. A device that runs ahead of the host
 * reports a wrong length later, once: from xg_synchronize, or the next call that writes host memory. */
XG_API xg_status xg_masked_select(xg_context *context, const xg_tensor *x, const xg_tensor *mask,
                                  const xg_tensor *out, const xg_tensor *count);

/* Puts out_grad back where the mask selected, zero elsewhere, summed over the axes along which x_grad
 * broadcasts. count is as above. With x_grad NULL the call does nothing. */
XG_API xg_status xg_masked_select_grad(xg_context *context, const xg_tensor *mask,
                                       const xg_tensor *out_grad, const xg_tensor *x_grad,
                                       const xg_tensor *count);

/* The ops below take the four real float dtypes. A negative axis counts from the end; XG_ALL_AXES takes
 * the tensor as one sequence in row-major order. */
#define XG_ALL_AXES INT32_MIN

/* out = exp(x) / sum(exp(x)), along the axis. */
XG_API xg_status xg_softmax(xg_context *context, const xg_tensor *x, int axis, const xg_tensor *out);
XG_API xg_status xg_softmax_grad(xg_context *context, const xg_tensor *out, const xg_tensor *out_grad,
                                 int axis, const xg_tensor *x_grad);

/* out = log(softmax(x)), which stays accurate where softmax underflows. */
XG_API xg_status xg_log_softmax(xg_context *context, const xg_tensor *x, int axis, const xg_tensor *out);
XG_API xg_status xg_log_softmax_grad(xg_context *context, const xg_tensor *out, const xg_tensor *out_grad,
                                     int axis, const xg_tensor *x_grad);

enum { XG_SCAN_EXCLUSIVE = 1, XG_SCAN_REVERSE = 2 };

/* out = log(cumsum(exp(x))). The gradient works from x, since a rounded out has lost bits that it needs. */
XG_API xg_status xg_logcumsumexp(xg_context *context, const xg_tensor *x, int axis, uint32_t flags,
                                 const xg_tensor *out);
XG_API xg_status xg_logcumsumexp_grad(xg_context *context, const xg_tensor *x, const xg_tensor *out_grad,
                                      int axis, uint32_t flags, const xg_tensor *x_grad);

/* out = sum(|x|^p)^(1/p), for any p but NaN. out and out_grad have the shape of x with the reduced axes
 * dropped or kept as 1. If the gradient's out is NULL, it recomputes the norm without rounding it. */
XG_API xg_status xg_p_norm(xg_context *context, const xg_tensor *x, double p, int axis,
                           const xg_tensor *out);
XG_API xg_status xg_p_norm_grad(xg_context *context, const xg_tensor *x, const xg_tensor *out,
                                const xg_tensor *out_grad, double p, int axis, const xg_tensor *x_grad);

#endif
