"""Runs calls on another library's CUDA streams, without making one stream wait for another."""

import ctypes
import functools

from crossgrad import _native


@functools.cache
def stream_context(device: str, stream: int, allocator: "_native.Allocator") -> _native.Context:
    """Return the context for `stream`, which takes its scratch memory from `allocator` and keeps none."""
    # It starts on a stream of its own, since `stream` may be in a capture.
    context = _native.Context(device, cache=False, allocator=allocator)
    context.synchronize()
    context._set_stream(stream)
    # Destroying a context waits for its stream, which may be gone by then. So it is kept past exit.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(context))
    return context
