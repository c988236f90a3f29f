"""Redirects calls of PyTorch's functions to crossgrad's.

A route is the function that replaces one of PyTorch's. PyTorch has already checked a call's signature when
the call gets here. A route raises UnsupportedError to leave the call to PyTorch.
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


def _route_only_if(covered: bool) -> None:
    if not covered:
        raise UnsupportedError("this call is left to PyTorch")


def _is_subclass(argument: object) -> bool:
    """Tensor subclasses, such as sharded tensors, have a rule for each op, and none for crossgrad's."""
    return isinstance(argument, Tensor) and type(argument) not in (Tensor, torch.nn.Parameter)


def _functional_softmax(x: Tensor, dim: Any = None, _stacklevel: int = 3, dtype: Any = None) -> Tensor:
    _route_only_if(dim is not None)
    return softmax(x, dim, dtype)


def _vector_norm(
    x: Tensor, ord: Any = 2, dim: Any = None, keepdim: bool = False, dtype: Any = None
) -> Tensor:
    _route_only_if(isinstance(ord, (int, float)) and x.is_floating_point())
    _route_only_if(0 <= ord < math.inf or x.numel() != 0)  # Let PyTorch raise its error.
    return vector_norm(x, ord, dim, keepdim, dtype=dtype)


def _norm(x: Tensor, p: Any = "fro", dim: Any = None, keepdim: bool = False, dtype: Any = None) -> Tensor:
    return _vector_norm(x, 2 if p is None or p == "fro" else p, dim, keepdim, dtype)


def _linalg_norm(
    x: Tensor, ord: Any = None, dim: Any = None, keepdim: bool = False, dtype: Any = None
) -> Tensor:
    axes = x.dim() if dim is None else len(dim) if isinstance(dim, Sequence) else 1
    _route_only_if(ord is None or axes == 1)
    return _vector_norm(x, 2 if ord is None else ord, dim, keepdim, dtype)


def _normalize(x: Tensor, p: float = 2, dim: Any = 1, eps: float = 1e-12) -> Tensor:
    return x / _vector_norm(x, p, dim, keepdim=True).clamp_min(eps).expand_as(x)


def _is_full_slice(index: object) -> bool:
    return isinstance(index, slice) and index.start is None and index.stop is None and index.step is None


def _index(x: Tensor, index: Any) -> Tensor:
    """Route `x[mask]`, where the mask may be followed only by `:` and by a final `...`."""
    mask, *rest = index if isinstance(index, tuple) and index else [index]
    if rest and rest[-1] is Ellipsis:
        rest.pop()
    _route_only_if(isinstance(mask, Tensor) and mask.dtype == torch.bool and all(map(_is_full_slice, rest)))
    _route_only_if(not _is_subclass(mask) and not x.is_nested)
    _route_only_if(0 < mask.dim() <= x.dim() - len(rest) and mask.shape == x.shape[: mask.dim()])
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

# A call with any other keyword is left to PyTorch. That includes `out`, and NumPy's aliases such as `axis`.
_KEYWORDS = frozenset({"mask", "value", "dim", "dtype", "ord", "p", "keepdim", "eps", "_stacklevel"})


def _route_for(func: object) -> Callable[..., Tensor] | None:
    if not torch.compiler.is_compiling():
        return _ROUTES.get(func)
    # torch.compile can't guard a dictionary lookup whose key is a method written in Python, so search.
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
                _route_only_if(_is_plain_call(args, given))
                return route(*args, **given)
            except UnsupportedError:
                pass
        return func(*args, **kwargs)


def enabled() -> AbstractContextManager[object]:
    """Return a context manager under which this thread's PyTorch calls run in crossgrad where they can.

    Their gradients run in crossgrad too, even if `backward` is called outside the block.
    """
    return _Routing()
