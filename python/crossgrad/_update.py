"""The ops of an optimizer's update: total_norm, clip_by_norm and scale_add. They have no gradients."""

from collections.abc import Iterable
from typing import Any, TypeVar

import numpy as np

from crossgrad import _native
from crossgrad._arrays import AnyArray, dtype_of
from crossgrad._calls import Kind, broadcast, deliver, output, prepare
from crossgrad._contexts import Context
from crossgrad._errors import InvalidArgumentError

Entry = TypeVar("Entry")


def entries(name: str, arrays: Iterable[Entry]) -> list[Entry]:
    """Return the list operand `name`. A lone array is refused, as it would pass for a list of rows."""
    if hasattr(arrays, "__dlpack__"):
        raise TypeError(f"{name} must be a list of arrays, not one array")
    listed = list(arrays)
    for index, entry in enumerate(listed):
        if entry is None:
            raise TypeError(f"{name}[{index}] is None, and must be an array")
    return listed


def total_norm(
    x: Iterable[Kind], p: float = 2, *, out: Kind | None = None, context: Context | None = None
) -> Kind:
    """Return the `p_norm` of the elements of all the arrays in `x` together.

    The arrays may mix float16, bfloat16 and float32, and a new result is then float32. For float64 arrays
    it is float64.
    """
    arrays = entries("x", x)
    like: Any = arrays[0] if arrays else np.empty(0, np.float32)
    context, (first, *a, y) = prepare(context, like, *arrays, out)
    if y is None:
        y = output(context, like, first, None, (), "float64" if dtype_of(first) == "float64" else "float32")
    _native.total_norm(context, len(a), tuple(a), p, y)
    norm: Kind = deliver(context, like, y, out)
    return norm


def clip_by_norm(
    x: Iterable[Kind],
    norm: AnyArray | np.floating[Any],
    limit: float,
    *,
    out: Iterable[Kind] | None = None,
    context: Context | None = None,
) -> list[Kind]:
    """Return each array in `x` times `limit / norm`, or unchanged if `norm <= limit`.

    `norm` is the result of `total_norm`. With `out=x` the arrays are clipped in place. Different entries
    must not overlap, which is not checked.
    """
    arrays = entries("x", x)
    count = len(arrays)
    outs = [None] * count if out is None else entries("out", out)
    if len(outs) != count:
        raise InvalidArgumentError(f"out has {len(outs)} entries, but x has {count}")
    context, (*operands, n) = prepare(context, *arrays, *outs, norm)
    a, given = operands[:count], operands[count:]
    y = [output(context, arrays[i], a[i], given[i], a[i].shape) for i in range(count)]
    _native.clip_by_norm(context, count, tuple(a), n, limit, tuple(y))
    return [deliver(context, arrays[i], y[i], outs[i]) for i in range(count)]


def scale_add(
    a: float, x: AnyArray, b: float, y: Kind, *, out: Kind | None = None, context: Context | None = None
) -> Kind:
    """Return `a * x + b * y` in the dtype of `y`, which may be float32 beside a 16-bit `x`.

    `x` and `y` broadcast together, and `out` may be either of them.
    """
    context, (first, second, result) = prepare(context, x, y, out)
    result = output(context, y, second, result, broadcast(first.shape, second.shape))
    _native.scale_add(context, a, first, b, second, result)
    return deliver(context, y, result, out)
