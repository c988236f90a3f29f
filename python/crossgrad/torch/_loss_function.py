"""The public cross_entropy, which adds PyTorch's conventions and class weights to the library's op."""

import torch
from torch import Tensor

from crossgrad._errors import InvalidArgumentError, UnsupportedError
from crossgrad._loss import check_reduction
from crossgrad.torch import _along, _loss  # noqa: F401  (Importing them defines the ops.)
from crossgrad.torch._checks import DTYPES, NARROW_FLOATS, require, source_for
from crossgrad.torch._library import ops
from crossgrad.torch._overwrite import check_overwrite


def _reduction(size_average: bool | None, reduce: bool | None, reduction: str) -> str:
    """Return the reduction by its present name. As in PyTorch, either legacy argument overrides it."""
    if size_average is None and reduce is None:
        return check_reduction("mean" if reduction == "elementwise_mean" else reduction)
    if reduce is not None and not reduce:
        return "none"
    return "mean" if size_average is None or size_average else "sum"


def _labels(input: Tensor, target: Tensor) -> Tensor:
    """Return `target` as the op takes it, if it holds a class for each slice of `input`."""
    if target.is_floating_point():
        raise UnsupportedError("target must hold class indices; probabilities are not supported")
    require("target", target, (torch.int64, torch.int32, torch.uint8))
    if input.dim() == 0:
        raise InvalidArgumentError("input has rank 0, and needs an axis of classes")
    if input.dim() == 1 and target.shape == (1,):
        target = target[0]
    shape = (*input.shape[:1], *input.shape[2:]) if input.dim() > 1 else ()
    if target.shape != shape:
        raise InvalidArgumentError(
            f"target has shape {tuple(target.shape)}, but an input of {tuple(input.shape)} needs {shape}"
        )
    return target.long() if target.dtype == torch.uint8 else target


def _weighted(
    x: Tensor,
    labels: Tensor,
    weight: Tensor,
    overwrite: bool,
    dim: int,
    reduction: str,
    ignore: int,
    smoothing: float,
) -> Tensor:
    """Return the loss with a `weight` for each class, in float32 or float64."""
    require("weight", weight, DTYPES["cross_entropy"])
    classes = x.shape[dim]
    if weight.shape != (classes,):
        raise InvalidArgumentError(
            f"weight has shape {tuple(weight.shape)}, but there are {classes} classes"
        )
    if not 0 <= smoothing <= 1:
        raise InvalidArgumentError(f"label_smoothing is {smoothing}, and must be from 0 to 1")
    wide = torch.promote_types(x.dtype, torch.float32)
    # With smoothing, x gets two gradients, which must be added before they are rounded.
    x, weight, ignored = x.to(wide) if smoothing else x, weight.to(wide), labels == ignore
    losses: Tensor = ops.cross_entropy(x, labels, wide, overwrite, dim, "none", ignore, 0.0)
    weights = weight.take(labels.long().masked_fill(ignored, 0)).masked_fill(ignored, 0)
    losses = losses * weights
    if smoothing:
        logs = ops.log_softmax(x.masked_fill(ignored.unsqueeze(dim), 0), dim).movedim(dim, -1)
        spread = (logs * weight).mean(-1).masked_fill(ignored, 0)
        losses = ((1 - smoothing) * losses if smoothing < 1 else 0) - smoothing * spread
    if reduction == "none":
        return losses
    return (
        losses.sum() if reduction == "sum" else losses.sum() / weights.sum().masked_fill(ignored.all(), 1)
    )


def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
    *,
    dtype: torch.dtype | None = None,
    overwrite_input: bool = False,
) -> Tensor:
    """Work as `torch.nn.functional.cross_entropy` does with class indices, but let an empty mean be 0.

    `dtype` works as in `softmax`, so float32 gives the loss of `input.float()` without that copy.

    With `overwrite_input`, the backward pass writes the gradient over `input`, and needs no second buffer
    of that size. It is an error if `input` is a leaf, if autograd needs it afterwards, or if there is a
    second backward pass. Inside `torch.compile` the compiler plans the memory, and nothing is overwritten.
    """
    reduction = _reduction(size_average, reduce, reduction)
    labels = _labels(input, target)
    if dtype is None:
        widen = input.dtype in NARROW_FLOATS and torch.is_autocast_enabled(
            "cuda" if input.is_cuda else "cpu"
        )
        dtype = torch.float32 if widen else input.dtype
    if overwrite_input and weight is not None and label_smoothing:
        raise UnsupportedError(
            "weight with label_smoothing needs other buffers, so can't use overwrite_input"
        )
    x = source_for(input, dtype)
    require("input", x, DTYPES["cross_entropy"])
    has_backward = x.requires_grad and torch.is_grad_enabled()
    overwrite = overwrite_input and has_backward and not torch.compiler.is_compiling()
    if overwrite:
        check_overwrite(x)
    attributes = min(x.dim() - 1, 1), reduction, ignore_index, label_smoothing
    if weight is not None:
        return _weighted(x, labels, weight, overwrite, *attributes).to(dtype)
    loss: Tensor = ops.cross_entropy(x, labels, dtype, overwrite, *attributes)
    return loss
