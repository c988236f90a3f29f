"""The ops that work along one axis and keep their input's shape, and their gradients.

A softmax of a 16-bit `x` may have the `dtype` float32. The `dtype` of its gradient is that of `x`.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from crossgrad import _native
from crossgrad._along import softmax_options
from crossgrad.torch._launch import launch
from crossgrad.torch._layout import row_major_like
from crossgrad.torch._library import define, ops

Dtype = torch.dtype | None

_NO_FLAGS = 0


def _allocate(x: Tensor, *arguments: object) -> Tensor:
    """Return a tensor like `x`, in the dtype that ends `arguments` if one does."""
    dtype = arguments[-1]
    if isinstance(dtype, torch.dtype) and dtype != x.dtype:
        return x.new_empty(size=x.shape, dtype=dtype)
    return row_major_like(x)


def _run(op: Callable[..., None], first: Tensor, *arguments: object, dtype: Dtype = None) -> Tensor:
    """Call the extension's `op` on `first` and `arguments`, and return an output like `first`."""
    output = _allocate(first, dtype)
    launch(op, first, first, *arguments, output)
    return output


def _save_inputs(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:2])
    ctx.dim = inputs[2]


def _softmax_curvature(out: Tensor, out_grad: Tensor, grad: Tensor, dim: int) -> Tensor:
    """Return the gradient of `out` in softmax_grad, where `grad` is that of its result."""

    def mean(terms: Tensor) -> Tensor:
        return torch.sum(out * terms, dim, keepdim=True)

    return grad * (out_grad - mean(out_grad)) - out_grad * mean(grad)


@define("softmax", "(Tensor x, int dim, ScalarType? dtype=None) -> Tensor")
class Softmax:
    allocate = _allocate

    @staticmethod
    def run(x: Tensor, dim: int, dtype: Dtype = None) -> Tensor:
        return _run(_native.softmax, x, dim, dtype=dtype)

    @staticmethod
    def save(ctx: Any, inputs: tuple[Tensor, int, Dtype], output: Tensor) -> None:
        x, ctx.dim, _ = inputs
        ctx.x_dtype = x.dtype
        ctx.save_for_backward(output)

    @staticmethod
    def backward(ctx: Any, out_grad: Tensor) -> tuple[Tensor, None, None]:
        return ops.softmax_grad(*ctx.saved_tensors, out_grad, ctx.dim, ctx.x_dtype), None, None


@define("softmax_grad", "(Tensor out, Tensor out_grad, int dim, ScalarType? dtype=None) -> Tensor")
class SoftmaxGrad:
    linear = (1,)
    allocate = _allocate
    save = _save_inputs

    @staticmethod
    def run(out: Tensor, out_grad: Tensor, dim: int, dtype: Dtype = None) -> Tensor:
        return _run(_native.softmax_grad, out, out_grad, dim, dtype=dtype)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None, None]:
        out, out_grad = ctx.saved_tensors
        grad = grad.to(out.dtype)
        curvature = _softmax_curvature(out, out_grad, grad, ctx.dim)
        return curvature, ops.softmax_grad(out, grad, ctx.dim), None, None


@define("log_softmax", "(Tensor x, int dim, ScalarType? dtype=None) -> Tensor")
class LogSoftmax:
    allocate = _allocate
    save = Softmax.save

    @staticmethod
    def run(x: Tensor, dim: int, dtype: Dtype = None) -> Tensor:
        return _run(_native.log_softmax, x, dim, dtype=dtype)

    @staticmethod
    def backward(ctx: Any, out_grad: Tensor) -> tuple[Tensor, None, None]:
        return ops.log_softmax_grad(*ctx.saved_tensors, out_grad, ctx.dim, ctx.x_dtype), None, None


@define("log_softmax_grad", "(Tensor out, Tensor out_grad, int dim, ScalarType? dtype=None) -> Tensor")
class LogSoftmaxGrad:
    linear = (1,)
    allocate = _allocate
    save = _save_inputs

    @staticmethod
    def run(out: Tensor, out_grad: Tensor, dim: int, dtype: Dtype = None) -> Tensor:
        return _run(_native.log_softmax_grad, out, out_grad, dim, dtype=dtype)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None, None]:
        out, out_grad = ctx.saved_tensors
        weighted = grad * out.exp()
        return (
            -weighted * out_grad.sum(ctx.dim, keepdim=True),
            grad - weighted.sum(ctx.dim, keepdim=True),
            None,
            None,
        )


_MASKED_ATTRIBUTES = "int dim, float scale, bool causal, SymInt diagonal, ScalarType dtype"


@define("masked_softmax", f"(Tensor x, Tensor? mask, {_MASKED_ATTRIBUTES}) -> Tensor")
class MaskedSoftmax:
    allocate = _allocate

    @staticmethod
    def run(
        x: Tensor, mask: Tensor | None, dim: int, scale: float, causal: bool, diagonal: int, dtype: Dtype
    ) -> Tensor:
        return _run(
            _native.masked_softmax, x, mask, scale, dim, softmax_options(causal, diagonal), dtype=dtype
        )

    @staticmethod
    def save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        x, _, *ctx.attributes, _ = inputs
        ctx.x_dtype = x.dtype
        ctx.save_for_backward(output)

    @staticmethod
    def backward(ctx: Any, out_grad: Tensor) -> tuple[Tensor | None, ...]:
        x_grad = ops.masked_softmax_grad(*ctx.saved_tensors, out_grad, *ctx.attributes, ctx.x_dtype)
        return x_grad, *[None] * 6


@define("masked_softmax_grad", f"(Tensor out, Tensor out_grad, {_MASKED_ATTRIBUTES}) -> Tensor")
class MaskedSoftmaxGrad:
    """`out` must come from masked_softmax, so that it is 0 wherever an entry is hidden."""

    linear = (1,)
    allocate = _allocate

    @staticmethod
    def run(
        out: Tensor, out_grad: Tensor, dim: int, scale: float, causal: bool, diagonal: int, dtype: Dtype
    ) -> Tensor:
        options = softmax_options(causal, diagonal)
        return _run(_native.masked_softmax_grad, out, out_grad, scale, dim, options, dtype=dtype)

    @staticmethod
    def save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        out, out_grad, *ctx.attributes, _ = inputs
        ctx.save_for_backward(out, out_grad)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        out, out_grad = ctx.saved_tensors
        dim, scale, *_ = ctx.attributes
        out_grad, grad = (each.to(out.dtype).masked_fill(out == 0, 0) for each in (out_grad, grad))
        curvature = scale * _softmax_curvature(out, out_grad, grad, dim)
        return curvature, ops.masked_softmax_grad(out, grad, *ctx.attributes, out.dtype), *[None] * 5


@define("logcumsumexp", "(Tensor x, int dim) -> Tensor")
class Logcumsumexp:
    allocate = _allocate

    @staticmethod
    def run(x: Tensor, dim: int) -> Tensor:
        return _run(_native.logcumsumexp, x, dim, _NO_FLAGS)

    @staticmethod
    def save(ctx: Any, inputs: tuple[Tensor, int], output: Tensor) -> None:
        x, ctx.dim = inputs
        ctx.save_for_backward(x, output)

    @staticmethod
    def backward(ctx: Any, out_grad: Tensor) -> tuple[Tensor, None]:
        return ops.logcumsumexp_grad(ctx.saved_tensors[0], out_grad, ctx.dim), None


def _running_mean(x: Tensor, terms: Tensor, dim: int) -> Tensor:
    """Return the mean of each prefix of `terms` along `dim`, weighted by `exp(x)`, or 0 without weight.

    This is a doubling scan: after each round, a sum covers twice as many elements. The sums are relative to
    the running maximum of `x`, which cancels in the quotient and therefore needs no gradient. No logarithm
    is taken, so a large `x` costs no accuracy, and the result is differentiable where a term is 0.
    """
    wide = torch.promote_types(x.dtype, torch.float32)
    keys, values = (torch.atleast_1d(each).to(wide).movedim(dim, -1) for each in (x, terms))
    maxima = keys.detach().cummax(-1).values.clamp(min=torch.finfo(wide).min)
    weights = (keys - maxima).exp()
    sums = torch.stack([weights * values, weights])
    span = 1
    while span < keys.shape[-1]:
        earlier = sums[..., :-span] * (maxima[..., :-span] - maxima[..., span:]).exp()
        sums = sums + torch.nn.functional.pad(earlier, (span, 0))
        span *= 2
    means = sums[0] / sums[1].masked_fill(sums[1] == 0, 1)
    return means.movedim(-1, dim).reshape(x.shape).to(x.dtype)


@define("logcumsumexp_grad", "(Tensor x, Tensor out_grad, int dim) -> Tensor")
class LogcumsumexpGrad:
    linear = (1,)
    allocate = _allocate
    save = _save_inputs

    @staticmethod
    def run(x: Tensor, out_grad: Tensor, dim: int) -> Tensor:
        return _run(_native.logcumsumexp_grad, x, out_grad, dim, _NO_FLAGS)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None]:
        x, out_grad = ctx.saved_tensors
        means = _running_mean(x, grad, ctx.dim)
        direct = grad * ops.logcumsumexp_grad(x, out_grad, ctx.dim)
        return direct - ops.logcumsumexp_grad(x, out_grad * means, ctx.dim), means, None
