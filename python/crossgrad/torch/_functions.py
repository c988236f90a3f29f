"""The public functions, with PyTorch's signatures. What crossgrad can't run raises UnsupportedError."""

import operator
from collections.abc import Sequence

import torch
from torch import Tensor

from crossgrad import _native
from crossgrad._errors import UnsupportedError
from crossgrad.torch import _along, _masked, _norm  # noqa: F401  (Importing them defines the ops.)
from crossgrad.torch._library import ops

_DTYPES = {op: tuple(getattr(torch, name) for name in names) for op, names in _native.OP_DTYPES.items()}
_MAX_RANK = _native.MAX_RANK


def _require(name: str, tensor: Tensor, dtypes: tuple[torch.dtype, ...]) -> None:
    """Raise UnsupportedError unless crossgrad can take `tensor`, which the message calls `name`."""
    if tensor.dtype not in dtypes:
        raise UnsupportedError(f"{name} has dtype {tensor.dtype}, and must have one of {dtypes}")
    if not (tensor.is_cpu or (tensor.is_cuda and not torch.version.hip)):
        raise UnsupportedError(f"{name} is on {tensor.device}, and must be on the CPU or on CUDA")
    if tensor.layout != torch.strided or tensor.is_nested or tensor.dim() > _MAX_RANK:
        raise UnsupportedError(f"{name} must be a dense tensor of at most {_MAX_RANK} axes")
    # A torch.library op has no rules for these transforms, and would silently drop a tangent.
    if torch.autograd.forward_ad._current_level >= 0 or torch._C._are_functorch_transforms_active():
        raise UnsupportedError("crossgrad's ops have no rules for forward-mode autograd or torch.func")


def _axis(x: Tensor, dim: int) -> int:
    rank = max(x.dim(), 1)
    dim = operator.index(dim)
    if not -rank <= dim < rank:
        raise IndexError(f"dim {dim} is out of range for a tensor of {x.dim()} axes")
    return dim % rank


def _autocast(x: Tensor, dtype: torch.dtype | None) -> torch.dtype:
    """Return the dtype to compute in. CUDA's autocast widens softmax and norms, and the CPU's doesn't."""
    if dtype is not None:
        return dtype
    widen = x.is_cuda and x.dtype in (torch.float16, torch.bfloat16) and torch.is_autocast_enabled("cuda")
    return torch.float32 if widen else x.dtype


def _into(out: Tensor | None, result: Tensor) -> Tensor:
    """Return `result`, or copy it into `out` as PyTorch's functions would and return that."""
    if out is None:
        return result
    if result.requires_grad or out.dtype != result.dtype:
        raise RuntimeError(
            f"out must have dtype {result.dtype}, and can't be used where a gradient is needed"
        )
    return out.resize_(result.shape).copy_(result)


def masked_fill(input: Tensor, mask: Tensor, value: Tensor | complex) -> Tensor:
    """Work as `torch.masked_fill` does, but let `value` be any tensor that broadcasts with the others."""
    _require("input", input, _DTYPES["masked_fill"])
    _require("mask", mask, (torch.bool,))
    if isinstance(value, Tensor):
        _require("value", value, _DTYPES["masked_fill"])
        value = value.to(input.dtype)
    else:
        # torch.masked_fill refuses a number that overflows the dtype. torch.full makes the same check, but
        # only when it fills more than one element.
        value = torch.full((2,), value, dtype=input.dtype, device="cpu")[0]
    filled: Tensor = ops.masked_fill(input, mask, value)
    return filled


def masked_select(input: Tensor, mask: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Work as `torch.masked_select` does."""
    _require("input", input, _DTYPES["masked_select"])
    _require("mask", mask, (torch.bool,))
    return _into(out, ops.masked_select(input, mask, False))


def select_rows(input: Tensor, mask: Tensor) -> Tensor:
    """Return `input[mask]`. The shape of `mask` must be that of the leading axes of `input`."""
    _require("input", input, _DTYPES["masked_select"])
    _require("mask", mask, (torch.bool,))
    rows: Tensor = ops.masked_select(input, mask, True)
    return rows


def softmax(
    input: Tensor, dim: int, dtype: torch.dtype | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Work as `torch.softmax` does."""
    input = input.to(_autocast(input, dtype))
    _require("input", input, _DTYPES["softmax"])
    return _into(out, ops.softmax(input, _axis(input, dim)))


def log_softmax(
    input: Tensor, dim: int, dtype: torch.dtype | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Work as `torch.log_softmax` does."""
    input = input.to(_autocast(input, dtype))
    _require("input", input, _DTYPES["log_softmax"])
    return _into(out, ops.log_softmax(input, _axis(input, dim)))


def logcumsumexp(input: Tensor, dim: int, *, out: Tensor | None = None) -> Tensor:
    """Work as `torch.logcumsumexp` does, on real floats only."""
    _require("input", input, _DTYPES["logcumsumexp"])
    return _into(out, ops.logcumsumexp(input, _axis(input, dim)))


def vector_norm(
    x: Tensor,
    ord: float = 2,
    dim: int | Sequence[int] | None = None,
    keepdim: bool = False,
    *,
    dtype: torch.dtype | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Work as `torch.linalg.vector_norm` does."""
    dtype = _autocast(x, dtype)
    if dtype.is_complex != x.is_complex() or torch.promote_types(x.dtype, dtype) != dtype:
        raise RuntimeError(
            f"dtype {dtype} must be of the same kind as the input's {x.dtype}, and no narrower"
        )
    if x.is_complex():
        x = x.to(dtype).abs()
        dtype = x.dtype
    _require("x", x, _DTYPES["p_norm"])
    named = [] if dim is None else list(dim) if isinstance(dim, Sequence) else [dim]
    dims = sorted({_axis(x, each) for each in named})
    if len(dims) < len(named):
        raise RuntimeError(f"dim {dim} names an axis twice")
    if not dims or x.dim() == 0:
        dims = list(range(x.dim()))
    return _into(out, ops.vector_norm(x, float(ord), dims, keepdim, dtype))
