"""The ops that work along an axis: the softmaxes, logcumsumexp and p_norm.

`dtype` is that of a new result. It may be float32 for a 16-bit `x`, and the gradient of such a softmax then
takes the dtype of `x` there.
"""

import operator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from crossgrad import _native
from crossgrad._arrays import AnyArray
from crossgrad._calls import Kind, Shape, deliver, output, prepare
from crossgrad._contexts import Context
from crossgrad._errors import InvalidArgumentError

Axes = int | tuple[int, ...] | None


def reduced(shape: Shape, axis: Axes, keepdims: bool) -> Shape:
    """Return the shape of a norm. Wrong or repeated axes are left for the library to refuse."""
    if axis is None or not shape:
        return (1,) * len(shape) if keepdims else ()
    axes = [operator.index(each) % len(shape) for each in (axis if isinstance(axis, tuple) else [axis])]
    return tuple(
        [1 if i in axes else extent for i, extent in enumerate(shape) if keepdims or i not in axes]
    )


def _scan_flags(exclusive: bool, reverse: bool) -> int:
    return (_native.SCAN_EXCLUSIVE if exclusive else 0) | (_native.SCAN_REVERSE if reverse else 0)


def softmax_options(causal: bool, diagonal: int) -> tuple[int, int]:
    """Return the fields of xg_softmax_options."""
    if not causal and diagonal != 0:
        raise InvalidArgumentError(f"diagonal is {diagonal}, which needs causal=True")
    return _native.SOFTMAX_CAUSAL if causal else 0, diagonal


def softmax(
    x: Kind,
    axis: int | None = -1,
    *,
    dtype: DTypeLike | None = None,
    out: Kind | None = None,
    context: Context | None = None,
) -> Kind:
    """Return `exp(x) / sum(exp(x))` along `axis`, or over all elements if it is None."""
    context, (a, y) = prepare(context, x, out)
    y = output(context, x, a, y, a.shape, dtype)
    _native.softmax(context, a, axis, y)
    return deliver(context, x, y, out)


def softmax_grad(
    result: AnyArray,
    out_grad: Kind,
    axis: int | None = -1,
    *,
    dtype: DTypeLike | None = None,
    out: Kind | None = None,
    context: Context | None = None,
) -> Kind:
    """Return the gradient of `x`, given the `result` of `softmax` along the same axis."""
    context, (y, g, dx) = prepare(context, result, out_grad, out)
    dx = output(context, out_grad, g, dx, g.shape, dtype)
    _native.softmax_grad(context, y, g, axis, dx)
    return deliver(context, out_grad, dx, out)


def log_softmax(
    x: Kind,
    axis: int | None = -1,
    *,
    dtype: DTypeLike | None = None,
    out: Kind | None = None,
    context: Context | None = None,
) -> Kind:
    """Return `log(softmax(x, axis))`, which stays accurate where `softmax` underflows."""
    context, (a, y) = prepare(context, x, out)
    y = output(context, x, a, y, a.shape, dtype)
    _native.log_softmax(context, a, axis, y)
    return deliver(context, x, y, out)


def log_softmax_grad(
    result: AnyArray,
    out_grad: Kind,
    axis: int | None = -1,
    *,
    dtype: DTypeLike | None = None,
    out: Kind | None = None,
    context: Context | None = None,
) -> Kind:
    """Return the gradient of `x`, given the `result` of `log_softmax` along the same axis."""
    context, (y, g, dx) = prepare(context, result, out_grad, out)
    dx = output(context, out_grad, g, dx, g.shape, dtype)
    _native.log_softmax_grad(context, y, g, axis, dx)
    return deliver(context, out_grad, dx, out)


def masked_softmax(
    x: Kind,
    mask: AnyArray | None = None,
    axis: int | None = -1,
    *,
    scale: float = 1,
    causal: bool = False,
    diagonal: int = 0,
    dtype: DTypeLike | None = None,
    out: Kind | None = None,
    context: Context | None = None,
) -> Kind:
    """Return the softmax of `scale * x` over the entries that are not hidden, and 0 at the others.

    An entry is hidden if it is -inf, or if `mask`, which broadcasts to `x`, is true there. `causal` also
    hides `[..., i, j]` where `j > i + diagonal`.
    """
    context, (a, m, y) = prepare(context, x, mask, out)
    y = output(context, x, a, y, a.shape, dtype)
    _native.masked_softmax(context, a, m, scale, axis, softmax_options(causal, diagonal), y)
    return deliver(context, x, y, out)


def masked_softmax_grad(
    result: AnyArray,
    out_grad: Kind,
    axis: int | None = -1,
    *,
    scale: float = 1,
    causal: bool = False,
    diagonal: int = 0,
    dtype: DTypeLike | None = None,
    out: Kind | None = None,
    context: Context | None = None,
) -> Kind:
    """Return the gradient of `x`, given the `result` of `masked_softmax`, whose zeros act as the mask."""
    context, (y, g, dx) = prepare(context, result, out_grad, out)
    dx = output(context, out_grad, g, dx, g.shape, dtype)
    _native.masked_softmax_grad(context, y, g, scale, axis, softmax_options(causal, diagonal), dx)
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
    y = output(context, x, a, y, a.shape)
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
    dx = output(context, out_grad, g, dx, g.shape)
    _native.logcumsumexp_grad(context, a, g, axis, _scan_flags(exclusive, reverse), dx)
    return deliver(context, out_grad, dx, out)


def p_norm(
    x: Kind,
    p: float = 2,
    axis: Axes = None,
    *,
    keepdims: bool = False,
    dtype: DTypeLike | None = None,
    out: Kind | None = None,
    context: Context | None = None,
) -> Kind:
    """Return `sum(abs(x) ** p) ** (1 / p)` along `axis`, or over all elements if it is None.

    `axis` may be a tuple of axes. `p` may also be 0 or infinite.
    """
    context, (a, y) = prepare(context, x, out)
    y = output(context, x, a, y, reduced(a.shape, axis, keepdims), dtype)
    _native.p_norm(context, a, p, axis, y)
    return deliver(context, x, y, out)


def p_norm_grad(
    x: Kind,
    out_grad: AnyArray | np.floating[Any],
    p: float = 2,
    axis: Axes = None,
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
    dx = output(context, x, a, dx, a.shape)
    _native.p_norm_grad(context, a, y, g, p, axis, dx)
    return deliver(context, x, dx, out)
