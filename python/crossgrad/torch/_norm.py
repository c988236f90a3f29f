"""vector_norm and its gradient. Throughout, `dims` is sorted, and has no repeated or negative axis."""

import math
from typing import Any

import torch
from torch import Tensor

from crossgrad import _native
from crossgrad.torch._checks import source_for
from crossgrad.torch._launch import launch
from crossgrad.torch._library import define, ops


def _reduced(x: Tensor, dims: list[int], keepdim: bool) -> list[int]:
    return [
        1 if dim in dims else extent for dim, extent in enumerate(x.shape) if keepdim or dim not in dims
    ]


def _consecutive(dims: list[int]) -> list[int]:
    """Return the consecutive axes that `dims` move to before they are merged."""
    return [dims[0] + i for i in range(len(dims))]


def _merged(x: Tensor, dims: list[int]) -> tuple[Tensor, int | None]:
    """Return `x` with `dims` merged into one axis, and that axis. This copies if the strides demand it."""
    if len(dims) == x.dim():
        return x, None
    if len(dims) > 1:
        places = _consecutive(dims)
        x = x.movedim(dims, places).flatten(places[0], places[-1])
    return x, dims[0]


@define("vector_norm", "(Tensor x, float p, int[] dims, bool keepdim, ScalarType dtype) -> Tensor")
class VectorNorm:
    @staticmethod
    def allocate(x: Tensor, p: float, dims: list[int], keepdim: bool, dtype: torch.dtype) -> Tensor:
        return x.new_empty(_reduced(x, dims, keepdim), dtype=dtype)

    @staticmethod
    def run(x: Tensor, p: float, dims: list[int], keepdim: bool, dtype: torch.dtype) -> Tensor:
        out = VectorNorm.allocate(x, p, dims, keepdim, dtype)
        merged, axis = _merged(source_for(x, dtype), dims)
        launch(_native.p_norm, x, merged, p, axis, out.squeeze(dims) if keepdim else out)
        return out

    @staticmethod
    def save(ctx: Any, inputs: tuple[Tensor, float, list[int], bool, torch.dtype], output: Tensor) -> None:
        x, ctx.p, ctx.dims, ctx.keepdim, _ = inputs
        ctx.save_for_backward(x, output)

    @staticmethod
    def backward(ctx: Any, out_grad: Tensor) -> tuple[Tensor, None, None, None, None]:
        x, out = ctx.saved_tensors
        if ctx.keepdim:
            out, out_grad = out.squeeze(ctx.dims), out_grad.squeeze(ctx.dims)
        # A 16-bit norm is too coarse to reuse and may have overflowed, so the library computes it again.
        known = out.detach() if out.element_size() > 2 else None
        x_grad = ops.vector_norm_grad(source_for(x, out.dtype), known, out_grad, ctx.p, ctx.dims)
        return x_grad.to(x.dtype), None, None, None, None


@define("vector_norm_grad", "(Tensor x, Tensor? out, Tensor out_grad, float p, int[] dims) -> Tensor")
class VectorNormGrad:
    """`out` and `out_grad` lack the reduced axes. `out` only saves a pass, and is not differentiated."""

    @staticmethod
    def allocate(x: Tensor, out: Tensor | None, out_grad: Tensor, p: float, dims: list[int]) -> Tensor:
        """Lay the gradient out so that `_merged` returns a view of it, which `run` can write to."""
        if len(dims) < 2:
            return x.new_empty(x.shape)
        places = _consecutive(dims)
        return x.new_empty(x.movedim(dims, places).shape).movedim(places, dims)

    @staticmethod
    def run(x: Tensor, out: Tensor | None, out_grad: Tensor, p: float, dims: list[int]) -> Tensor:
        x_grad = VectorNormGrad.allocate(x, out, out_grad, p, dims)
        merged, axis = _merged(x, dims)
        launch(_native.p_norm_grad, x, merged, out, out_grad, p, axis, _merged(x_grad, dims)[0])
        return x_grad

    @staticmethod
    def save(
        ctx: Any, inputs: tuple[Tensor, Tensor | None, Tensor, float, list[int]], output: Tensor
    ) -> None:
        x, _, out_grad, ctx.p, ctx.dims = inputs
        ctx.save_for_backward(x, out_grad)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, Tensor, None, None]:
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
        return x_grad, None, slope.reshape(out_grad.shape), None, None
