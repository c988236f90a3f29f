"""Which tensors the library can take, and in which dtypes."""

import operator

import torch
from torch import Tensor

from crossgrad import _native
from crossgrad._errors import UnsupportedError

NARROW_FLOATS = (torch.float16, torch.bfloat16)
DTYPES = {op: tuple(getattr(torch, name) for name in names) for op, names in _native.OP_DTYPES.items()}
_MAX_RANK = _native.MAX_RANK


def require(name: str, tensor: Tensor, dtypes: tuple[torch.dtype, ...]) -> None:
    """Raise UnsupportedError unless crossgrad can take `tensor`, which the message calls `name`."""
    if tensor.dtype not in dtypes:
        raise UnsupportedError(f"{name} has dtype {tensor.dtype}, and must have one of {dtypes}")
    if not (tensor.is_cpu or (tensor.is_cuda and not torch.version.hip)):
        raise UnsupportedError(f"{name} is on {tensor.device}, and must be on the CPU or on CUDA")
    if tensor.layout != torch.strided or tensor.is_nested or tensor.dim() > _MAX_RANK:
        raise UnsupportedError(f"{name} must be a dense tensor of at most {_MAX_RANK} axes")
    if torch.autograd.forward_ad._current_level >= 0 or torch._C._are_functorch_transforms_active():
        raise UnsupportedError("crossgrad's ops have no rules for forward-mode autograd or torch.func")


def axis(x: Tensor, dim: int) -> int:
    """Return `dim` counted from the front. As in PyTorch, a scalar has one axis for this purpose."""
    rank = max(x.dim(), 1)
    dim = operator.index(dim)
    if not -rank <= dim < rank:
        raise IndexError(f"dim {dim} is out of range for a tensor of {x.dim()} axes")
    return dim % rank


def autocast_dtype(x: Tensor, dtype: torch.dtype | None) -> torch.dtype:
    """Return the dtype to compute in. CUDA's autocast widens softmax and norms, and the CPU's doesn't."""
    if dtype is not None:
        return dtype
    widen = x.is_cuda and x.dtype in NARROW_FLOATS and torch.is_autocast_enabled("cuda")
    return torch.float32 if widen else x.dtype


def source_for(x: Tensor, dtype: torch.dtype) -> Tensor:
    """Return `x` for an op whose result has `dtype`. From 16-bit floats to float32 that takes no copy."""
    return x if dtype == x.dtype or (dtype == torch.float32 and x.dtype in NARROW_FLOATS) else x.to(dtype)
