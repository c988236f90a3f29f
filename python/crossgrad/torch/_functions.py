"""The public functions other than the loss. What crossgrad can't run raises UnsupportedError."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor

from crossgrad._errors import InvalidArgumentError, UnsupportedError
from crossgrad._update import entries
from crossgrad.torch import _along, _masked, _update  # noqa: F401  (Importing them defines the ops.)
from crossgrad.torch._checks import DTYPES, autocast_dtype, axis, require, source_for
from crossgrad.torch._library import ops
from crossgrad.torch._norm import norm_arguments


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
    require("input", input, DTYPES["masked_fill"])
    require("mask", mask, (torch.bool,))
    if isinstance(value, Tensor):
        require("value", value, DTYPES["masked_fill"])
        filled: Tensor = ops.masked_fill(input, mask, value.to(input.dtype))
    else:
        filled = ops.masked_fill_scalar(
            input, mask, value.item() if isinstance(value, np.generic) else value
        )
    return filled


def masked_select(input: Tensor, mask: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Work as `torch.masked_select` does."""
    require("input", input, DTYPES["masked_select"])
    require("mask", mask, (torch.bool,))
    return _into(out, ops.masked_select(input, mask, False))


def masked_scatter(input: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    """Work as `torch.masked_scatter` does."""
    require("input", input, DTYPES["masked_scatter"])
    require("mask", mask, (torch.bool,))
    require("source", source, (input.dtype,))
    scattered: Tensor = ops.masked_scatter(input, mask, source)
    return scattered


def softmax(
    input: Tensor, dim: int, dtype: torch.dtype | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Work as `torch.softmax` does."""
    dtype = autocast_dtype(input, dtype)
    input = source_for(input, dtype)
    require("input", input, DTYPES["softmax"])
    return _into(out, ops.softmax(input, axis(input, dim), dtype))


def log_softmax(
    input: Tensor, dim: int, dtype: torch.dtype | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Work as `torch.log_softmax` does."""
    dtype = autocast_dtype(input, dtype)
    input = source_for(input, dtype)
    require("input", input, DTYPES["log_softmax"])
    return _into(out, ops.log_softmax(input, axis(input, dim), dtype))


def masked_softmax(
    input: Tensor,
    mask: Tensor | None = None,
    dim: int = -1,
    *,
    scale: float = 1.0,
    causal: bool = False,
    diagonal: int = 0,
    dtype: torch.dtype | None = None,
) -> Tensor:
    """Return the softmax of `scale * input` over the entries that are not hidden, and 0 at the others.

    An entry is hidden if it is -inf, or if `mask`, which broadcasts to `input`, is true there. `causal`
    also hides `[..., i, j]` where `j > i + diagonal`. `dtype` works as in `softmax`.
    """
    dtype = autocast_dtype(input, dtype)
    input = source_for(input, dtype)
    require("input", input, DTYPES["masked_softmax"])
    if mask is not None:
        require("mask", mask, (torch.bool,))
    weights: Tensor = ops.masked_softmax(input, mask, axis(input, dim), scale, causal, diagonal, dtype)
    return weights


def logcumsumexp(input: Tensor, dim: int, *, out: Tensor | None = None) -> Tensor:
    """Work as `torch.logcumsumexp` does, on real floats only."""
    require("input", input, DTYPES["logcumsumexp"])
    return _into(out, ops.logcumsumexp(input, axis(input, dim)))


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
    dtype = autocast_dtype(x, dtype)
    if x.is_complex() and dtype.is_complex and torch.promote_types(x.dtype, dtype) == dtype:
        x = x.to(dtype).abs()
        dtype = x.dtype
    arguments = norm_arguments(x, ord, dim, keepdim, dtype)
    require("x", x, DTYPES["p_norm"])
    return _into(out, ops.vector_norm(*arguments))


def _require_without_gradient(op: str, name: str, tensor: Tensor) -> None:
    """Raise UnsupportedError where `op`, which has no gradient, would silently cut autograd's graph."""
    require(name, tensor, DTYPES[op])
    if tensor.requires_grad and torch.is_grad_enabled():
        raise UnsupportedError(f"{name} requires a gradient, and {op} has none; use torch.no_grad()")


def _list_without_gradients(op: str, name: str, tensors: Iterable[Tensor]) -> list[Tensor]:
    listed = entries(name, tensors)
    for index, tensor in enumerate(listed):
        _require_without_gradient(op, f"{name}[{index}]", tensor)
    return listed


def total_norm(tensors: Iterable[Tensor], ord: float = 2) -> Tensor:
    """Return the `vector_norm` of the elements of all `tensors` together. It has no gradient.

    The tensors may mix float16, bfloat16 and float32, and the result is then float32. For float64 tensors
    it is float64.
    """
    listed = _list_without_gradients("total_norm", "tensors", tensors)
    norm: Tensor = ops.total_norm(listed or [torch.empty(0)], float(ord))
    return norm


def clip_by_norm(
    tensors: Iterable[Tensor], norm: Tensor, limit: float, *, out: Iterable[Tensor] | None = None
) -> list[Tensor]:
    """Return each of `tensors` times `limit / norm`, or unchanged if `norm <= limit`. It has no gradient.

    `norm` is the result of `total_norm`. With `out=tensors` they are clipped in place. Different entries
    must not overlap, which is not checked.
    """
    listed = _list_without_gradients("clip_by_norm", "tensors", tensors)
    _require_without_gradient("clip_by_norm", "norm", norm)
    if out is None:
        clipped = [torch.empty_like(each) for each in listed]
    else:
        clipped = _list_without_gradients("clip_by_norm", "out", out)
    if len(clipped) != len(listed):
        raise InvalidArgumentError(f"out has {len(clipped)} entries, but tensors has {len(listed)}")
    ops.clip_by_norm(listed, norm, limit, clipped)
    return clipped


def scale_add(a: float, x: Tensor, b: float, y: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return `a * x + b * y` in the dtype of `y`, which may be float32 beside a 16-bit `x`.

    `x` and `y` broadcast together, and `out` may be either of them. It has no gradient.
    """
    if out is None:
        out = y.new_empty(torch.broadcast_shapes(x.shape, y.shape))
    for name, tensor in (("x", x), ("y", y), ("out", out)):
        _require_without_gradient("scale_add", name, tensor)
    ops.scale_add(a, x, b, y, out)
    return out
