"""Runs the library's functions on PyTorch's memory, threads and streams.

No context here has a cache, so crossgrad holds no memory between calls.
"""

import ctypes
import functools
import os
import threading
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from crossgrad import _native
from crossgrad._streams import stream_context
from crossgrad.torch._report import ran

# From PyTorch 2.10 the extension reads a tensor directly.
_NEEDS_CAPSULES = not hasattr(Tensor, "__dlpack_c_exchange_api__")


def _find_openmp() -> int:
    """Return the address of PyTorch's GOMP_parallel, or 0 if PyTorch was built without OpenMP."""
    try:
        return ctypes.cast(ctypes.CDLL(torch._C.__file__).GOMP_parallel, ctypes.c_void_p).value or 0
    except AttributeError:
        return 0


def _create_host_context(variable: str, threads: int) -> _native.Context:
    """Return a context for CPU tensors, given CROSSGRAD_BACKEND's value and PyTorch's number of threads.

    It runs on PyTorch's workers. They keep spinning after each op, and would slow down a second pool.
    """
    named = variable.strip().lower() not in ("", "auto")
    if os.environ.get("CROSSGRAD_THREADS", "").strip():
        threads = 0  # The library then takes the number from the variable.
    return _native.Context(None if named else "cpu", threads, openmp=_find_openmp(), cache=False)


class _ThisThread(threading.local):
    """A context runs one call at a time, so each thread has its own."""

    def __init__(self) -> None:
        self.host_context = functools.cache(_create_host_context)


_thread = _ThisThread()


@dataclass(frozen=True)
class _CudaAllocator:
    """PyTorch's allocator reuses memory in stream order, and gives a graph's memory to that graph."""

    index: int

    def allocate(self, size: int, stream: int) -> int:
        address: int = torch.cuda.caching_allocator_alloc(size, self.index, stream)
        return address

    def release(self, address: int) -> None:
        torch.cuda.caching_allocator_delete(address)


def context_for(x: Tensor) -> _native.Context:
    if not x.is_cuda:
        return _thread.host_context(_native.backend_variable(), torch.get_num_threads())
    index = x.get_device()
    return stream_context(f"cuda:{index}", torch._C._cuda_getCurrentRawStream(index), _CudaAllocator(index))


def _capsule(argument: object) -> object:
    if isinstance(argument, Tensor):
        return torch.to_dlpack(argument)
    return tuple(map(_capsule, argument)) if isinstance(argument, tuple) else argument


def launch(function: Callable[..., None], on: Tensor, *arguments: object, counts: bool = True) -> None:
    """Call the extension's op `function` with `arguments`, on the device of the tensor `on`.

    A call that only prepares another has `counts` false, and stays out of the report.
    """
    if _NEEDS_CAPSULES:
        arguments = tuple(map(_capsule, arguments))
    function(context_for(on), *arguments)
    if counts:
        ran[function.__name__] += 1
