/* The ops and their gradients. docs/ops.md has the formulas, edge cases and error bounds.
 *
 * Inputs come first, then attributes, then outputs. Views are only read, and are not needed after the
 * call; the memory behind an output is overwritten whole, or added to under XG_TENSOR_ACCUMULATE.
 *
 * Any thread may call; calls on one context take turns, and take effect in order. A call that fails returns
 * a status, and xg_last_error() names the cause. One that is refused for its arguments has written nothing.
 *
 * An operand is on the context's device or in host memory, with any strides. A call has finished with
 * host memory when it returns; device memory must live until the queue has passed the call. Data
 * operands share one dtype, a mask is XG_BOOL, and broadcasting is NumPy's.
 *
 * An output may be the very view, dtype included, of the input that it mirrors (x for out, out_grad for
 * x_grad), except in masked_select, p_norm, their gradients and total_norm. It may overlap nothing else,
 * unless its function says so.
 *
 * Beside float16 or bfloat16 data, these operands may be float32, and are then rounded only to that:
 * masked_fill's value_grad; out of p_norm and of the softmaxes, and out together with out_grad in their
 * gradients; loss, loss_grad and norm; and y together with out in scale_add.
 *
 * A struct of options starts with the caller's sizeof, and grows only at its end. NULL stands for all
 * zeros, and an unknown flag is refused. Like an array of views, it is not needed after the call.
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
    XG_OP_LOG_SOFTMAX_GRAD,
    XG_OP_MASKED_SOFTMAX,
    XG_OP_MASKED_SOFTMAX_GRAD,
    XG_OP_CROSS_ENTROPY,
    XG_OP_CROSS_ENTROPY_GRAD,
    XG_OP_MASKED_SCATTER,
    XG_OP_MASKED_SCATTER_GRAD,
    XG_OP_TOTAL_NORM,
    XG_OP_CLIP_BY_NORM,
    XG_OP_SCALE_ADD
};

/* Returns the name of the op's function without "xg_", in static storage, or NULL for a number that is
 * no op. */
XG_API const char *xg_op_name(xg_op op);

/* Returns whether the op runs in this dtype on the context's device, under the context's choice of
 * kernels. */
XG_API bool xg_supports(const xg_context *context, xg_op op, xg_dtype dtype);

/* Has the device compile and load, now, the kernels that calls of these ops in these dtypes would otherwise
 * wait for. Each op is prepared in those of the dtypes that it takes, and for each mix of them that it
 * allows, such as float32 results of bfloat16 data. Either count may be 0.
 *
 * It waits for the queue, changes no tensor of the app's, and needs some device memory meanwhile. An op
 * that takes none of the dtypes, or a dtype of an op for which xg_supports is false, is
 * XG_ERROR_UNSUPPORTED. */
XG_API xg_status xg_prepare(xg_context *context, size_t op_count, const xg_op ops[], size_t dtype_count,
                            const xg_dtype dtypes[]);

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

/* Does the inverse of masked_select: out is x, except that the places where the mask is true take the
 * elements of source in row-major order. x and mask broadcast to out, and source may have any shape. Its
 * length and count are as in masked_select; with count, places past the capacity get 0. */
XG_API xg_status xg_masked_scatter(xg_context *context, const xg_tensor *x, const xg_tensor *mask,
                                   const xg_tensor *source, const xg_tensor *out, const xg_tensor *count);

/* x_grad is as in masked_fill_grad, and source_grad and count are masked_select of out_grad. Any of the
 * three may be NULL. */
XG_API xg_status xg_masked_scatter_grad(xg_context *context, const xg_tensor *mask,
                                        const xg_tensor *out_grad, const xg_tensor *x_grad,
                                        const xg_tensor *source_grad, const xg_tensor *count);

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

/* This flag also hides [..., i, j] where j > i + diagonal. It needs rank 2 or more, and the last axis. */
enum { XG_SOFTMAX_CAUSAL = 1 };

typedef struct xg_softmax_options {
    size_t struct_size;
    uint64_t flags;   /* XG_SOFTMAX_* */
    int64_t diagonal; /* 0 for a square; with a cache of earlier keys, their number */
} xg_softmax_options;

/* out is the softmax of scale * x over the entries that are not hidden, and exactly 0 at the others. An
 * entry is hidden if it is -inf, or if mask, which broadcasts to x and may be NULL, is true there. scale is
 * finite and positive. */
XG_API xg_status xg_masked_softmax(xg_context *context, const xg_tensor *x, const xg_tensor *mask,
                                   double scale, int axis, const xg_softmax_options *options,
                                   const xg_tensor *out);

/* x_grad is scale times softmax's gradient. An entry whose out is 0, or that the options hide, gets 0, and
 * its out_grad is ignored. */
XG_API xg_status xg_masked_softmax_grad(xg_context *context, const xg_tensor *out,
                                        const xg_tensor *out_grad, double scale, int axis,
                                        const xg_softmax_options *options, const xg_tensor *x_grad);

enum {
    XG_LOSS_MEAN = 1,  /* Divide by the number of slices that are not ignored, or by 1 if that is 0. */
    XG_LOSS_IGNORE = 2 /* A slice whose label is `ignore` has loss and gradient 0. */
};

typedef struct xg_loss_options {
    size_t struct_size;
    uint64_t flags; /* XG_LOSS_* */
    int64_t ignore;
    double smoothing; /* from 0 to 1: the share of the target that is spread evenly over all classes */
} xg_loss_options;

/* A slice's loss is -sum(target * log_softmax(x)), where the target is 1 at the slice's label before it is
 * smoothed. labels is XG_INT32 or XG_INT64, with the shape of x and the axis dropped or kept as 1. loss has
 * the shape of labels, or rank 0 for their sum. A label that is outside the axis and not ignored is
 * reported as masked_select reports a wrong length, and the outputs are then unspecified. */
XG_API xg_status xg_cross_entropy(xg_context *context, const xg_tensor *x, const xg_tensor *labels,
                                  int axis, const xg_loss_options *options, const xg_tensor *loss);

/* x_grad = loss_grad * (softmax(x) - target), and may be the view of x. loss_grad broadcasts to labels, and
 * NULL stands for 1. loss, if it is not NULL, is computed in the same pass. */
XG_API xg_status xg_cross_entropy_grad(xg_context *context, const xg_tensor *x, const xg_tensor *labels,
                                       const xg_tensor *loss_grad, int axis, const xg_loss_options *options,
                                       const xg_tensor *loss, const xg_tensor *x_grad);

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

/* These act as the two above, over the `count` different axes that are listed, in any order. With a count
 * of 0, axes may be NULL, and each element is a slice. They are the same ops, so xg_supports and the trace
 * know them as p_norm and p_norm_grad. The list is not needed after the call. */
XG_API xg_status xg_p_norm_axes(xg_context *context, const xg_tensor *x, double p, size_t count,
                                const int axes[], const xg_tensor *out);
XG_API xg_status xg_p_norm_axes_grad(xg_context *context, const xg_tensor *x, const xg_tensor *out,
                                     const xg_tensor *out_grad, double p, size_t count, const int axes[],
                                     const xg_tensor *x_grad);

/* out, of rank 0, is the p_norm of the elements of `count` tensors together; count may be 0. If out is
 * float32, they may mix float16, bfloat16 and float32. */
XG_API xg_status xg_total_norm(xg_context *context, size_t count, const xg_tensor x[], double p,
                               const xg_tensor *out);

/* out[i] = x[i] * limit / norm, or x[i] itself if norm <= limit. norm has rank 0, and limit is positive. If
 * norm is float32, the dtypes may mix as in total_norm. out[i] has the dtype and shape of x[i], and may be
 * its view. Different entries must not overlap, which is not checked. */
XG_API xg_status xg_clip_by_norm(xg_context *context, size_t count, const xg_tensor x[],
                                 const xg_tensor *norm, double limit, const xg_tensor out[]);

/* out = a * x + b * y, with a and b rounded to float32 unless the data is float64. x and y broadcast to
 * out, which may be the view of either. */
XG_API xg_status xg_scale_add(xg_context *context, double a, const xg_tensor *x, double b,
                              const xg_tensor *y, const xg_tensor *out);

#endif
