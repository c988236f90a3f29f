"""The steps around every op: choosing a context, making the result, and handing it back in kind.

A small op takes less time than a few Python calls, so each step first gets the usual operands out of the
way: NumPy arrays, and `Array`s of one context.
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
    arrays = [operand for operand in operands if isinstance(operand, Array)]
    for array in arrays:
        if array.device != HOST:
            return array.context
    for device in map(device_of, operands):
        if device != HOST:
            return shared_context(device)
    return arrays[0].context if arrays else default_context()


def prepare(context: Context | None, *operands: object) -> tuple[Context, tuple[Any, ...]]:
    """The context for a call, and its operands as the extension takes them. None stays None."""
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
    context: Context, given: object, operand: Any, shape: tuple[int, ...], dtype: Any = None
) -> "ndarray[Any, Any] | Array":
    """Memory for a result that is like `given`, which `prepare` made into `operand`."""
    if type(given) is Array and given.context is context and not dtype:
        return given._allocate_alike(shape)
    if isinstance(operand, ndarray):
        return np.empty(shape, dtype or operand.dtype)
    on_host = operand.device == HOST and not isinstance(given, Array)
    return Array._allocate(context, shape, dtype or dtype_of(operand), on_host)


def sized(
    context: Context, given: object, operand: Any, out: Any, name: str, shape: Sequence[int] | None
) -> Any:
    """A gradient for which the caller may have given an output, a shape, both or neither."""
    if shape is None:
        return out
    if out is None:
        return allocate(context, given, operand, tuple(shape))
    if tuple(shape) != out.shape:
        raise InvalidArgumentError(f"{name} is {tuple(shape)}, but its place in out has shape {out.shape}")
    return out


def deliver(context: Context, given: Kind, result: Any, out: Kind | None) -> Kind:
    """What an op returns: `out` if there is one, else the result as the kind of array that `given` is."""
    if out is None:
        ready = type(result) is ndarray or result is None or isinstance(given, Array)
        returned: Kind = result if ready else _in_kind(given, result)
        return returned
    if out is not result:  # Its owner knows nothing of this queue.
        context.synchronize()
    return out


def _in_kind(given: Any, result: Array) -> Any:
    """By the `from_dlpack` of the library that `given` comes from; an `Array` if there is none."""
    libraries = [sys.modules.get(kind.__module__.partition(".")[0]) for kind in type(given).__mro__]
    if hasattr(given, "__array_namespace__"):
        libraries.insert(0, given.__array_namespace__())
    for library in libraries:
        if convert := getattr(library, "from_dlpack", None):
            return convert(result)
    return result
