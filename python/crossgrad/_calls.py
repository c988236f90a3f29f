"""The steps that all ops share: `prepare` the operands, find the `output`, and `deliver` it.

A result is the same kind of array as one of the caller's arguments, which is called `like` here.

A few Python calls take longer than a small op. So each step begins with a fast path for the usual operands,
which are NumPy arrays, or `Array`s of one context.
"""

import sys
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from numpy import ndarray
from numpy.typing import DTypeLike

from crossgrad._arrays import HOST, AnyArray, Array, adopt, device_of, dtype_of, parse_dtype
from crossgrad._contexts import Context, default_context, shared_context
from crossgrad._errors import InvalidArgumentError

Kind = TypeVar("Kind", bound=AnyArray)
Shape = tuple[int, ...]

_common_context = Array._common_context


def _context_for(operands: tuple[object, ...]) -> Context:
    """Choose the context for a call that names none, in the order that docs/python.md gives."""
    arrays = [operand for operand in operands if isinstance(operand, Array)]
    for array in arrays:
        if array.device != HOST:
            return array.context
    for device in map(device_of, operands):
        if device != HOST:
            return shared_context(device)
    return arrays[0].context if arrays else default_context()


def prepare(context: Context | None, *operands: object) -> tuple[Context, tuple[Any, ...]]:
    """Return the context for a call, and `operands` as NumPy arrays or `Array`s. None stays None."""
    for operand in operands:
        if type(operand) is not ndarray and operand is not None:
            common = _common_context(operands)
            if common is not None and (context is None or context is common):
                return common, operands
            if context is None:
                context = _context_for(operands)
            elif not isinstance(context, Context):
                raise TypeError(f"context must be a crossgrad.Context, not {context!r}")
            return context, tuple([adopt(each, context) for each in operands])
    return context or default_context(), operands


def broadcast(first: Shape, second: Shape) -> Shape:
    """Return the shape that both broadcast to. Incompatible shapes are left for the library to refuse."""
    if first == second or not second:
        return first
    excess = len(first) - len(second)
    pairs = zip((1,) * -excess + first, (1,) * excess + second, strict=True)
    return tuple([b if a == 1 else a for a, b in pairs])


def output(
    context: Context, like: object, operand: Any, out: Any, shape: Shape, dtype: DTypeLike | None = None
) -> Any:
    """Return `out` if the caller gave one, or else a new result of `shape`.

    `dtype` defaults to that of `operand`, which is `like` prepared.
    """
    if out is not None:
        if dtype is not None:
            raise TypeError("a result takes a dtype or an array in out, not both")
        return out
    if dtype is None and type(like) is Array and like.context is context:
        return like._allocate_like(shape)
    if isinstance(operand, ndarray):
        return np.empty(shape, operand.dtype if dtype is None else dtype)
    on_host = operand.device == HOST and not isinstance(like, Array)
    parsed = dtype_of(operand) if dtype is None else parse_dtype(dtype)
    return Array._allocate(context, shape, parsed, on_host)


def gradient_output(
    context: Context,
    like: object,
    operand: Any,
    out: Any,
    name: str,
    shape: Sequence[int] | None,
    dtype: DTypeLike | None = None,
) -> Any:
    """Work as `output` does, but return None if the caller gave neither `out` nor a `shape`.

    If they gave both, the shapes must agree. The message calls the shape's parameter `name`.
    """
    if shape is None:
        if out is None:
            return None
        shape = out.shape
    elif out is not None and tuple(shape) != out.shape:
        raise InvalidArgumentError(f"{name} is {tuple(shape)}, but its place in out has shape {out.shape}")
    return output(context, like, operand, out, tuple(shape), dtype)


def pair(out: tuple[Kind | None, Kind | None], names: str) -> tuple[Kind | None, Kind | None]:
    """Return the `out` of an op with two results. An array is refused, since it would unpack into rows."""
    if not isinstance(out, tuple) or len(out) != 2:
        raise TypeError(f"out must be a pair, ({names}), of arrays or None")
    return out


def deliver(context: Context, like: Kind, result: Any, out: Kind | None) -> Kind:
    """Return the caller's `out` if there is one, or else `result` as the same kind of array as `like`."""
    if out is None:
        ready = type(result) is ndarray or result is None or isinstance(like, Array)
        returned: Kind = result if ready else _convert_like(like, result)
        return returned
    if out is not result:
        # `out` belongs to another library or context, which would not wait for this queue.
        context.synchronize()
    return out


def _convert_like(like: Any, result: Array) -> Any:
    """Convert `result` with the `from_dlpack` of the library of `like`. Without one it stays an `Array`."""
    libraries = [sys.modules.get(kind.__module__.partition(".")[0]) for kind in type(like).__mro__]
    if hasattr(like, "__array_namespace__"):
        libraries.insert(0, like.__array_namespace__())
    for library in libraries:
        if convert := getattr(library, "from_dlpack", None):
            return convert(result)
    return result
