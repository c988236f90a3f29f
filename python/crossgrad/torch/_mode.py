"""Sends calls to PyTorch's functions to crossgrad's.

PyTorch has checked a call's signature by the time that it gets here. A route raises UnsupportedError to
hand the call back.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from crossgrad._errors import UnsupportedError
from crossgrad.torch._functions import (
    logcumsumexp,
    masked_fill,
    masked_select,
    select_rows,
    softmax,
    vector_norm,
)


def _need(covered: bool) -> None:
    if not covered:
        raise UnsupportedError("this call is left to PyTorch")


def _is_subclass(argument: object) -> bool:
    """Such a tensor, a sharded one for instance, has rules of its own, and none for crossgrad's ops."""
    return isinstance(argument, Tensor) and type(argument) not in (Tensor, torch.nn.Parameter)


def _functional_softmax(x: Tensor, dim: Any = None, _stacklevel: int = 3, dtype: Any = None) -> Tensor:
    _need(dim is not None)
    return softmax(x, dim, dtype)


def _vector_norm(
    x: Tensor, ord: Any = 2, dim: Any = None, keepdim: bool = False, dtype: Any = None
) -> Tensor:
    _need(isinstance(ord, (int, float)) and x.is_floating_point())
    _need(0 <= ord < math.inf or x.numel() != 0)  # Let PyTorch raise its error.
    return vector_norm(x, ord, dim, keepdim, dtype=dtype)


def _norm(x: Tensor, p: Any = "fro", dim: Any = None, keepdim: bool = False, dtype: Any = None) -> Tensor:
    return _vector_norm(x, 2 if p is None or p == "fro" else p, dim, keepdim, dtype)


def _linalg_norm(
    x: Tensor, ord: Any = None, dim: Any = None, keepdim: bool = False, dtype: Any = None
) -> Tensor:
    axes = x.dim() if dim is None else len(dim) if isinstance(dim, Sequence) else 1
    _need(ord is None or axes == 1)
    return _vector_norm(x, 2 if ord is None else ord, dim, keepdim, dtype)


def _normalize(x: Tensor, p: float = 2, dim: Any = 1, eps: float = 1e-12) -> Tensor:
    return x / _vector_norm(x, p, dim, keepdim=True).clamp_min(eps).expand_as(x)


def _is_whole(index: object) -> bool:
    return isinstance(index, slice) and index.start is None and index.stop is None and index.step is None


def _index(x: Tensor, index: Any) -> Tensor:
    """`x[mask]`, with nothing after the mask but `:` or a last `...`."""
    mask, *rest = index if isinstance(index, tuple) and index else [index]
    if rest and rest[-1] is Ellipsis:
        rest.pop()
    _need(isinstance(mask, Tensor) and mask.dtype == torch.bool and all(map(_is_whole, rest)))
    _need(not _is_subclass(mask) and not x.is_nested)
    _need(0 < mask.dim() <= x.dim() - len(rest) and mask.shape == x.shape[: mask.dim()])
    return select_rows(x, mask)


_ROUTES: dict[object, Callable[..., Tensor]] = {
    torch.masked_fill: masked_fill,
    Tensor.masked_fill: masked_fill,
    torch.masked_select: masked_select,
    Tensor.masked_select: masked_select,
    Tensor.__getitem__: _index,
    torch.softmax: softmax,
    Tensor.softmax: softmax,
    torch.special.softmax: softmax,
    torch.nn.functional.softmax: _functional_softmax,
    torch.logcumsumexp: logcumsumexp,
    Tensor.logcumsumexp: logcumsumexp,
    torch.linalg.vector_norm: _vector_norm,
    torch.linalg.norm: _linalg_norm,
    torch.norm: _norm,
    Tensor.norm: _norm,
    torch.nn.functional.normalize: _normalize,
}

# Not `out`, nor the aliases that PyTorch takes from NumPy.
_KEYWORDS = frozenset({"mask", "value", "dim", "dtype", "ord", "p", "keepdim", "eps", "_stacklevel"})


def _route_for(func: object) -> Callable[..., Tensor] | None:
    if not torch.compiler.is_compiling():
        return _ROUTES.get(func)
    # The compiler's guard for a dictionary lookup fails on methods that are written in Python.
    for known, route in _ROUTES.items():
        if known is func:
            return route
    return None


def _is_plain_call(args: tuple[object, ...], kwargs: dict[str, object]) -> bool:
    known = all(name in _KEYWORDS for name in kwargs)
    return known and len(args) > 0 and not any(map(_is_subclass, [*args, *kwargs.values()]))


class _Routing(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        route = _route_for(func)
        if route is not None:
            given = {name: value for name, value in kwargs.items() if name != "out" or value is not None}
            try:
                _need(_is_plain_call(args, given))
                return route(*args, **given)
            except UnsupportedError:
                pass
        return func(*args, **kwargs)


def enabled() -> AbstractContextManager[object]:
    """Within a `with` block, this thread's calls to the ops that crossgrad covers run in crossgrad.

    So do their gradients, wherever `backward` is called.
    """
    return _Routing()
