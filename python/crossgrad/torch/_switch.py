"""Says whether the routes are on: after `install()`, in a block of `enabled()`, or in its backward pass.

A backward pass may come after the block, and may recompute a part of it. Autograd numbers each thread's
nodes in order, so the numbers at which a thread entered and left its blocks tell which nodes belong to one.
"""

import bisect
import threading
from contextvars import ContextVar

import torch
from torch.compiler import config

from crossgrad import _native

# Graphs from before this many blocks have surely been freed.
_MAX_BLOCKS = 4096

# torch.compile keeps code on disk under the graph from before the routes apply. Without this tag, it would
# give code with crossgrad's ops to a process that lacks them, and the reverse.
_CACHE_TAG = f"+crossgrad {_native.VERSION}"


class _ThisThread(threading.local):
    depth = 0
    # The numbers of nodes at which blocks start and end, in turn. It is None on a thread that has run only
    # backward passes, as autograd's workers for CUDA have.
    bounds: list[int] | None = None


_thread = _ThisThread()
_bounds_by_thread: dict[int, list[int]] = {}
_installed = False

# This is true during a call that was left to PyTorch's autograd, whose forward pass may yet meet a route.
has_pytorchs_derivative = ContextVar("has_pytorchs_derivative", default=False)


def _set_cache_tag() -> None:
    tag = config.cache_key_tag.replace(_CACHE_TAG, "")
    config.cache_key_tag = tag + _CACHE_TAG if _installed or _thread.depth else tag


def may_compile() -> bool:
    """Return whether crossgrad's ops may go into the graph that torch.compile is tracing, if it is."""
    is_compiling = torch._guards.CompileContext.try_get() is not None and not torch.compiler.is_exporting()
    return is_compiling and _CACHE_TAG in config.cache_key_tag


def set_installed(installed: bool) -> None:
    global _installed
    _installed = installed
    _set_cache_tag()


def change_depth(step: int) -> None:
    """Enter a block if `step` is 1, and leave it if it is -1."""
    was_in_block = _thread.depth > 0
    _thread.depth += step
    if was_in_block != (_thread.depth > 0):
        _thread.bounds = _bounds_by_thread[threading.get_ident()] = _thread.bounds or []
        _thread.bounds.append(torch._C._autograd._get_sequence_nr())
        if was_in_block:
            del _thread.bounds[: -2 * _MAX_BLOCKS]
        _set_cache_tag()


def is_installed() -> bool:
    return _installed


def is_any_block_open() -> bool:
    return any(len(bounds) % 2 for bounds in list(_bounds_by_thread.values()))


def is_on() -> bool:
    if _installed or _thread.depth:
        return True
    node = torch._C._current_autograd_node()
    if node is None:
        _thread.bounds = _thread.bounds or []
        return False
    owners = list(_bounds_by_thread.values()) if _thread.bounds is None else [_thread.bounds]
    return any(bisect.bisect(bounds, node._sequence_nr()) % 2 for bounds in owners)
