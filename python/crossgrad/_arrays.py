"""The `Array` class, and the import and export of arrays through DLPack."""

import importlib
import operator
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray

from crossgrad import _native
from crossgrad._contexts import Context, default_context, shared_context
from crossgrad._errors import InvalidArgumentError, UnsupportedError

HOST = "cpu"
# These numbers are from the DLPack standard. Types 3 and 13 are CUDA's pinned and managed memory.
_DLPACK_HOST = (1, 0)
_DLPACK_DEVICES = {1: HOST, 3: HOST, 2: "cuda:{}", 13: "cuda:{}", 4: "opencl:{}"}
_DLPACK_LEGACY_STREAM = 1
_DLPACK_NO_WAIT = -1


class AnyArray(Protocol):
    """A NumPy array, an `Array`, or anything else that speaks DLPack."""

    def __dlpack__(self, *args: Any, **kwargs: Any) -> object: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...


def _on_host(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return a method of `Array` that applies `function` to a copy in NumPy."""
    return lambda self, *others: function(np.asarray(self), *others)


class Array(_native.View):
    """An array on a context's device, where it stays from one op to the next.

    `array`, `empty` and `from_dlpack` create one. `numpy.asarray` copies it to the host, and any library's
    `from_dlpack` shares it. Comparisons, truth and conversions to numbers are NumPy's, on such a copy.
    """

    __slots__ = ()

    __bool__, __int__, __float__, __complex__ = map(_on_host, (bool, int, float, complex))
    __eq__, __lt__, __le__ = map(_on_host, (operator.eq, operator.lt, operator.le))
    __ne__, __gt__, __ge__ = map(_on_host, (operator.ne, operator.gt, operator.ge))
    __hash__ = object.__hash__

    @property
    def dtype(self) -> np.dtype[Any]:
        """The elements' NumPy dtype. For bfloat16 the package ml_dtypes must be installed."""
        if self._dtype_name == "bfloat16":
            importlib.import_module("ml_dtypes")
        return np.dtype(self._dtype_name)

    def __repr__(self) -> str:
        return f"<crossgrad.Array {self._dtype_name} {self.shape} on {self.device}>"

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("this always copies; numpy.from_dlpack shares an Array that is on the cpu")
        result = np.empty(self.shape, self.dtype)
        _native.copy(self.context, self, result)
        return np.asarray(result, dtype)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        """Return a DLPack capsule. The host first waits for the device, unless `stream` is -1."""
        to_host = dl_device == _DLPACK_HOST and self.device != HOST
        if not to_host and dl_device is not None and dl_device != self.__dlpack_device__():
            raise BufferError(f"an Array on {self.device} can't be exported to DLPack's device {dl_device}")
        if to_host and copy is False:
            raise BufferError(f"an Array on {self.device} can't reach the host without a copy")
        exported = self
        if to_host or copy:
            on_host = to_host or self.device == HOST
            exported = Array._allocate(self.context, self.shape, self._dtype_name, on_host)
            _native.copy(self.context, self, exported)
        if stream != _DLPACK_NO_WAIT:
            self.context.synchronize()
        return exported._export(max_version is not None and max_version[0] >= 1, exported is not self)


def device_of(source: Any) -> str:
    """Return the id of the device that holds `source`. Numbers and None count as being on the host."""
    if isinstance(source, Array):
        return source.device
    if isinstance(source, np.ndarray) or not hasattr(source, "__dlpack_device__"):
        return HOST
    kind, index = source.__dlpack_device__()
    if kind not in _DLPACK_DEVICES:
        raise UnsupportedError(f"no backend has DLPack's device type {int(kind)}")
    return _DLPACK_DEVICES[kind].format(index)


def _capsule_of(source: Any, context: Context) -> object:
    """Return a DLPack capsule of `source`. A CUDA producer makes the stream of `context` wait for it."""
    options = {}
    if context.device.startswith("cuda:") and device_of(source) == context.device:
        options["stream"] = context._stream() or _DLPACK_LEGACY_STREAM
    try:
        return source.__dlpack__(max_version=(1, 0), **options)
    except TypeError:  # Producers from before DLPack 1.0 don't take max_version.
        return source.__dlpack__(**options)


def _check_storage(source: Any) -> None:
    """Refuse an array whose memory alone doesn't give its values, which neither buffers nor DLPack say."""
    if isinstance(source, np.ndarray):
        if type(source) is not np.ndarray and np.ma.is_masked(source):
            raise UnsupportedError("an array has masked entries; pass its filled() or compressed()")
    elif callable(is_negated := getattr(source, "is_neg", None)) and is_negated():
        raise UnsupportedError("a tensor is negated lazily; pass its resolve_neg()")


def adopt(source: Any, context: Context) -> Any:
    """Return a NumPy array or an `Array` that shares the memory of `source`, ready for use on `context`."""
    _check_storage(source)
    if source is None or isinstance(source, np.ndarray):
        return source
    if isinstance(source, Array):
        if source.context is context or source.device == HOST:
            return source
        source.context.synchronize()
        return Array._borrow(context, source)
    if isinstance(source, np.generic | int | float | complex):
        scalar = np.asarray(source)
        scalar.flags.writeable = False
        return scalar
    if not hasattr(source, "__dlpack__"):
        raise TypeError(f"expected a NumPy array or an object with __dlpack__, not {type(source).__name__}")
    return Array._borrow(context, _capsule_of(source, context))


def dtype_of(operand: "NDArray[Any] | Array") -> np.dtype[Any] | str:
    """Return the dtype of `operand` for the extension. An `Array` gives a name, to avoid ml_dtypes."""
    return operand._dtype_name if isinstance(operand, Array) else operand.dtype


def parse_dtype(dtype: DTypeLike) -> np.dtype[Any] | str:
    """Return `dtype` for the extension. "bfloat16" stays a name, which NumPy alone would refuse."""
    return "bfloat16" if isinstance(dtype, str) and dtype == "bfloat16" else np.dtype(dtype)


def empty(shape: Sequence[int], dtype: DTypeLike, *, context: Context | None = None) -> Array:
    """Return a new array on the device of `context`, with unspecified contents."""
    return Array._allocate(context or default_context(), tuple(shape), parse_dtype(dtype))


def array(source: AnyArray, *, context: Context | None = None) -> Array:
    """Return a copy of `source` on the device of `context`."""
    context = context or default_context()
    operand = adopt(source, context)
    result = Array._allocate(context, operand.shape, dtype_of(operand))
    _native.copy(context, operand, result)
    return result


def from_dlpack(source: AnyArray, *, context: Context | None = None) -> Array:
    """Return an array that shares the memory of `source`. Any `context` must be on the same device."""
    device = device_of(source)
    context = context or shared_context(device)
    if context.device != device:
        raise InvalidArgumentError(f"the source is on {device}, but the context is on {context.device}")
    return Array._borrow(context, adopt(source, context))
