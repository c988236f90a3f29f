"""Runs the library's functions on PyTorch's memory, threads and streams."""

import ctypes
import functools
import os
import threading
from collections.abc import Callable

import torch

from crossgrad import _native


def _find_openmp() -> int:
    """Return the address of PyTorch's GOMP_parallel, or 0 if PyTorch was built without OpenMP."""
    try:
        return ctypes.cast(ctypes.CDLL(torch._C.__file__).GOMP_parallel, ctypes.c_void_p).value or 0
    except AttributeError:
        return 0


@functools.cache
def _host_context(variable: str, threads: int) -> _native.Context:
    """Return the context for CPU tensors, given CROSSGRAD_BACKEND's value and PyTorch's number of threads.

    It runs on PyTorch's workers. They keep spinning after each op, and would slow down a second pool.
    """
    named = variable.strip().lower() not in ("", "auto")
    if os.environ.get("CROSSGRAD_THREADS", "").strip():
        threads = 0  # The library then takes the number from the variable.
    return _native.Context(None if named else "cpu", threads, openmp=_find_openmp())


@functools.cache
def _cuda_context(index: int) -> tuple[_native.Context, threading.Lock]:
    """Return the context for GPU `index`, and a lock that keeps its stream from changing during a call."""
    return _native.Context(f"cuda:{index}"), threading.Lock()


def _operand(argument: object) -> object:
    if isinstance(argument, torch.Tensor):
        return torch.to_dlpack(argument)
    return tuple(map(_operand, argument)) if isinstance(argument, list) else argument


def launch(function: Callable[..., None], on: torch.Tensor, *arguments: object) -> None:
    """Call the extension's op `function` with `arguments`, on the device of the tensor `on`."""
    operands = map(_operand, arguments)
    if on.is_cuda:
        context, lock = _cuda_context(on.device.index)
        with lock:
            context._set_stream(torch.cuda.current_stream(on.device).cuda_stream)
            function(context, *operands)
    else:
        function(_host_context(_native.backend_variable(), torch.get_num_threads()), *operands)
