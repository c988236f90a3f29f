"""The `Context` class, and the shared contexts for calls that name none."""

import functools
import os
from typing import Self

from crossgrad import _native


class Context(_native.Context):
    """A device, an in-order queue on it, and a cache of its memory.

    `device` takes the values of CROSSGRAD_BACKEND and overrides it, and `threads` overrides
    CROSSGRAD_THREADS. `memory_limit` is the maximum number of bytes of device memory to hold. Threads may
    share a context, which runs their calls one at a time.
    """

    __slots__ = ()

    def __new__(
        cls, device: str | None = None, *, threads: int | None = None, memory_limit: int | None = None
    ) -> Self:
        return super().__new__(cls, device, threads or 0, memory_limit or 0)

    def __repr__(self) -> str:
        return f"crossgrad.Context({self.device!r}, threads={self.threads})"


@functools.cache
def shared_context(device: str) -> Context:
    return Context(device)


@functools.cache
def _context_for_variable(variable: str) -> Context:
    """`variable` is only the cache's key. The library reads it again, so that an error can name it."""
    return Context()


def default_context() -> Context:
    return _context_for_variable(_native.backend_variable())


# A forked child can't use its parent's accelerator, so `auto` chooses again there.
os.register_at_fork(after_in_child=_context_for_variable.cache_clear)
