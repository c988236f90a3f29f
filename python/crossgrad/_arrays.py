"""The device array, and DLPack in both directions."""

import importlib
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray

from crossgrad import _native
from crossgrad._contexts import Context, default_context, shared_context
from crossgrad._errors import InvalidArgumentError, UnsupportedError

HOST = "cpu"
_DLPACK_HOST = (1, 0)
_DLPACK_DEVICES = {1: HOST, 3: HOST, 2: "cuda:{}", 13: "cuda:{}", 4: "opencl:{}"}
_DLPACK_LEGACY_STREAM = 1
_DLPACK_NO_WAIT = -1


class AnyArray(Protocol):
    """A NumPy array, an `Array`, or anything else that speaks DLPack."""

    def __dlpack__(self, *args: Any, **kwargs: Any) -> object: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...


class Array(_native.View):
    """Elements on a context's device, which stay there from one op to the next.

    `array`, `empty` and `from_dlpack` make one. `numpy.asarray` copies it to the host, and any library's
    `from_dlpack` shares it.
    """

    __slots__ = ()

    @property
    def dtype(self) -> np.dtype[Any]:
        """NumPy's dtype for the elements; bfloat16 needs ml_dtypes."""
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
        """A capsule for another library. The host waits for the device, unless `stream` is -1."""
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
    """The id of the device that holds an operand."""
    if isinstance(source, Array):
        return source.device
    if isinstance(source, np.ndarray) or not hasattr(source, "__dlpack_device__"):
        return HOST
    kind, index = source.__dlpack_device__()
    if kind not in _DLPACK_DEVICES:
        raise UnsupportedError(f"no backend has DLPack's device type {int(kind)}")
    return _DLPACK_DEVICES[kind].format(index)


def _capsule_of(source: Any, context: Context) -> object:
    order = {}
    if context.device.startswith("cuda:") and device_of(source) == context.device:
        order["stream"] = context._stream() or _DLPACK_LEGACY_STREAM
    try:
        return source.__dlpack__(max_version=(1, 0), **order)
    except TypeError:  # A producer from before DLPack 1.0.
        return source.__dlpack__(**order)


def adopt(source: Any, context: Context) -> Any:
    """The same memory as a NumPy array or an `Array`, ready for use on the context."""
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
    """The dtype in a form that the extension takes, and that needs no ml_dtypes."""
    return operand._dtype_name if isinstance(operand, Array) else operand.dtype


def parse_dtype(dtype: DTypeLike) -> np.dtype[Any] | str:
    return "bfloat16" if isinstance(dtype, str) and dtype == "bfloat16" else np.dtype(dtype)


def empty(shape: Sequence[int], dtype: DTypeLike, *, context: Context | None = None) -> Array:
    """A new array on the context's device, with unspecified contents."""
    return Array._allocate(context or default_context(), tuple(shape), parse_dtype(dtype))


def array(source: AnyArray, *, context: Context | None = None) -> Array:
    """A copy of the source on the context's device."""
    context = context or default_context()
    operand = adopt(source, context)
    result = Array._allocate(context, operand.shape, dtype_of(operand))
    _native.copy(context, operand, result)
    return result


def from_dlpack(source: AnyArray, *, context: Context | None = None) -> Array:
    """An array that shares the source's memory. A context, if given, must be on the same device."""
    device = device_of(source)
    context = context or shared_context(device)
    if context.device != device:
        raise InvalidArgumentError(f"the source is on {device}, but the context is on {context.device}")
    return Array._borrow(context, adopt(source, context))
