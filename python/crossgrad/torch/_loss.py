"""cross_entropy and its gradient. Throughout, `labels` has the shape of `x` without `dim`."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.graph import increment_version

from crossgrad import _native
from crossgrad._loss import loss_options
from crossgrad.torch._launch import launch
from crossgrad.torch._library import define, no_outputs, ops

# `options` stands for the last three of these, which are the arguments of `loss_options`.
_ATTRIBUTES = "int dim, str reduction, int ignore, float smoothing"


@define(
    "cross_entropy",
    f"(Tensor x, Tensor labels, ScalarType dtype, bool overwrite, {_ATTRIBUTES}, bool nan_if_empty=False)"
    " -> Tensor",
)
class CrossEntropy:
    """With `overwrite`, the backward pass writes the gradient over `x`.

    Doing that in the forward pass would save no pass over memory, since the gradient would have to be
    scaled later. It would also let a float16 gradient underflow before the loss's scale reached it.

    With `nan_if_empty`, a mean over no labels is NaN as in PyTorch, and not 0.
    """

    @staticmethod
    def allocate(
        x: Tensor, labels: Tensor, dtype: torch.dtype, overwrite: bool, dim: int, *options: Any
    ) -> Tensor:
        return x.new_empty(size=labels.shape if options[0] == "none" else (), dtype=dtype)

    @staticmethod
    def run(
        x: Tensor,
        labels: Tensor,
        dtype: torch.dtype,
        overwrite: bool,
        dim: int,
        reduction: str,
        ignore: int,
        smoothing: float,
        nan_if_empty: bool = False,
    ) -> Tensor:
        if x.is_cuda:
            # The library would report a bad label when the host next waits in it, which may be never.
            valid = (labels >= 0) & (labels < x.shape[dim]) | (labels == ignore)
            torch._assert_async(valid.all(), "cross_entropy: a label is outside the classes")
        loss = CrossEntropy.allocate(x, labels, dtype, overwrite, dim, reduction)
        launch(_native.cross_entropy, x, x, labels, dim, loss_options(reduction, ignore, smoothing), loss)
        if nan_if_empty and reduction == "mean" and (x.is_cuda or loss.item() == 0):
            loss /= (labels != ignore).any()
        return loss

    @staticmethod
    def save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        x, labels, _, ctx.overwrite, *ctx.attributes, _ = inputs
        ctx.overwritten = False
        ctx.save_for_backward(x, labels)

    @staticmethod
    def backward(ctx: Any, loss_grad: Tensor) -> tuple[Tensor | None, ...]:
        if ctx.overwrite and (ctx.overwritten or torch.is_grad_enabled()):
            raise RuntimeError(
                "cross_entropy with overwrite_input=True allows only one backward pass, without "
                "create_graph, because that pass destroys the logits"
            )
        x, labels = ctx.saved_tensors
        if not ctx.overwrite:
            return ops.cross_entropy_grad(x, labels, loss_grad, *ctx.attributes), *[None] * 8
        ctx.overwritten = True
        x_grad = x.detach()
        ops.cross_entropy_grad_(x_grad, labels, loss_grad, *ctx.attributes)
        return x_grad, *[None] * 8


def _write_gradient(
    x_grad: Tensor, x: Tensor, labels: Tensor, loss_grad: Tensor, dim: int, *options: Any
) -> Tensor:
    launch(_native.cross_entropy_grad, x, x, labels, loss_grad, dim, loss_options(*options), None, x_grad)
    return x_grad


@define("cross_entropy_grad_", f"(Tensor(a!) x, Tensor labels, Tensor loss_grad, {_ATTRIBUTES}) -> ()")
class CrossEntropyGradInPlace:
    allocate = no_outputs

    @staticmethod
    def run(x: Tensor, *arguments: Any) -> None:
        # The new version makes autograd refuse any later node that had saved the logits.
        increment_version(x)
        _write_gradient(x, x, *arguments)


@define("cross_entropy_grad", f"(Tensor x, Tensor labels, Tensor loss_grad, {_ATTRIBUTES}) -> Tensor")
class CrossEntropyGrad:
    linear = (2,)

    @staticmethod
    def allocate(x: Tensor, *_: object) -> Tensor:
        """The gradient has the layout of `x`, which is often transposed to put the classes second."""
        return torch.empty_like(x)

    @staticmethod
    def run(x: Tensor, *arguments: Any) -> Tensor:
        return _write_gradient(CrossEntropyGrad.allocate(x), x, *arguments)

    @staticmethod
    def save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.save_for_backward(*inputs[:3])
        ctx.attributes = inputs[3:]

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, labels, loss_grad = ctx.saved_tensors
        dim, reduction, ignore, _ = ctx.attributes
        # An ignored slice is cleared, so that whatever it holds reaches no derivative.
        ignored = labels == ignore
        wide = torch.promote_types(x.dtype, torch.float32)
        x, grad = (each.to(wide).masked_fill(ignored.unsqueeze(dim), 0) for each in (x, grad))
        weights = loss_grad.to(wide).expand(labels.shape)
        if reduction == "mean":
            weights = weights / (~ignored).sum().clamp(min=1)
        x_grad = ops.softmax_grad(ops.softmax(x, dim), grad * weights.unsqueeze(dim), dim)
        direction = ops.cross_entropy_grad(x, labels, x.new_ones(()), *ctx.attributes)
        return x_grad, None, (grad * direction).sum(dim).sum_to_size(loss_grad.shape), *[None] * 4
