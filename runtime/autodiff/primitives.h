/* Composite rules are written in these functions. Each runs at once, and has its derivative in the same
 * functions, which makes every rule differentiable to any order.
 *
 * Operands broadcast. Arithmetic takes any real dtype, and gives its result in the compute dtype:
 * float32 for 16-bit floats, int64 for integers. So nothing is rounded to 16 bits until it is stored. */
#ifndef XG_RUNTIME_PRIMITIVES_H
#define XG_RUNTIME_PRIMITIVES_H

#include "runtime/dispatch/scope.h"

/* Returns whether the backward pass in progress needs a gradient for `input`, which may be NULL. */
static inline bool xg_wanted(const xg_value *input)
{
    return input && input->wanted;
}

/* Adds `gradient` to that of `input`, after summing it to the input's shape and casting it to its dtype. */
void xg_contribute(xg_scope *s, xg_value *input, xg_value *gradient);

/* Moves and conversions (moves.c). */

/* These three return a value of rank 0. That of xg_like has the dtype of `model`. */
xg_value *xg_constant(xg_scope *s, xg_dtype dtype, double number);
xg_value *xg_integer(xg_scope *s, int64_t number);

static inline xg_value *xg_like(xg_scope *s, const xg_value *model, double number)
{
    return xg_constant(s, model->tensor.dtype, number);
}

/* These four return x itself if it needs no change. xg_widen casts to the compute dtype, and
 * xg_contiguous makes x row-major. */
xg_value *xg_cast(xg_scope *s, xg_value *x, xg_dtype dtype);
xg_value *xg_widen(xg_scope *s, xg_value *x);
xg_value *xg_contiguous(xg_scope *s, xg_value *x);
xg_value *xg_reshape(xg_scope *s, xg_value *x, int rank, const int64_t *shape);

static inline xg_value *xg_reshape_like(xg_scope *s, xg_value *x, const xg_tensor *model)
{
    return xg_reshape(s, x, model->rank, model->shape);
}

static inline xg_value *xg_flatten(xg_scope *s, xg_value *x)
{
    return xg_reshape(s, x, 1, (int64_t[]){xg_count(&x->tensor)});
}

/* Returns a new view of x, which has its own node on a tape even if the shape is the same. */
xg_value *xg_broadcast(xg_scope *s, xg_value *x, int rank, const int64_t *shape);

/* Acts as xg_tensor_permute, and fails the scope if `axes` is no permutation. */
xg_value *xg_permute(xg_scope *s, xg_value *x, const int *axes);

/* Moves every element one place in `direction`. The last is dropped, and the number `first` fills the
 * vacated place. */
xg_value *xg_shift(xg_scope *s, xg_value *x, xg_direction direction, double first);

/* xg_gather returns table[index], counting through a table of any shape in row-major order. xg_scatter
 * is its adjoint: a table of `length` elements, which are zero where nothing lands. An index outside the
 * table gathers zero and scatters nothing. */
xg_value *xg_gather(xg_scope *s, xg_value *table, xg_value *index);
xg_value *xg_scatter(xg_scope *s, xg_value *source, xg_value *index, int64_t length);

/* Writes an output. x is summed over the axes along which `target` broadcasts to it, added to `target`
 * if that accumulates, and rounded once. Call this after the last read of any input that may be the same
 * view as `target`. */
void xg_store(xg_scope *s, xg_value *x, const xg_tensor *target);

/* Unless `condition` is true, sets the deferred record to {op, first, second}, provided that it is blank.
 * The three values have one element each, and the host never sees them. */
void xg_require(xg_scope *s, const xg_operation *operation, xg_value *condition, xg_value *first,
                xg_value *second);

/* Elementwise (map.c). */

/* Applies `function` to each element. b is NULL for a function of one operand. */
xg_value *xg_map(xg_scope *s, xg_function function, xg_value *a, xg_value *b);

/* Chooses elements by the mask, in any dtype and bit for bit. */
xg_value *xg_where(xg_scope *s, xg_value *mask, xg_value *if_true, xg_value *if_false);

/* Returns exp(x - c) for a constant c that equals x. That is all ones, but has the derivatives of exp. */
xg_value *xg_unit_exp(xg_scope *s, xg_value *x);

#define XG_BINARY(name, function)                                                                          \
    static inline xg_value *xg_##name(xg_scope *s, xg_value *a, xg_value *b)                               \
    {                                                                                                      \
        return xg_map(s, XG_FUNCTION_##function, a, b);                                                    \
    }
#define XG_UNARY(name, function)                                                                           \
    static inline xg_value *xg_##name(xg_scope *s, xg_value *x)                                            \
    {                                                                                                      \
        return xg_map(s, XG_FUNCTION_##function, x, NULL);                                                 \
    }
XG_BINARY(add, ADD)
XG_BINARY(subtract, SUBTRACT)
XG_BINARY(multiply, MULTIPLY)
XG_BINARY(divide, DIVIDE)
XG_BINARY(pow, POW)
XG_BINARY(less, LESS)
XG_BINARY(equal, EQUAL)
XG_UNARY(exp, EXP)
XG_UNARY(log, LOG)
XG_UNARY(abs, ABS)
XG_UNARY(sign, SIGN)
#undef XG_BINARY
#undef XG_UNARY

static inline xg_value *xg_negate(xg_scope *s, xg_value *x)
{
    return xg_subtract(s, xg_like(s, x, 0), x);
}

static inline xg_value *xg_is(xg_scope *s, xg_value *x, double number)
{
    return xg_equal(s, x, xg_like(s, x, number));
}

/* Returns x with `number` wherever the mask is true. */
static inline xg_value *xg_replace(xg_scope *s, xg_value *x, xg_value *mask, double number)
{
    return xg_where(s, mask, xg_like(s, x, number), x);
}

static inline xg_value *xg_or(xg_scope *s, xg_value *mask, xg_value *other)
{
    return xg_where(s, mask, mask, other);
}

/* Sums and scans (sums.c). */

/* Sums x over the axes along which `shape` broadcasts to it. If there are none, the elements keep their
 * dtype and bits. */
xg_value *xg_sum_to(xg_scope *s, xg_value *x, int rank, const int64_t *shape);

/* Takes XG_FUNCTION_MAXIMUM or XG_FUNCTION_MINIMUM over the same axes, which must not be empty. It passes
 * no gradient. */
xg_value *xg_extremum_to(xg_scope *s, xg_function function, xg_value *x, int rank, const int64_t *shape);

/* These do the same along one axis, which they keep with extent 1. */
xg_value *xg_sum_along(xg_scope *s, xg_value *x, int axis);
xg_value *xg_extremum_along(xg_scope *s, xg_function function, xg_value *x, int axis);

/* Returns the inclusive running sums, in int64, of integers of rank 1. */
xg_value *xg_cumsum(xg_scope *s, xg_value *x);

/* Returns the int64 indices along `axis` of the model, shaped to broadcast to it. */
xg_value *xg_indices_along(xg_scope *s, const xg_tensor *model, int axis);

/* The running sum of terms[j] * exp(keys[j]) is held as sums[i] * exp(maxima[i]), so that it never
 * overflows. */
typedef struct xg_scaled_sums {
    xg_value *sums, *maxima;
} xg_scaled_sums;

/* Returns that running sum. Gradients flow only to `terms`, in which it is linear. */
xg_scaled_sums xg_scan(xg_scope *s, xg_value *terms, xg_value *keys, xg_direction direction);

/* Applies the transpose of that linear map to g. `maxima` are those that xg_scan gave. */
xg_value *xg_scan_adjoint(xg_scope *s, xg_value *g, xg_value *keys, xg_value *maxima,
                          xg_direction direction);

static inline xg_direction xg_reversed(xg_direction direction)
{
    return (xg_direction){direction.axis, !direction.reverse};
}

#endif
