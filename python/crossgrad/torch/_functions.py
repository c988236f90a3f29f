"""The ops under PyTorch's own signatures. What crossgrad doesn't cover raises UnsupportedError."""

import operator
from collections.abc import Sequence

import torch
from torch import Tensor

from crossgrad import _native
from crossgrad._errors import UnsupportedError
from crossgrad.torch import _along, _masked, _norm  # noqa: F401  (they define the ops)
from crossgrad.torch._library import ops

_FLOATS = (torch.float32, torch.bfloat16, torch.float16, torch.float64)
_INTEGERS = (torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8)
_EVERY_DTYPE = (*_FLOATS, *_INTEGERS, torch.bool, torch.complex64, torch.complex128)
_MOST_AXES = _native.MAX_RANK


def _require(name: str, tensor: Tensor, dtypes: tuple[torch.dtype, ...]) -> None:
    if tensor.dtype not in dtypes:
        raise UnsupportedError(f"{name} has dtype {tensor.dtype}, and must have one of {dtypes}")
    if not (tensor.is_cpu or (tensor.is_cuda and not torch.version.hip)):
        raise UnsupportedError(f"{name} is on {tensor.device}, and must be on the CPU or on CUDA")
    if tensor.layout != torch.strided or tensor.is_nested or tensor.dim() > _MOST_AXES:
        raise UnsupportedError(f"{name} must be a dense tensor of at most {_MOST_AXES} axes")
    # A torch.library op has no rules for these, and would drop a tangent without a word.
    if torch.autograd.forward_ad._current_level >= 0 or torch._C._are_functorch_transforms_active():
        raise UnsupportedError("crossgrad's ops have no rules for forward-mode autograd or torch.func")


def _axis(x: Tensor, dim: int) -> int:
    rank = max(x.dim(), 1)
    dim = operator.index(dim)
    if not -rank <= dim < rank:
        raise IndexError(f"dim {dim} is out of range for a tensor of {x.dim()} axes")
    return dim % rank


def _autocast(x: Tensor, dtype: torch.dtype | None) -> torch.dtype:
    """CUDA's autocast runs softmax and norms in float32, and the CPU's leaves them alone."""
    if dtype is not None:
        return dtype
    widen = x.is_cuda and x.dtype in (torch.float16, torch.bfloat16) and torch.is_autocast_enabled("cuda")
    return torch.float32 if widen else x.dtype


def _into(out: Tensor | None, result: Tensor) -> Tensor:
    if out is None:
        return result
    if result.requires_grad or out.dtype != result.dtype:
        raise RuntimeError(
            f"out must have dtype {result.dtype}, and can't be used where a gradient is needed"
        )
    return out.resize_(result.shape).copy_(result)


def masked_fill(input: Tensor, mask: Tensor, value: Tensor | complex) -> Tensor:
    """As `torch.masked_fill`, but `value` may be a tensor of any shape that broadcasts with the others."""
    _require("input", input, _EVERY_DTYPE)
    _require("mask", mask, (torch.bool,))
    if isinstance(value, Tensor):
        _require("value", value, _EVERY_DTYPE)
        value = value.to(input.dtype)
    else:
        # torch.masked_fill refuses a number that overflows. So does torch.full, but not for one element.
        value = torch.full((2,), value, dtype=input.dtype, device="cpu")[0]
    filled: Tensor = ops.masked_fill(input, mask, value)
    return filled


def masked_select(input: Tensor, mask: Tensor, *, out: Tensor | None = None) -> Tensor:
    """As `torch.masked_select`."""
    _require("input", input, _EVERY_DTYPE)
    _require("mask", mask, (torch.bool,))
    return _into(out, ops.masked_select(input, mask, False))


def select_rows(input: Tensor, mask: Tensor) -> Tensor:
    """As `input[mask]`, for a mask with the extents of the leading axes."""
    _require("input", input, _EVERY_DTYPE)
    _require("mask", mask, (torch.bool,))
    rows: Tensor = ops.masked_select(input, mask, True)
    return rows


def softmax(
    input: Tensor, dim: int, dtype: torch.dtype | None = None, *, out: Tensor | None = None
) -> Tensor:
    """As `torch.softmax`."""
    input = input.to(_autocast(input, dtype))
    _require("input", input, _FLOATS)
    return _into(out, ops.softmax(input, _axis(input, dim)))


def logcumsumexp(input: Tensor, dim: int, *, out: Tensor | None = None) -> Tensor:
    """As `torch.logcumsumexp`, for real floats."""
    _require("input", input, _FLOATS)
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
    """As `torch.linalg.vector_norm`."""
    dtype = _autocast(x, dtype)
    if dtype.is_complex != x.is_complex() or torch.promote_types(x.dtype, dtype) != dtype:
        raise RuntimeError(
            f"dtype {dtype} must be of the same kind as the input's {x.dtype}, and no narrower"
        )
    if x.is_complex():
        x = x.to(dtype).abs()
        dtype = x.dtype
    _require("x", x, _FLOATS)
    named = [] if dim is None else list(dim) if isinstance(dim, Sequence) else [dim]
    dims = sorted({_axis(x, each) for each in named})
    if len(dims) < len(named):
        raise RuntimeError(f"dim {dim} names an axis twice")
    if not dims or x.dim() == 0:
        dims = list(range(x.dim()))
    return _into(out, ops.vector_norm(x, float(ord), dims, keepdim, dtype))
