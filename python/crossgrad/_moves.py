"""The ops that move elements of any dtype: copy, and those that a mask steers."""

from collections.abc import Sequence
from types import EllipsisType
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from crossgrad import _native
from crossgrad._arrays import AnyArray
from crossgrad._calls import Kind, broadcast, deliver, gradient_output, output, pair, prepare
from crossgrad._contexts import Context
from crossgrad._errors import InvalidArgumentError


def copy(
    source: Kind, dtype: DTypeLike | None = None, *, out: Kind | None = None, context: Context | None = None
) -> Kind:
    """Return a copy of `source` in `dtype`, or broadcast and convert `source` into `out`."""
    context, (a, y) = prepare(context, source, out)
    y = output(context, source, a, y, a.shape, dtype)
    _native.copy(context, a, y)
    return deliver(context, source, y, out)


def _fill_value(value: "float | np.unsignedinteger[Any]", x: Any) -> NDArray[Any]:
    """Return `value` in a dtype that the library has. An integer past int64 can't fill integers."""
    if isinstance(value, float):
        return np.asarray(value)
    if -(1 << 63) <= int(value) < 1 << 63:
        return np.asarray(value, np.int64)
    if "int" in str(getattr(x, "dtype", "")):
        raise InvalidArgumentError(f"value is {value}, which is out of range for {x.dtype}")
    return np.asarray(float(value))


def masked_fill(
    x: Kind,
    mask: AnyArray,
    value: AnyArray | complex,
    *,
    out: Kind | None = None,
    context: Context | None = None,
) -> Kind:
    """Return `value` where `mask` is true, and `x` elsewhere. The three broadcast together."""
    if isinstance(value, (float, int, np.unsignedinteger)):
        value = _fill_value(value, x)
    context, (a, m, v, y) = prepare(context, x, mask, value, out)
    if y is None:
        y = output(context, x, a, None, broadcast(broadcast(a.shape, m.shape), v.shape))
    _native.masked_fill(context, a, m, v, y)
    return deliver(context, x, y, out)


def masked_fill_grad(
    mask: AnyArray,
    out_grad: Kind,
    x_shape: Sequence[int] | EllipsisType | None = ...,
    value_shape: Sequence[int] | None = None,
    *,
    value_dtype: DTypeLike | None = None,
    out: tuple[Kind | None, Kind | None] = (None, None),
    context: Context | None = None,
) -> tuple[Kind | Any, Kind | Any]:
    """Return the gradients of `x` and `value` for `masked_fill`, summed to `x_shape` and `value_shape`.

    `x_shape` defaults to the shape of `out_grad`. A gradient that has neither a shape nor an array in the
    pair `out` is skipped, and comes back as None. Beside 16-bit floats, `value_dtype` may be float32.
    """
    x_out, value_out = pair(out, "x_grad, value_grad")
    context, (m, g, dx, dv) = prepare(context, mask, out_grad, x_out, value_out)
    if x_shape is ...:
        dx = output(context, out_grad, g, dx, g.shape)
    else:
        dx = gradient_output(context, out_grad, g, dx, "x_shape", x_shape)
    dv = gradient_output(context, out_grad, g, dv, "value_shape", value_shape, value_dtype)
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
        y = output(context, x, a, None, (int(length),))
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
    if x_shape is None:
        dx = output(context, out_grad, g, dx, m.shape)
    else:
        dx = gradient_output(context, out_grad, g, dx, "x_shape", x_shape)
    _native.masked_select_grad(context, m, g, dx, n)
    return deliver(context, out_grad, dx, out)


def masked_scatter(
    x: Kind,
    mask: AnyArray,
    source: AnyArray,
    *,
    out: Kind | None = None,
    count: AnyArray | None = None,
    context: Context | None = None,
) -> Kind:
    """Return `x` with the elements of `source`, in row-major order, in the places where `mask` is true.

    `x` and `mask` broadcast together. `source` may have any shape that holds one element for each place.
    `count`, an int64 array of rank 0, receives their number, and lets `source` be longer or shorter.
    """
    context, (a, m, s, y, n) = prepare(context, x, mask, source, out, count)
    y = output(context, x, a, y, broadcast(a.shape, m.shape))
    _native.masked_scatter(context, a, m, s, y, n)
    return deliver(context, x, y, out)


def masked_scatter_grad(
    mask: AnyArray,
    out_grad: Kind,
    x_shape: Sequence[int] | EllipsisType | None = ...,
    source_shape: Sequence[int] | None = None,
    *,
    out: tuple[Kind | None, Kind | None] = (None, None),
    count: AnyArray | None = None,
    context: Context | None = None,
) -> tuple[Kind | Any, Kind | Any]:
    """Return the gradients of `x` and `source` for `masked_scatter`.

    The shapes and `out` work as in `masked_fill_grad`, and `count` as in `masked_scatter`.
    """
    x_out, source_out = pair(out, "x_grad, source_grad")
    context, (m, g, dx, ds, n) = prepare(context, mask, out_grad, x_out, source_out, count)
    if x_shape is ...:
        dx = output(context, out_grad, g, dx, g.shape)
    else:
        dx = gradient_output(context, out_grad, g, dx, "x_shape", x_shape)
    ds = gradient_output(context, out_grad, g, ds, "source_shape", source_shape)
    _native.masked_scatter_grad(context, m, g, dx, ds, n)
    return deliver(context, out_grad, dx, x_out), deliver(context, out_grad, ds, source_out)
