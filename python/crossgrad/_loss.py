"""cross_entropy and its gradient."""

from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import DTypeLike

from crossgrad import _native
from crossgrad._arrays import AnyArray
from crossgrad._calls import Kind, deliver, output, pair, prepare
from crossgrad._contexts import Context
from crossgrad._errors import InvalidArgumentError

Reduction = Literal["mean", "sum", "none"]
_REDUCTIONS = get_args(Reduction)


def check_reduction(reduction: str) -> str:
    if reduction not in _REDUCTIONS:
        raise InvalidArgumentError(f"reduction is {reduction!r}, and must be one of {_REDUCTIONS}")
    return reduction


def loss_options(reduction: str, ignore: int | None, smoothing: float) -> tuple[int, int, float]:
    """Return the fields of xg_loss_options."""
    flags = _native.LOSS_MEAN if check_reduction(reduction) == "mean" else 0
    return (flags, 0, smoothing) if ignore is None else (flags | _native.LOSS_IGNORE, ignore, smoothing)


def _loss_output(
    context: Context, like: object, x: Any, out: Any, labels: Any, reduction: str, dtype: DTypeLike | None
) -> Any:
    """The library sums the losses or not by the shape of this array, which must thus suit `reduction`."""
    shape = labels.shape if reduction == "none" else ()
    if out is not None and out.shape != shape:
        raise InvalidArgumentError(
            f"with reduction {reduction!r} the loss has shape {shape}, but its array in out has {out.shape}"
        )
    return output(context, like, x, out, shape, dtype)


def cross_entropy(
    x: Kind,
    labels: AnyArray | int,
    axis: int | None = -1,
    *,
    reduction: Reduction = "mean",
    ignore: int | None = None,
    smoothing: float = 0,
    dtype: DTypeLike | None = None,
    out: Kind | None = None,
    context: Context | None = None,
) -> Kind:
    """Return the cross-entropy of the logits `x` along `axis`, against the classes in `labels`.

    `labels` is int32 or int64, and has the shape of `x` without the axis. A slice whose label is `ignore`
    has loss 0, and doesn't count in the mean. `smoothing` is the share of the target that is spread evenly
    over all classes. For a 16-bit `x`, `dtype` may be float32.
    """
    options = loss_options(reduction, ignore, smoothing)
    context, (a, t, loss) = prepare(context, x, labels, out)
    loss = _loss_output(context, x, a, loss, t, reduction, dtype)
    _native.cross_entropy(context, a, t, axis, options, loss)
    return deliver(context, x, loss, out)


def cross_entropy_grad(
    x: Kind,
    labels: AnyArray | int,
    loss_grad: AnyArray | np.floating[Any] | None = None,
    axis: int | None = -1,
    *,
    reduction: Reduction = "mean",
    ignore: int | None = None,
    smoothing: float = 0,
    loss_dtype: DTypeLike | None = None,
    out: tuple[Kind | None, Kind | None] = (None, None),
    context: Context | None = None,
) -> tuple[Kind, Kind]:
    """Return the loss of `cross_entropy` and the gradient of `x`, which come from one call.

    `loss_grad` broadcasts to `labels`, and None stands for 1. With `out=(None, x)` the gradient overwrites
    the logits. For a 16-bit `x`, `loss_grad` and `loss_dtype` may be float32.
    """
    options = loss_options(reduction, ignore, smoothing)
    loss_out, x_out = pair(out, "loss, x_grad")
    context, (a, t, g, loss, dx) = prepare(context, x, labels, loss_grad, loss_out, x_out)
    loss = _loss_output(context, x, a, loss, t, reduction, loss_dtype)
    dx = output(context, x, a, dx, a.shape)
    _native.cross_entropy_grad(context, a, t, g, axis, options, loss, dx)
    return deliver(context, x, loss, loss_out), deliver(context, x, dx, x_out)
