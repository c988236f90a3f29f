"""masked_fill, masked_select, masked_scatter and their gradients.

The ops are linear, so the gradient of an op's gradient is the op again.
"""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from crossgrad import _native
from crossgrad.torch._launch import launch
from crossgrad.torch._layout import Order, elementwise_order, empty_in_order, is_row_major, row_major_like
from crossgrad.torch._library import define, ops

Shape = Sequence[int]


def _wanted(grads: Sequence[Tensor], shapes: Sequence[Shape | None]) -> list[Tensor | None]:
    """Return `grads` with None in place of each that is skipped, because its shape is None."""
    return [None if shape is None else grad for grad, shape in zip(grads, shapes, strict=True)]


def _broadcast(x: Tensor, *others: Tensor) -> Tensor:
    expanded: Tensor = torch.broadcast_tensors(x, *others)[0]
    return expanded


def _covers(x: Tensor, mask: Tensor) -> bool:
    """Return whether `mask` broadcasts to `x`, in less time than it takes to broadcast them."""
    shape, given = x.shape, mask.shape
    if given == shape:
        return True
    pairs = zip(reversed(given), reversed(shape), strict=False)
    return len(given) <= len(shape) and all(extent in (1, wanted) for extent, wanted in pairs)


@functools.lru_cache(256)
def _converted(value: complex, dtype: torch.dtype, spelling: str) -> Tensor:
    """`spelling` is only part of the cache's key, which would otherwise take 0.0 for -0.0."""
    # torch.full refuses a number that overflows the dtype as masked_fill does, but not for one element.
    return torch.full((2,), value, dtype=dtype, device="cpu")[0]


def scalar(value: complex, dtype: torch.dtype) -> Tensor:
    """Return the fill value as PyTorch converts it, on the host. The library passes it on by value."""
    return _converted(value, dtype, repr(value))


def count_true(mask: Tensor) -> int:
    """Count the mask's true elements. On a GPU, the host waits for them."""
    count = np.empty((), np.int64)
    launch(_native.masked_select, mask, mask, mask, None, count, counts=False)
    return int(count)


@define("masked_fill", "(Tensor x, Tensor mask, Tensor value) -> Tensor")
class MaskedFill:
    linear = (0, 2)

    @staticmethod
    def allocate(x: Tensor, *others: Tensor) -> Tensor:
        return row_major_like(_broadcast(x, *others))

    @staticmethod
    def run(x: Tensor, mask: Tensor, value: Tensor) -> Tensor:
        out = row_major_like(x if _covers(x, mask) and not value.dim() else _broadcast(x, mask, value))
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


@define("masked_fill_scalar", "(Tensor x, Tensor mask, Scalar value) -> Tensor")
class MaskedFillScalar:
    """A number stays one in a compiled graph, where a tensor on the CPU would rule out CUDA graphs."""

    @staticmethod
    def allocate(x: Tensor, mask: Tensor, value: complex) -> Tensor:
        return MaskedFill.allocate(x, mask)

    @staticmethod
    def run(x: Tensor, mask: Tensor, value: complex) -> Tensor:
        return MaskedFill.run(x, mask, scalar(value, x.dtype))

    @staticmethod
    def save(ctx: Any, inputs: tuple[Tensor, Tensor, complex], output: Tensor) -> None:
        ctx.save_for_backward(inputs[1])
        ctx.x_shape = inputs[0].shape

    @staticmethod
    def backward(ctx: Any, out_grad: Tensor) -> tuple[Tensor, None, None]:
        return ops.masked_fill_grad(*ctx.saved_tensors, out_grad, ctx.x_shape, None)[0], None, None


@define(
    "masked_fill_grad",
    "(Tensor mask, Tensor out_grad, SymInt[]? x_shape, SymInt[]? value_shape) -> (Tensor, Tensor)",
)
class MaskedFillGrad:
    """A gradient whose shape is None is skipped, and comes back as an empty tensor."""

    linear = (1,)

    @staticmethod
    def allocate(mask: Tensor, out_grad: Tensor, *shapes: Shape | None) -> tuple[Tensor, ...]:
        return tuple([out_grad.new_empty(size=[0] if shape is None else shape) for shape in shapes])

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


def aligned(mask: Tensor, shape: Shape, rows: bool) -> Tensor:
    """Return `mask` ready to broadcast to `shape`. With `rows` it covers the leading axes."""
    missing = len(shape) - mask.dim()
    return mask.view(size=(*mask.shape, *[1] * missing)) if rows and missing else mask


def order_of_rows(x: Tensor, mask: Tensor) -> Order:
    """Return the order of `x[mask]`. As in PyTorch, a row's axes keep the order that they have in `x`."""
    if x.dim() - mask.dim() < 2 or is_row_major(x):
        return None
    order = elementwise_order(x[(0,) * mask.dim()])
    return order and [0, *[1 + dim for dim in order]]


@define(
    "masked_select",
    "(Tensor x, Tensor mask, bool rows, int[]? order=None) -> Tensor",
    torch.Tag.dynamic_output_shape,
)
class MaskedSelect:
    """With `rows` this is `x[mask]`: the mask covers the leading axes of `x`, and the others are kept."""

    linear = (0,)

    @staticmethod
    def allocate(
        x: Tensor, mask: Tensor, rows: bool, order: Order = None, length: int | torch.SymInt | None = None
    ) -> Tensor:
        if length is None:
            length = torch.library.get_ctx().new_dynamic_size()
        if not rows:
            return x.new_empty(size=[length])
        return empty_in_order(x, [length, *x.shape[mask.dim() :]], order)

    @staticmethod
    def run(x: Tensor, mask: Tensor, rows: bool, order: Order = None) -> Tensor:
        if not rows and x.shape != mask.shape:
            x, mask = torch.broadcast_tensors(x, mask)
        out = target = MaskedSelect.allocate(x, mask, rows, order, count_true(mask))
        if order:
            # The library fills its output in row-major order, so a row's axes go to it in memory order.
            x = x.permute(*range(mask.dim()), *[mask.dim() - 1 + dim for dim in order[1:]])
            target = out.permute(*order)
        launch(_native.masked_select, x, x, aligned(mask, x.shape, rows), target, None)
        return out

    @staticmethod
    def save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        x, mask, ctx.rows, _ = inputs
        ctx.save_for_backward(*([mask] if ctx.rows else [mask, x]))
        ctx.x_shape = x.shape

    @staticmethod
    def backward(ctx: Any, out_grad: Tensor) -> tuple[Tensor, None, None, None]:
        mask, *x = ctx.saved_tensors
        order = elementwise_order(*x)
        return ops.masked_select_grad(mask, out_grad, ctx.x_shape, ctx.rows, order), None, None, None


@define(
    "masked_select_grad",
    "(Tensor mask, Tensor out_grad, SymInt[] x_shape, bool rows, int[]? order=None) -> Tensor",
)
class MaskedSelectGrad:
    linear = (1,)

    @staticmethod
    def allocate(mask: Tensor, out_grad: Tensor, x_shape: Shape, rows: bool, order: Order = None) -> Tensor:
        return empty_in_order(out_grad, x_shape, order)

    @staticmethod
    def run(mask: Tensor, out_grad: Tensor, x_shape: Shape, rows: bool, order: Order = None) -> Tensor:
        x_grad = empty_in_order(out_grad, x_shape, order)
        launch(_native.masked_select_grad, out_grad, aligned(mask, x_shape, rows), out_grad, x_grad, None)
        return x_grad

    @staticmethod
    def save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        mask, _, _, ctx.rows, _ = inputs
        ctx.save_for_backward(mask)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor, None, None, None]:
        return None, ops.masked_select(grad, *ctx.saved_tensors, ctx.rows), None, None, None


def scatter(x: Tensor, mask: Tensor, source: Tensor, out: Tensor) -> Tensor:
    """As in PyTorch, `source` may have more elements than the mask has places, but not fewer."""
    count = x.new_empty(size=(), dtype=torch.int64)
    launch(_native.masked_scatter, x, x, mask, source, out, count)
    if x.is_cuda:
        torch._assert_async(count <= source.numel(), "masked_scatter: mask has more places than source")
    elif int(count) > source.numel():
        raise RuntimeError(f"mask has {int(count)} places, but source has only {source.numel()} elements")
    return out


@define("masked_scatter", "(Tensor x, Tensor mask, Tensor source) -> Tensor")
class MaskedScatter:
    linear = (0, 2)

    @staticmethod
    def allocate(x: Tensor, mask: Tensor, source: Tensor) -> Tensor:
        return MaskedFill.allocate(x, mask)

    @staticmethod
    def run(x: Tensor, mask: Tensor, source: Tensor) -> Tensor:
        return scatter(x, mask, source, row_major_like(x if _covers(x, mask) else _broadcast(x, mask)))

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

    linear = (1,)
    allocate = MaskedFillGrad.allocate
    save = MaskedFillGrad.save

    @staticmethod
    def run(mask: Tensor, out_grad: Tensor, *shapes: Shape | None) -> tuple[Tensor, ...]:
        grads = MaskedFillGrad.allocate(mask, out_grad, *shapes)
        # With a count, the library lets the source be longer, and gives its unused tail a gradient of 0.
        count = None if shapes[1] is None else out_grad.new_empty(size=(), dtype=torch.int64)
        launch(_native.masked_scatter_grad, out_grad, mask, out_grad, *_wanted(grads, shapes), count)
        return grads

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[None, Tensor, None, None]:
        zeros = grads[0].new_zeros(()).expand(ctx.shape)
        x, source = (zeros if grad is None else grad for grad in _wanted(grads, ctx.shapes))
        return None, ops.masked_scatter(x.expand(ctx.shape), *ctx.saved_tensors, source), None, None
