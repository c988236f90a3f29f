"""A wrapper for each op. docs/ops.md has the formulas, and docs/python.md explains `out` and `context`."""

import operator
from collections.abc import Sequence
from types import EllipsisType
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from crossgrad import _native
from crossgrad._arrays import AnyArray, parse_dtype
from crossgrad._calls import Kind, allocate, deliver, gradient_output, prepare
from crossgrad._contexts import Context

Shape = tuple[int, ...]


def _broadcast(first: Shape, second: Shape) -> Shape:
    """Return the shape that both broadcast to. Incompatible shapes are left for the library to refuse."""
    if first == second or not second:
        return first
    excess = len(first) - len(second)
    pairs = zip((1,) * -excess + first, (1,) * excess + second, strict=True)
    return tuple([b if a == 1 else a for a, b in pairs])


def _reduced(shape: Shape, axis: int | None, keepdims: bool) -> Shape:
    if axis is None or not shape:
        return (1,) * len(shape) if keepdims else ()
    axis = operator.index(axis) % len(shape)
    return shape[:axis] + ((1,) if keepdims else ()) + shape[axis + 1 :]


def _scan_flags(exclusive: bool, reverse: bool) -> int:
    return (_native.SCAN_EXCLUSIVE if exclusive else 0) | (_native.SCAN_REVERSE if reverse else 0)


def copy(
    source: Kind, dtype: DTypeLike | None = None, *, out: Kind | None = None, context: Context | None = None
) -> Kind:
    """Return a copy of `source` in `dtype`, or broadcast and convert `source` into `out`."""
    if dtype is not None and out is not None:
        raise TypeError("copy takes dtype or out, not both")
    context, (a, y) = prepare(context, source, out)
    if y is None:
        y = allocate(context, source, a, a.shape, None if dtype is None else parse_dtype(dtype))
    _native.copy(context, a, y)
    return deliver(context, source, y, out)


def masked_fill(
    x: Kind,
    mask: AnyArray,
    value: AnyArray | complex,
    *,
    out: Kind | None = None,
    context: Context | None = None,
) -> Kind:
    """Return `value` where `mask` is true, and `x` elsewhere. The three broadcast together."""
    if isinstance(value, (float, int)):
        value = np.asarray(value)
    context, (a, m, v, y) = prepare(context, x, mask, value, out)
    if y is None:
        y = allocate(context, x, a, _broadcast(_broadcast(a.shape, m.shape), v.shape))
    _native.masked_fill(context, a, m, v, y)
    return deliver(context, x, y, out)


def masked_fill_grad(
    mask: AnyArray,
    out_grad: Kind,
    x_shape: Sequence[int] | EllipsisType | None = ...,
    value_shape: Sequence[int] | None = None,
    *,
    out: tuple[Kind | None, Kind | None] = (None, None),
    context: Context | None = None,
) -> tuple[Kind | Any, Kind | Any]:
    """Return the gradients of `x` and `value` for `masked_fill`, summed to `x_shape` and `value_shape`.

    `x_shape` defaults to the shape of `out_grad`. A gradient that has neither a shape nor an array in the
    pair `out` is skipped, and comes back as None.
    """
    if not isinstance(out, tuple):
        raise TypeError("out must be a pair, (x_grad, value_grad), of arrays or None")
    x_out, value_out = out
    context, (m, g, dx, dv) = prepare(context, mask, out_grad, x_out, value_out)
    if x_shape is not ...:
        dx = gradient_output(context, out_grad, g, dx, "x_shape", x_shape)
    elif dx is None:
        dx = allocate(context, out_grad, g, g.shape)
    dv = gradient_output(context, out_grad, g, dv, "value_shape", value_shape)
    _native.masked_fill_grad(context, m, g, dx, dv)
    return deliver(context, out_grad, dx, x_out), deliver(context, out_grad, dv, value_out)


def masked_select(
    x: Kind,
    mask: AnyArray,
    *,
    out: Kind | None = None,
    count: AnyArray | None = None,
    context: Context | None = None,
) -> Kind:
    """Return the elements of `x` where `mask` is true, in row-major order of their broadcast shape.

    `out` may have any shape that holds exactly the selected elements. `count`, an int64 array of rank 0,
    receives their number, and lets `out` be longer or shorter. Without `out`, the host waits for the device
    to count them.
    """
    context, (a, m, y, n) = prepare(context, x, mask, out, count)
    if y is None:
        length = np.empty((), np.int64)
        _native.masked_select(context, a, m, None, length)
        y = allocate(context, x, a, (int(length),))
    _native.masked_select(context, a, m, y, n)
    return deliver(context, x, y, out)


def masked_select_grad(
    mask: AnyArray,
    out_grad: Kind,
    x_shape: Sequence[int] | None = None,
    *,
    out: Kind | None = None,
    count: AnyArray | None = None,
    context: Context | None = None,
) -> Kind:
    """Return the gradient of `x` for `masked_select`, summed to `x_shape`, which defaults to the mask's."""
    context, (m, g, dx, n) = prepare(context, mask, out_grad, out, count)
    if x_shape is not None:
        dx = gradient_output(context, out_grad, g, dx, "x_shape", x_shape)
    elif dx is None:
        dx = allocate(context, out_grad, g, m.shape)
    _native.masked_select_grad(context, m, g, dx, n)
    return deliver(context, out_grad, dx, out)


def softmax(
    x: Kind, axis: int | None = -1, *, out: Kind | None = None, context: Context | None = None
) -> Kind:
    """Return `exp(x) / sum(exp(x))` along `axis`, or over all elements if it is None."""
    context, (a, y) = prepare(context, x, out)
    if y is None:
        y = allocate(context, x, a, a.shape)
    _native.softmax(context, a, axis, y)
    return deliver(context, x, y, out)


def softmax_grad(
    result: AnyArray,
    out_grad: Kind,
    axis: int | None = -1,
    *,
    out: Kind | None = None,
    context: Context | None = None,
) -> Kind:
    """Return the gradient of `x`, given the `result` of `softmax` along the same axis."""
    context, (y, g, dx) = prepare(context, result, out_grad, out)
    if dx is None:
        dx = allocate(context, out_grad, g, g.shape)
    _native.softmax_grad(context, y, g, axis, dx)
    return deliver(context, out_grad, dx, out)


def log_softmax(
    x: Kind, axis: int | None = -1, *, out: Kind | None = None, context: Context | None = None
) -> Kind:
    """Return `log(softmax(x, axis))`, which stays accurate where `softmax` underflows."""
    context, (a, y) = prepare(context, x, out)
    if y is None:
        y = allocate(context, x, a, a.shape)
    _native.log_softmax(context, a, axis, y)
    return deliver(context, x, y, out)


def log_softmax_grad(
    result: AnyArray,
    out_grad: Kind,
    axis: int | None = -1,
    *,
    out: Kind | None = None,
    context: Context | None = None,
) -> Kind:
    """Return the gradient of `x`, given the `result` of `log_softmax` along the same axis."""
    context, (y, g, dx) = prepare(context, result, out_grad, out)
    if dx is None:
        dx = allocate(context, out_grad, g, g.shape)
    _native.log_softmax_grad(context, y, g, axis, dx)
    return deliver(context, out_grad, dx, out)


def logcumsumexp(
    x: Kind,
    axis: int | None = -1,
    *,
    exclusive: bool = False,
    reverse: bool = False,
    out: Kind | None = None,
    context: Context | None = None,
) -> Kind:
    """Return `log(cumsum(exp(x)))` in the shape of `x`, along `axis`, or in row-major order for None."""
    context, (a, y) = prepare(context, x, out)
    if y is None:
        y = allocate(context, x, a, a.shape)
    _native.logcumsumexp(context, a, axis, _scan_flags(exclusive, reverse), y)
    return deliver(context, x, y, out)


def logcumsumexp_grad(
    x: AnyArray,
    out_grad: Kind,
    axis: int | None = -1,
    *,
    exclusive: bool = False,
    reverse: bool = False,
    out: Kind | None = None,
    context: Context | None = None,
) -> Kind:
    """Return the gradient of `x` for `logcumsumexp` with the same `axis`, `exclusive` and `reverse`."""
    context, (a, g, dx) = prepare(context, x, out_grad, out)
    if dx is None:
        dx = allocate(context, out_grad, g, g.shape)
    _native.logcumsumexp_grad(context, a, g, axis, _scan_flags(exclusive, reverse), dx)
    return deliver(context, out_grad, dx, out)


def p_norm(
    x: Kind,
    p: float = 2,
    axis: int | None = None,
    *,
    keepdims: bool = False,
    out: Kind | None = None,
    context: Context | None = None,
) -> Kind:
    """Return `sum(abs(x) ** p) ** (1 / p)` along `axis`, or over all elements if it is None.

    `p` may also be 0 or infinite.
    """
    context, (a, y) = prepare(context, x, out)
    if y is None:
        y = allocate(context, x, a, _reduced(a.shape, axis, keepdims))
    _native.p_norm(context, a, p, axis, y)
    return deliver(context, x, y, out)


def p_norm_grad(
    x: Kind,
    out_grad: AnyArray | np.floating[Any],
    p: float = 2,
    axis: int | None = None,
    *,
    result: AnyArray | None = None,
    out: Kind | None = None,
    context: Context | None = None,
) -> Kind:
    """Return the gradient of `x` for `p_norm`.

    Passing the `result` of `p_norm` saves a pass over `x`. Without it the norm is computed again, and is
    not rounded to the dtype of `x`.
    """
    context, (a, y, g, dx) = prepare(context, x, result, out_grad, out)
    if dx is None:
        dx = allocate(context, x, a, a.shape)
    _native.p_norm_grad(context, a, y, g, p, axis, dx)
    return deliver(context, x, dx, out)
