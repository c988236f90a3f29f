/* A tape runs ops at once, remembers them, and differentiates them to any order. See docs/tape.md.
 *
 * A tape keeps its first failure. From then on its functions do nothing and return NULL, and they all
 * take NULL for a value, so a formula needs one check at its end: xg_tape_status.
 *
 * Values belong to their tape and never change. Calls on a tape hold their context's lock, so threads
 * may share one. Destroy a tape before its context. */
#ifndef CROSSGRAD_TAPE_H
#define CROSSGRAD_TAPE_H

#include <crossgrad/ops.h>

typedef struct xg_tape xg_tape;
typedef struct xg_value xg_value;

/* Creates an empty tape. On failure *tape is NULL, which the other functions treat as a tape that has
 * failed. */
XG_API xg_status xg_tape_create(xg_context *context, xg_tape **tape);

/* Frees every value, and their memory in queue order. NULL is ignored. */
XG_API void xg_tape_destroy(xg_tape *tape);

/* Returns the tape's first failure, if any, whose message then becomes this thread's xg_last_error(). */
XG_API xg_status xg_tape_status(xg_tape *tape);

/* Makes a value of the app's tensor. Memory on the context's device is borrowed, and must stay as it is
 * until the last gradient that needs it; host memory is copied to an accelerator. */
XG_API xg_value *xg_tape_input(xg_tape *tape, const xg_tensor *tensor);

/* Makes a value of rank 0, converting `number` as xg_copy does. */
XG_API xg_value *xg_tape_scalar(xg_tape *tape, xg_dtype dtype, double number);

/* Returns a view of the value on the context's device, with any strides, for reading only, unless
 * it is new from xg_tape_alloc. It lasts until the value is released. After a failure it is a view that
 * every call refuses. */
XG_API xg_tensor xg_tape_tensor(xg_tape *tape, xg_value *value);

/* Copies the value out, as xg_copy does, and returns the tape's status. */
XG_API xg_status xg_tape_read(xg_tape *tape, xg_value *value, const xg_tensor *target);

/* Gives up a value early. Its memory is freed unless a gradient needs it. It can still be named among the
 * inputs of xg_tape_gradient, but used in no other way. */
XG_API void xg_tape_release(xg_tape *tape, xg_value *value);

/* These run the ops of ops.h. masked_select gives one axis, and waits for the device to learn its
 * length. */
XG_API xg_value *xg_tape_masked_fill(xg_tape *tape, xg_value *x, xg_value *mask, xg_value *value);
XG_API xg_value *xg_tape_masked_select(xg_tape *tape, xg_value *x, xg_value *mask);
XG_API xg_value *xg_tape_masked_scatter(xg_tape *tape, xg_value *x, xg_value *mask, xg_value *source);
XG_API xg_value *xg_tape_softmax(xg_tape *tape, xg_value *x, int axis);
XG_API xg_value *xg_tape_log_softmax(xg_tape *tape, xg_value *x, int axis);
XG_API xg_value *xg_tape_logcumsumexp(xg_tape *tape, xg_value *x, int axis, uint32_t flags);

/* mask and options may be NULL. The options of this function and the next are not needed after the call. */
XG_API xg_value *xg_tape_masked_softmax(xg_tape *tape, xg_value *x, xg_value *mask, double scale, int axis,
                                        const xg_softmax_options *options);

/* Returns the loss of each slice, in the shape of labels, and in float32 if x has 16 bits. Under
 * XG_LOSS_MEAN, their xg_tape_sum is the mean. */
XG_API xg_value *xg_tape_cross_entropy(xg_tape *tape, xg_value *x, xg_value *labels, int axis,
                                       const xg_loss_options *options);

/* Reductions drop their axes. */
XG_API xg_value *xg_tape_p_norm(xg_tape *tape, xg_value *x, double p, int axis);
XG_API xg_value *xg_tape_sum(xg_tape *tape, xg_value *x, int axis);

/* Acts as xg_tensor_reshape, but copies where it has to. */
XG_API xg_value *xg_tape_reshape(xg_tape *tape, xg_value *x, int rank, const int64_t *shape);
XG_API xg_value *xg_tape_cast(xg_tape *tape, xg_value *x, xg_dtype dtype);

/* Acts as xg_tensor_permute, and copies nothing. */
XG_API xg_value *xg_tape_permute(xg_tape *tape, xg_value *x, const int *axes);

/* Returns the same elements as a constant, which no gradient passes through. */
XG_API xg_value *xg_tape_detach(xg_tape *tape, xg_value *x);

/* These work elementwise, with broadcasting, on operands of one real dtype; divide, pow, exp and log
 * need a float. less and equal give masks, for masked_fill to choose by. */
XG_API xg_value *xg_tape_add(xg_tape *tape, xg_value *a, xg_value *b);
XG_API xg_value *xg_tape_subtract(xg_tape *tape, xg_value *a, xg_value *b);
XG_API xg_value *xg_tape_multiply(xg_tape *tape, xg_value *a, xg_value *b);
XG_API xg_value *xg_tape_divide(xg_tape *tape, xg_value *a, xg_value *b);
XG_API xg_value *xg_tape_pow(xg_tape *tape, xg_value *a, xg_value *b);
XG_API xg_value *xg_tape_less(xg_tape *tape, xg_value *a, xg_value *b);
XG_API xg_value *xg_tape_equal(xg_tape *tape, xg_value *a, xg_value *b);
XG_API xg_value *xg_tape_exp(xg_tape *tape, xg_value *x);
XG_API xg_value *xg_tape_log(xg_tape *tape, xg_value *x);
XG_API xg_value *xg_tape_abs(xg_tape *tape, xg_value *x);
XG_API xg_value *xg_tape_sign(xg_tape *tape, xg_value *x);

/* Makes a row-major value with unspecified contents, in memory that the tape owns. The app fills it through
 * xg_tape_tensor, in the order of the context's queue, before any other use. */
XG_API xg_value *xg_tape_alloc(xg_tape *tape, xg_dtype dtype, int rank, const int64_t *shape);

/* Returns the gradient of a custom node for inputs[index], as a value of that input's dtype and shape, or
 * NULL to fail the tape. out_grad is the gradient of the node's result, and is row-major.
 *
 * It runs within xg_tape_gradient, on the calling thread, once for each input that needs a gradient. On
 * that thread it may use the context and the tape, except to destroy them or to take another gradient of
 * this tape. The values that it gets and makes are released when it returns. Under XG_GRADIENT_RECORD its
 * steps are recorded, so a gradient that it makes of steps and custom nodes can be differentiated again;
 * what it writes straight into a value of xg_tape_alloc counts as a constant.
 *
 * The context stays locked meanwhile, so the callback must not wait for another thread that uses it. */
typedef xg_value *xg_gradient_callback(void *user, xg_tape *tape, xg_value *const *inputs, size_t index,
                                       xg_value *out_grad);

/* Returns `result`, which the app has computed from 1 to 4 inputs, as a value whose gradient reaches them
 * through the callback alone. The tape keeps the inputs' memory for it. `user` stays the app's, and must
 * last until the last gradient that passes through the node. */
XG_API xg_value *xg_tape_custom(xg_tape *tape, xg_value *result, size_t count, xg_value *const *inputs,
                                xg_gradient_callback *gradient, void *user);

/* This flag records the gradient too, so that it can be differentiated. Without it the fused kernels
 * run, and differentiating through the result is an error. */
enum { XG_GRADIENT_RECORD = 1 };

/* gradients[i] becomes the gradient of sum(result * seed) with respect to inputs[i], in that input's shape
 * and dtype: zeros if the result doesn't depend on it. seed has the result's shape and dtype, or is NULL
 * for ones. All are real floats, and an input may be any value of the tape. It can be asked again. Returns
 * the tape's status; on failure every gradient is NULL. */
XG_API xg_status xg_tape_gradient(xg_tape *tape, xg_value *result, xg_value *seed, size_t count,
                                  xg_value *const *inputs, uint32_t flags, xg_value **gradients);

#endif
