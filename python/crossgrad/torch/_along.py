"""softmax, logcumsumexp and their gradients."""

from typing import Any

import torch
from torch import Tensor

from crossgrad import _native
from crossgrad.torch._launch import launch
from crossgrad.torch._library import define, ops


def _row_major_like(x: Tensor, *_: object) -> Tensor:
    return torch.empty_like(x, memory_format=torch.contiguous_format)


def _save_both(ctx: Any, inputs: tuple[Tensor, Tensor, int], output: Tensor) -> None:
    *tensors, ctx.dim = inputs
    ctx.save_for_backward(*tensors)


@define("softmax", "(Tensor x, int dim) -> Tensor")
class Softmax:
    allocate = _row_major_like

    @staticmethod
    def run(x: Tensor, dim: int) -> Tensor:
        out = _row_major_like(x)
        launch(_native.softmax, x, x, dim, out)
        return out

    @staticmethod
    def save(ctx: Any, inputs: tuple[Tensor, int], output: Tensor) -> None:
        ctx.dim = inputs[1]
        ctx.save_for_backward(output)

    @staticmethod
    def backward(ctx: Any, out_grad: Tensor) -> tuple[Tensor, None]:
        return ops.softmax_grad(*ctx.saved_tensors, out_grad, ctx.dim), None


@define("softmax_grad", "(Tensor out, Tensor out_grad, int dim) -> Tensor")
class SoftmaxGrad:
    allocate = _row_major_like
    save = _save_both

    @staticmethod
    def run(out: Tensor, out_grad: Tensor, dim: int) -> Tensor:
        x_grad = _row_major_like(out)
        launch(_native.softmax_grad, out, out, out_grad, dim, x_grad)
        return x_grad

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None]:
        out, out_grad = ctx.saved_tensors

        def mean(terms: Tensor) -> Tensor:
            return torch.sum(out * terms, ctx.dim, keepdim=True)

        return (
            grad * (out_grad - mean(out_grad)) - out_grad * mean(grad),
            ops.softmax_grad(out, grad, ctx.dim),
            None,
        )


@define("logcumsumexp", "(Tensor x, int dim) -> Tensor")
class Logcumsumexp:
    allocate = _row_major_like

    @staticmethod
    def run(x: Tensor, dim: int) -> Tensor:
        out = _row_major_like(x)
        launch(_native.logcumsumexp, x, x, dim, 0, out)
        return out

    @staticmethod
    def save(ctx: Any, inputs: tuple[Tensor, int], output: Tensor) -> None:
        x, ctx.dim = inputs
        ctx.save_for_backward(x, output)

    @staticmethod
    def backward(ctx: Any, out_grad: Tensor) -> tuple[Tensor, None]:
        return ops.logcumsumexp_grad(ctx.saved_tensors[0], out_grad, ctx.dim), None


def _running_mean(x: Tensor, terms: Tensor, dim: int) -> Tensor:
    """The mean of each prefix of `terms`, weighted by `exp(x)`; 0 while there is no weight.

    Sums are kept relative to the running maximum, which cancels and so can be held constant. Each round
    doubles their reach. No logarithm is taken, so a large `x` costs no accuracy and a zero term is smooth.
    """
    wide = torch.promote_types(x.dtype, torch.float32)
    keys, values = (torch.atleast_1d(each).to(wide).movedim(dim, -1) for each in (x, terms))
    tops = keys.detach().cummax(-1).values.clamp(min=torch.finfo(wide).min)
    weights = (keys - tops).exp()
    sums = torch.stack([weights * values, weights])
    reach = 1
    while reach < keys.shape[-1]:
        earlier = sums[..., :-reach] * (tops[..., :-reach] - tops[..., reach:]).exp()
        sums = sums + torch.nn.functional.pad(earlier, (reach, 0))
        reach *= 2
    means = sums[0] / sums[1].masked_fill(sums[1] == 0, 1)
    return means.movedim(-1, dim).reshape(x.shape).to(x.dtype)


@define("logcumsumexp_grad", "(Tensor x, Tensor out_grad, int dim) -> Tensor")
class LogcumsumexpGrad:
    allocate = _row_major_like
    save = _save_both

    @staticmethod
    def run(x: Tensor, out_grad: Tensor, dim: int) -> Tensor:
        x_grad = _row_major_like(x)
        launch(_native.logcumsumexp_grad, x, x, out_grad, dim, 0, x_grad)
        return x_grad

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None]:
        x, out_grad = ctx.saved_tensors
        means = _running_mean(x, grad, ctx.dim)
        direct = grad * ops.logcumsumexp_grad(x, out_grad, ctx.dim)
        return direct - ops.logcumsumexp_grad(x, out_grad * means, ctx.dim), means, None
