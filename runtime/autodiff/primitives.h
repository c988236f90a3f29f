/* The vocabulary of composite rules. Each function runs at once, and has its derivative in the same
 * vocabulary, which makes every rule differentiable to any order.
 *
 * Operands broadcast. Arithmetic takes any real dtype, and gives its result in the compute dtype: float32
 * for 16-bit floats, int64 for integers. So nothing is rounded until it is stored.
 */
#ifndef XG_OPS_PRIMITIVES_H
#define XG_OPS_PRIMITIVES_H

#include "runtime/dispatch/scope.h"

/* Returns whether the backward pass in progress needs a gradient for `input`, which may be NULL. */
static inline bool xg_wanted(const xg_value *input)
{
    return input && input->wanted;
}

/* Adds `gradient` to that of `input`, after summing it to the input's shape and casting it to its dtype. */
void xg_contribute(xg_scope *s, xg_value *input, xg_value *gradient);

/* Moves and conversions (moves.c). */

/* Rank-0 values. */
xg_value *xg_constant(xg_scope *s, xg_dtype dtype, double number);
xg_value *xg_integer(xg_scope *s, int64_t number);

static inline xg_value *xg_like(xg_scope *s, const xg_value *model, double number)
{
    return xg_constant(s, model->tensor.dtype, number);
}

/* These four give back the value itself if it needs no change. */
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

/* A new view of x, so with its own place on a tape even if the shape is the same. */
xg_value *xg_broadcast(xg_scope *s, xg_value *x, int rank, const int64_t *shape);

/* Moves every element one place along the line. The last falls off, and `first` comes in. */
xg_value *xg_shift(xg_scope *s, xg_value *x, xg_line line, double first);

/* table[index] for a table of any shape in row-major order, and its adjoint, a table of one axis that is
 * zero where nothing lands. An index outside the table stands for no element. */
xg_value *xg_gather(xg_scope *s, xg_value *table, xg_value *index);
xg_value *xg_scatter(xg_scope *s, xg_value *source, xg_value *index, int64_t length);

/* Writes an output: x is summed over the axes along which the target broadcasts to it, added to the target
 * if that accumulates, and rounded once. Do this after the last read of any input that the target may
 * mirror. */
void xg_store(xg_scope *s, xg_value *x, const xg_tensor *target);

/* Elementwise (map.c). */

/* b is NULL for a function of one operand. */
xg_value *xg_map(xg_scope *s, xg_function function, xg_value *a, xg_value *b);

/* In any dtype, bit for bit. */
xg_value *xg_where(xg_scope *s, xg_value *mask, xg_value *if_true, xg_value *if_false);

/* exp(x - x0), taken at x0 = x: ones, but with the derivatives of exp. */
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

/* x, with a number wherever the mask is true. */
static inline xg_value *xg_replace(xg_scope *s, xg_value *x, xg_value *mask, double number)
{
    return xg_where(s, mask, xg_like(s, x, number), x);
}

/* Sums and scans (sums.c). */

/* Undoes a broadcast from this shape. With nothing to add up, the elements keep their dtype and bits. */
xg_value *xg_sum_to(xg_scope *s, xg_value *x, int rank, const int64_t *shape);

/* Both keep the axis, with extent 1. An extreme, XG_FUNCTION_MAXIMUM or MINIMUM, passes no gradient, and
 * needs an axis that is not empty. */
xg_value *xg_sum_along(xg_scope *s, xg_value *x, int axis);
xg_value *xg_extreme_along(xg_scope *s, xg_function function, xg_value *x, int axis);

/* The inclusive sums of integers on one axis. */
xg_value *xg_count_up(xg_scope *s, xg_value *x);

/* A running sum of terms[j] * exp(keys[j]), held as sums[i] * exp(tops[i]) so that it never overflows. */
typedef struct xg_scaled_sums {
    xg_value *sums, *tops;
} xg_scaled_sums;

/* Linear in terms; keys and tops are constants. */
xg_scaled_sums xg_scan(xg_scope *s, xg_value *terms, xg_value *keys, xg_line line);

/* The transpose of that linear map, applied to g. */
xg_value *xg_scan_adjoint(xg_scope *s, xg_value *g, xg_value *keys, xg_value *tops, xg_line line);

static inline xg_line xg_reversed(xg_line line)
{
    return (xg_line){line.axis, !line.reverse};
}

#endif
