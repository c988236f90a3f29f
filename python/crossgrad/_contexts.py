"""Contexts, and the shared ones for calls that name none."""

import functools
from typing import Self

from crossgrad import _native


class Context(_native.Context):
    """A device, an in-order queue on it, and a cache of its memory.

    `device` is written as for CROSSGRAD_BACKEND, which it overrides, as `threads` does CROSSGRAD_THREADS.
    `memory_limit` is the most bytes of device memory to hold. Threads may share a context, and take turns.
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
def _context_under(variable: str) -> Context:
    # The library reads the variable for itself, so that its messages name it.
    return Context()


def default_context() -> Context:
    return _context_under(_native.backend_variable())
