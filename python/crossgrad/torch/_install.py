"""Registers the routes as kernels in PyTorch's dispatcher, where every caller of an op meets them.

Each has a kernel at BackendSelect, the last key before the devices' own. Whatever rewrites a call, such as
autocast, vmap or a tensor subclass, has done so by then, and PyTorch's kernel stays in place for the calls
that are left to it. A route with its own gradient also has a kernel at the autograd keys.
"""

import threading
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._C import DispatchKey, DispatchKeySet
from torch._subclasses.fake_tensor import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor
from torch.autograd import forward_ad

from crossgrad._errors import DeviceError, InvalidArgumentError, UnavailableError, UnsupportedError
from crossgrad.torch._internals import hide_from_compiler, is_dense_call, needs_gradient
from crossgrad.torch._launch import context_for
from crossgrad.torch._report import count_left
from crossgrad.torch._routes import ROUTES, Route
from crossgrad.torch._switch import (
    has_pytorchs_derivative,
    is_any_block_open,
    is_on,
    may_compile,
    set_installed,
)

_DEVICE_KEYS = torch._C._dispatch_keyset_full_after(DispatchKey.BackendSelect)
_REFUSALS = (UnsupportedError, InvalidArgumentError, RuntimeError, IndexError, BufferError)
_NOT_DENSE = "the tensors are not all dense, and on the CPU or all on CUDA"
_TRANSFORMED = "PyTorch takes the gradient under torch.func, forward mode, a dispatch mode or a subclass"

_lock = threading.Lock()
_libraries: list[torch.library.Library] = []


def _reason(refusal: Exception, first: Tensor | list[Tensor]) -> str:
    """Return why a call is left to PyTorch, or raise `refusal` if it is a fault that the user must see.

    A backend that CROSSGRAD_BACKEND names must start, except in a forked child, where no driver can.
    """
    if isinstance(refusal, DeviceError | torch.OutOfMemoryError):
        raise refusal
    is_forked = isinstance(refusal, UnavailableError) and "fork" in str(refusal)
    x = first[0] if isinstance(first, list) else first
    if x.is_cpu and not is_forked:
        context_for(x)
    return str(refusal).partition("\n")[0]


def _device_kernel(route: Route) -> Callable[..., Any]:
    overload, function, has_gradient = route
    name = overload.name()

    @hide_from_compiler
    def kernel(keys: DispatchKeySet, *args: Any, **kwargs: Any) -> Any:
        if is_on():
            if is_dense_call(keys, args):
                try:
                    result = function(*args, **kwargs)
                    return result[0].run(*result[1]) if has_gradient else result
                except _REFUSALS as refusal:
                    count_left(name, _reason(refusal, args[0]))
            elif not keys.has(DispatchKey.Meta):
                count_left(name, _NOT_DENSE)
        return overload.redispatch(keys & _DEVICE_KEYS, *args, **kwargs)

    return kernel


def _autograd_kernel(route: Route) -> Callable[..., Any]:
    overload, function, _ = route
    name = overload.name()
    is_composite = overload.has_kernel_for_dispatch_key(DispatchKey.CompositeImplicitAutograd)
    original = DispatchKey.CompositeImplicitAutograd if is_composite else DispatchKey.Autograd

    @hide_from_compiler
    def kernel(keys: DispatchKeySet, *args: Any, **kwargs: Any) -> Any:
        if is_on():
            is_plain = is_dense_call(keys, args) and forward_ad._current_level < 0
            if is_plain or (type(args[0]) in (FakeTensor, FunctionalTensor) and may_compile()):
                try:
                    op, arguments = function(*args, **kwargs)
                    if is_plain:
                        return op.run_plain(arguments)
                    context_for(args[0])  # Once compiled, a call can't be left if its GPU is of no use.
                    return op.overload(*arguments)
                except _REFUSALS as refusal:
                    reason = _reason(refusal, args[0])
                    if is_composite:  # Any other op goes on to its device kernel, which counts it.
                        count_left(name, reason)
            elif needs_gradient(args):
                count_left(name, _TRANSFORMED)
        token = has_pytorchs_derivative.set(True)
        try:
            with torch._C.DisableTorchFunction():
                return overload._op_dk(original, *args, **kwargs)
        finally:
            has_pytorchs_derivative.reset(token)

    return kernel


def register_kernels() -> None:
    """Register the routes unless they are. While they are off, they pass every call on to PyTorch."""
    with _lock:
        if _libraries:
            return
        library = torch.library.Library("aten", "IMPL")
        for route in ROUTES:
            library.impl(route.overload, _device_kernel(route), "BackendSelect", with_keyset=True)
            for key in ("AutogradCPU", "AutogradCUDA") if route.has_gradient else ():
                library.impl(route.overload, _autograd_kernel(route), key, with_keyset=True)
        _libraries.append(library)


def install() -> None:
    """Run PyTorch's ops and their gradients in crossgrad where it can, on every thread of the process.

    Other calls are left to PyTorch, and `report()` tells which were which. A second call does nothing.
    """
    register_kernels()
    set_installed(True)


def uninstall() -> None:
    """Give the ops back to PyTorch. No other thread may be running them meanwhile."""
    set_installed(False)
    with _lock:
        if _libraries and not is_any_block_open():
            _libraries.pop()._destroy()
