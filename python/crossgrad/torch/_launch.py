"""Runs the library's functions on PyTorch's memory, threads and streams."""

import ctypes
import functools
import os
import threading
from collections.abc import Callable

import torch

from crossgrad import _native


def _find_openmp() -> int:
    """The address of PyTorch's own GOMP_parallel, or 0 if it was built without OpenMP."""
    try:
        return ctypes.cast(ctypes.CDLL(torch._C.__file__).GOMP_parallel, ctypes.c_void_p).value or 0
    except AttributeError:
        return 0


@functools.cache
def _host_context(variable: str, threads: int) -> _native.Context:
    """PyTorch's workers spin after each of its ops, so they are used rather than competed with."""
    named = variable.strip().lower() not in ("", "auto")
    if os.environ.get("CROSSGRAD_THREADS", "").strip():
        threads = 0
    return _native.Context(None if named else "cpu", threads, openmp=_find_openmp())


@functools.cache
def _cuda_context(index: int) -> tuple[_native.Context, threading.Lock]:
    return _native.Context(f"cuda:{index}"), threading.Lock()


def launch(function: Callable[..., None], lead: torch.Tensor, *arguments: object) -> None:
    """Call one of the extension's ops on the device of `lead`."""
    operands = [torch.to_dlpack(each) if isinstance(each, torch.Tensor) else each for each in arguments]
    if lead.is_cuda:
        context, turn = _cuda_context(lead.device.index)
        with turn:
            context._set_stream(torch.cuda.current_stream(lead.device).cuda_stream)
            function(context, *operands)
    else:
        function(_host_context(_native.backend_variable(), torch.get_num_threads()), *operands)
