"""vector_norm and its gradient. Throughout, `dims` is sorted, and has no repeated or negative axis."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from crossgrad import _native
from crossgrad._along import reduced
from crossgrad.torch._checks import axis, source_for
from crossgrad.torch._internals import has_saved_tensor_hooks
from crossgrad.torch._launch import launch
from crossgrad.torch._layout import Order, elementwise_order, empty_in_order, is_row_major
from crossgrad.torch._library import define, ops


def norm_arguments(
    x: Tensor, p: float, dim: int | Sequence[int] | None, keepdim: bool, dtype: torch.dtype
) -> tuple[Tensor, float, list[int], bool, torch.dtype]:
    """Check the arguments of `torch.linalg.vector_norm`, and return them as the op takes them."""
    if dtype != x.dtype and (dtype.is_complex or torch.promote_types(x.dtype, dtype) != dtype):
        raise RuntimeError(
            f"dtype {dtype} must be of the same kind as the input's {x.dtype}, and no narrower"
        )
    if dim is None:
        return x, float(p), list(range(x.dim())), keepdim, dtype
    named = dim if isinstance(dim, (list, tuple, Sequence)) else [dim]
    dims = sorted({axis(x, each) for each in named})
    if len(dims) < len(named):
        raise RuntimeError(f"dim {dim} names an axis twice")
    return x, float(p), dims if dims and x.dim() else list(range(x.dim())), keepdim, dtype


@define("vector_norm", "(Tensor x, float p, int[] dims, bool keepdim, ScalarType dtype) -> Tensor")
class VectorNorm:
    @staticmethod
    def allocate(x: Tensor, p: float, dims: list[int], keepdim: bool, dtype: torch.dtype) -> Tensor:
        shape = reduced(x.shape, None if len(dims) == x.dim() else tuple(dims), keepdim)
        return x.new_empty(size=shape, dtype=dtype)

    @staticmethod
    def run(x: Tensor, p: float, dims: list[int], keepdim: bool, dtype: torch.dtype) -> Tensor:
        out = VectorNorm.allocate(x, p, dims, keepdim, dtype)
        launch(_native.p_norm, x, source_for(x, dtype), p, tuple(dims), out)
        return out

    @staticmethod
    def save(ctx: Any, inputs: tuple[Tensor, float, list[int], bool, torch.dtype], output: Tensor) -> None:
        x, ctx.p, ctx.dims, _, _ = inputs
        ctx.save_for_backward(x, output)
        # A 16-bit norm is too coarse to reuse. It may have overflowed, as may one that PyTorch recomputes.
        ctx.reuses_output = output.itemsize > 2 and not has_saved_tensor_hooks()

    @staticmethod
    def backward(ctx: Any, out_grad: Tensor) -> tuple[Tensor, None, None, None, None]:
        x, out = ctx.saved_tensors
        known = None if not ctx.reuses_output else out.detach() if torch.is_grad_enabled() else out
        order = elementwise_order(x)
        if ctx.p == 2 and out_grad.dim() > 1 and (order or not is_row_major(out_grad)):
            # PyTorch's formula for this norm puts the incoming gradient first.
            order = elementwise_order(out_grad.view(reduced(x.shape, tuple(ctx.dims), True)), x)
        x_grad = ops.vector_norm_grad(source_for(x, out.dtype), known, out_grad, ctx.p, ctx.dims, order)
        return x_grad, None, None, None, None


@define(
    "vector_norm_grad",
    "(Tensor x, Tensor? out, Tensor out_grad, float p, int[] dims, int[]? order=None) -> Tensor",
)
class VectorNormGrad:
    """`out` only saves a pass, and is not differentiated. It and `out_grad` may keep the reduced axes."""

    linear = (2,)

    @staticmethod
    def allocate(
        x: Tensor, out: Tensor | None, out_grad: Tensor, p: float, dims: list[int], order: Order = None
    ) -> Tensor:
        return empty_in_order(x, x.shape, order)

    @staticmethod
    def run(
        x: Tensor, out: Tensor | None, out_grad: Tensor, p: float, dims: list[int], order: Order = None
    ) -> Tensor:
        x_grad = VectorNormGrad.allocate(x, out, out_grad, p, dims, order)
        launch(_native.p_norm_grad, x, x, out, out_grad, p, tuple(dims), x_grad)
        return x_grad

    @staticmethod
    def save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        x, _, out_grad, ctx.p, ctx.dims, _ = inputs
        ctx.save_for_backward(x, out_grad)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, Tensor, None, None, None]:
        x, out_grad = ctx.saved_tensors
        x, grad, p, dims = x.to(out_grad.dtype), grad.to(out_grad.dtype), ctx.p, ctx.dims
        # The first gradient is out_grad * direction, so `slope` is its derivative with respect to out_grad.
        direction = ops.vector_norm_grad(x, None, torch.ones_like(out_grad), p, dims)
        slope = (grad * direction).sum(dims, keepdim=True)
        if p in (0, 1) or math.isinf(p):
            x_grad = torch.zeros_like(x)
        else:
            # The Hessian is (p - 1) / norm * (diag(|x / norm| ** (p - 2)) - outer(direction, direction)).
            # As in the first gradient, the result is 0 where the formula would divide by 0.
            norm = ops.vector_norm(x, p, dims, True, x.dtype)
            zero_norm = norm == 0
            norm = norm.masked_fill(zero_norm, 1)
            zero_x = x == 0
            diagonal = (
                grad
                if p == 2
                else grad.masked_fill(zero_x, 0) * (x / norm).abs().masked_fill(zero_x, 1) ** (p - 2)
            )
            scale = (p - 1) * out_grad.reshape(norm.shape) / norm
            x_grad = ((diagonal - direction * slope) * scale).masked_fill(zero_norm, 0)
        return x_grad, None, slope.reshape(out_grad.shape), None, None, None
