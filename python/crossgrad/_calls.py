"""The steps that all ops share: `prepare` the operands, `allocate` the result, and `deliver` it.

A result is the same kind of array as one of the caller's arguments, which is called `like` here.

A few Python calls take longer than a small op. So each step begins with a fast path for the usual operands,
which are NumPy arrays, or `Array`s of one context.
"""

import sys
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from numpy import ndarray

from crossgrad._arrays import HOST, AnyArray, Array, adopt, device_of, dtype_of
from crossgrad._contexts import Context, default_context, shared_context
from crossgrad._errors import InvalidArgumentError

Kind = TypeVar("Kind", bound=AnyArray)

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


def allocate(
    context: Context, like: object, operand: Any, shape: tuple[int, ...], dtype: Any = None
) -> "ndarray[Any, Any] | Array":
    """Return a new result of `shape`. `dtype` defaults to that of `operand`, which is `like` prepared."""
    if type(like) is Array and like.context is context and not dtype:
        return like._allocate_like(shape)
    if isinstance(operand, ndarray):
        return np.empty(shape, dtype or operand.dtype)
    on_host = operand.device == HOST and not isinstance(like, Array)
    return Array._allocate(context, shape, dtype or dtype_of(operand), on_host)


def gradient_output(
    context: Context, like: object, operand: Any, out: Any, name: str, shape: Sequence[int] | None
) -> Any:
    """Return `out` if the caller gave one, else a new array if they gave a `shape`, and else None.

    If they gave both, the shapes must agree. The message calls the shape's parameter `name`.
    """
    if shape is None:
        return out
    if out is None:
        return allocate(context, like, operand, tuple(shape))
    if tuple(shape) != out.shape:
        raise InvalidArgumentError(f"{name} is {tuple(shape)}, but its place in out has shape {out.shape}")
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
