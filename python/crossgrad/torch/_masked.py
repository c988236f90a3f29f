"""masked_fill, masked_select, masked_scatter and their gradients.

The ops are linear, so the gradient of an op's gradient is the op again.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from crossgrad import _native
from crossgrad.torch._launch import launch
from crossgrad.torch._library import define, ops

Shape = Sequence[int]


def _wanted(grads: Sequence[Tensor], shapes: Sequence[Shape | None]) -> list[Tensor | None]:
    """Return `grads` with None in place of each that is skipped, because its shape is None."""
    return [None if shape is None else grad for grad, shape in zip(grads, shapes, strict=True)]


@define("masked_fill", "(Tensor x, Tensor mask, Tensor value) -> Tensor")
class MaskedFill:
    @staticmethod
    def allocate(x: Tensor, mask: Tensor, value: Tensor) -> Tensor:
        return x.new_empty(torch.broadcast_tensors(x, mask, value)[0].shape)

    @staticmethod
    def run(x: Tensor, mask: Tensor, value: Tensor) -> Tensor:
        out = MaskedFill.allocate(x, mask, value)
        launch(_native.masked_fill, x, x, mask, value, out)
        return out

    @staticmethod
    def save(ctx: Any, inputs: tuple[Tensor, Tensor, Tensor], output: Tensor) -> None:
        x, mask, value = inputs
        ctx.save_for_backward(mask)
        ctx.x_shape = x.shape if x.requires_grad else None
        ctx.value_shape = value.shape if value.requires_grad else None
        ctx.value_device = value.device

    @staticmethod
    def backward(ctx: Any, out_grad: Tensor) -> tuple[Tensor | None, None, Tensor | None]:
        x_grad, value_grad = ops.masked_fill_grad(
            *ctx.saved_tensors, out_grad, ctx.x_shape, ctx.value_shape
        )
        return (
            None if ctx.x_shape is None else x_grad,
            None,
            None if ctx.value_shape is None else value_grad.to(ctx.value_device),
        )


@define(
    "masked_fill_grad",
    "(Tensor mask, Tensor out_grad, SymInt[]? x_shape, SymInt[]? value_shape) -> (Tensor, Tensor)",
)
class MaskedFillGrad:
    """A gradient whose shape is None is skipped, and comes back as an empty tensor."""

    @staticmethod
    def allocate(mask: Tensor, out_grad: Tensor, *shapes: Shape | None) -> tuple[Tensor, ...]:
        return tuple([out_grad.new_empty([0] if shape is None else shape) for shape in shapes])

    @staticmethod
    def run(mask: Tensor, out_grad: Tensor, *shapes: Shape | None) -> tuple[Tensor, ...]:
        grads = MaskedFillGrad.allocate(mask, out_grad, *shapes)
        launch(_native.masked_fill_grad, out_grad, mask, out_grad, *_wanted(grads, shapes))
        return grads

    @staticmethod
    def save(ctx: Any, inputs: tuple[Tensor, Tensor, Shape | None, Shape | None], output: object) -> None:
        mask, out_grad, *ctx.shapes = inputs
        ctx.save_for_backward(mask)
        ctx.shape = out_grad.shape

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[None, Tensor, None, None]:
        x, value = (grads[0].new_zeros(()) if grad is None else grad for grad in _wanted(grads, ctx.shapes))
        return None, ops.masked_fill(x.expand(ctx.shape), *ctx.saved_tensors, value), None, None


def _aligned(mask: Tensor, shape: Shape, rows: bool) -> Tensor:
    """Return `mask` ready to broadcast to `shape`. With `rows` it covers the leading axes."""
    return mask.view(*mask.shape, *[1] * (len(shape) - mask.dim())) if rows else mask


@define("masked_select", "(Tensor x, Tensor mask, bool rows) -> Tensor", torch.Tag.dynamic_output_shape)
class MaskedSelect:
    """With `rows` this is `x[mask]`: the mask covers the leading axes of `x`, and the others are kept."""

    @staticmethod
    def allocate(x: Tensor, mask: Tensor, rows: bool, length: int | torch.SymInt | None = None) -> Tensor:
        if length is None:
            length = torch.library.get_ctx().new_dynamic_size()
        return x.new_empty([length, *x.shape[mask.dim() :]] if rows else [length])

    @staticmethod
    def run(x: Tensor, mask: Tensor, rows: bool) -> Tensor:
        if not rows:
            x, mask = torch.broadcast_tensors(x, mask)
        # The first call only counts, so the mask can stand in for x. That makes it count rows, if `rows`.
        count = torch.empty((), dtype=torch.int64, device="cpu")
        launch(_native.masked_select, x, mask, mask, None, count)
        out = MaskedSelect.allocate(x, mask, rows, int(count))
        launch(_native.masked_select, x, x, _aligned(mask, x.shape, rows), out, None)
        return out

    @staticmethod
    def save(ctx: Any, inputs: tuple[Tensor, Tensor, bool], output: Tensor) -> None:
        x, mask, ctx.rows = inputs
        ctx.save_for_backward(*([mask] if ctx.rows else [mask, x]))
        ctx.x_shape = x.shape

    @staticmethod
    def backward(ctx: Any, out_grad: Tensor) -> tuple[Tensor, None, None]:
        return ops.masked_select_grad(ctx.saved_tensors[0], out_grad, ctx.x_shape, ctx.rows), None, None


@define("masked_select_grad", "(Tensor mask, Tensor out_grad, SymInt[] x_shape, bool rows) -> Tensor")
class MaskedSelectGrad:
    @staticmethod
    def allocate(mask: Tensor, out_grad: Tensor, x_shape: Shape, rows: bool) -> Tensor:
        return out_grad.new_empty(x_shape)

    @staticmethod
    def run(mask: Tensor, out_grad: Tensor, x_shape: Shape, rows: bool) -> Tensor:
        x_grad = out_grad.new_empty(x_shape)
        launch(_native.masked_select_grad, out_grad, _aligned(mask, x_shape, rows), out_grad, x_grad, None)
        return x_grad

    @staticmethod
    def save(ctx: Any, inputs: tuple[Tensor, Tensor, Shape, bool], output: Tensor) -> None:
        mask, _, _, ctx.rows = inputs
        ctx.save_for_backward(mask)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor, None, None]:
        return None, ops.masked_select(grad, *ctx.saved_tensors, ctx.rows), None, None


@define("masked_scatter", "(Tensor x, Tensor mask, Tensor source) -> Tensor")
class MaskedScatter:
    """As in PyTorch, `source` may have more elements than the mask has places, but not fewer."""

    @staticmethod
    def allocate(x: Tensor, mask: Tensor, source: Tensor) -> Tensor:
        return x.new_empty(torch.broadcast_tensors(x, mask)[0].shape)

    @staticmethod
    def run(x: Tensor, mask: Tensor, source: Tensor) -> Tensor:
        out = MaskedScatter.allocate(x, mask, source)
        count = torch.empty((), dtype=torch.int64, device="cpu")
        launch(_native.masked_scatter, x, x, mask, source, out, count)
        if int(count) > source.numel():
            raise RuntimeError(
                f"mask has {int(count)} places, but source has only {source.numel()} elements"
            )
        return out

    @staticmethod
    def save(ctx: Any, inputs: tuple[Tensor, Tensor, Tensor], output: Tensor) -> None:
        x, mask, source = inputs
        ctx.save_for_backward(mask)
        ctx.shapes = [each.shape if each.requires_grad else None for each in (x, source)]

    @staticmethod
    def backward(ctx: Any, out_grad: Tensor) -> tuple[Tensor | None, None, Tensor | None]:
        grads = ops.masked_scatter_grad(*ctx.saved_tensors, out_grad, *ctx.shapes)
        x_grad, source_grad = _wanted(grads, ctx.shapes)
        return x_grad, None, source_grad


@define(
    "masked_scatter_grad",
    "(Tensor mask, Tensor out_grad, SymInt[]? x_shape, SymInt[]? source_shape) -> (Tensor, Tensor)",
)
class MaskedScatterGrad:
    """The shapes work as in masked_fill_grad."""

    allocate = MaskedFillGrad.allocate
    save = MaskedFillGrad.save

    @staticmethod
    def run(mask: Tensor, out_grad: Tensor, *shapes: Shape | None) -> tuple[Tensor, ...]:
        grads = MaskedFillGrad.allocate(mask, out_grad, *shapes)
        # With a count, the library lets the source be longer, and gives its unused tail a gradient of 0.
        count = None if shapes[1] is None else out_grad.new_empty((), dtype=torch.int64)
        launch(_native.masked_scatter_grad, out_grad, mask, out_grad, *_wanted(grads, shapes), count)
        return grads

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[None, Tensor, None, None]:
        zeros = grads[0].new_zeros(()).expand(ctx.shape)
        x, source = (zeros if grad is None else grad for grad in _wanted(grads, ctx.shapes))
        return None, ops.masked_scatter(x.expand(ctx.shape), *ctx.saved_tensors, source), None, None
