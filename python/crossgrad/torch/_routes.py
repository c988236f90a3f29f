"""The routes: for each of PyTorch's ops that crossgrad covers, the function that stands in for it.

A route takes the op's arguments as the dispatcher passes them, on dense tensors. It leaves a call to
PyTorch by raising before it has written anything, so what the library refuses needs no check here.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor

from crossgrad import _native
from crossgrad._errors import UnsupportedError
from crossgrad.torch import _along, _loss  # noqa: F401  (Importing them defines the ops.)
from crossgrad.torch._checks import DTYPES, autocast_dtype, axis
from crossgrad.torch._internals import has_saved_tensor_hooks
from crossgrad.torch._launch import launch
from crossgrad.torch._layout import has_unknown_size, is_row_major, row_major_like
from crossgrad.torch._library import Op, ops
from crossgrad.torch._masked import aligned, count_true, order_of_rows, scalar, scatter
from crossgrad.torch._norm import norm_arguments
from crossgrad.torch._switch import has_pytorchs_derivative, is_installed

aten = torch.ops.aten
Function = TypeVar("Function", bound=Callable[..., Any])
Call = tuple[Op, tuple[Any, ...]]

_REDUCTIONS = ("none", "mean", "sum")
# Below this mean size, a GPU reads a tensor in less time than the host takes to launch its norm.
_MIN_BYTES_FOR_A_LAUNCH = 16 << 20


class Route(NamedTuple):
    """Most routes return the result, and PyTorch's gradient then calls other ops that have routes.

    Where that gradient would take more passes, the route `has_gradient`, and returns the Call to make.
    """

    overload: Any
    function: Callable[..., Any]
    has_gradient: bool


ROUTES: list[Route] = []


def _route(*overloads: Any, has_gradient: bool = False) -> Callable[[Function], Function]:
    def add(function: Function) -> Function:
        ROUTES.extend(Route(overload, function, has_gradient) for overload in overloads)
        return function

    return add


def _leave_if(condition: bool, reason: str) -> None:
    if condition:
        raise UnsupportedError(reason)


def _check_dtype(op: str, x: Tensor) -> None:
    """The library checks this too, but too late for a call that is being compiled."""
    if x.dtype not in DTYPES[op] or x.dim() > _native.MAX_RANK:
        raise UnsupportedError(f"{op} takes no {x.dtype} of {x.dim()} axes")


def _is_empty(x: Tensor) -> bool:
    return not has_unknown_size(x) and x.numel() == 0


def _softmax_dtype(x: Tensor, half_to_float: bool) -> torch.dtype | None:
    if not half_to_float:
        return None
    _leave_if(not x.is_cuda or x.dtype != torch.float16, "PyTorch widens only float16 on CUDA")
    return torch.float32


def _softmax_grad_dtype(out: Tensor, x_dtype: torch.dtype) -> torch.dtype:
    widened = x_dtype != out.dtype
    _leave_if(widened and not (out.is_cuda and x_dtype == torch.float16), "the dtypes differ")
    return x_dtype


@_route(aten._softmax.default)
def _softmax(x: Tensor, dim: int, half_to_float: bool) -> Any:
    return ops.softmax.run(x, dim, _softmax_dtype(x, half_to_float))


@_route(aten._log_softmax.default)
def _log_softmax(x: Tensor, dim: int, half_to_float: bool) -> Any:
    return ops.log_softmax.run(x, dim, _softmax_dtype(x, half_to_float))


@_route(aten._softmax_backward_data.default)
def _softmax_grad(out_grad: Tensor, out: Tensor, dim: int, x_dtype: torch.dtype) -> Any:
    return ops.softmax_grad.run(out, out_grad, dim, _softmax_grad_dtype(out, x_dtype))


@_route(aten._log_softmax_backward_data.default)
def _log_softmax_grad(out_grad: Tensor, out: Tensor, dim: int, x_dtype: torch.dtype) -> Any:
    return ops.log_softmax_grad.run(out, out_grad, dim, _softmax_grad_dtype(out, x_dtype))


@_route(aten.logcumsumexp.default, has_gradient=True)
def _logcumsumexp(x: Tensor, dim: int) -> Call:
    _check_dtype("logcumsumexp", x)
    return ops.logcumsumexp, (x, axis(x, dim))


@_route(aten.cross_entropy_loss.default, has_gradient=True)
def _cross_entropy(
    x: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    reduction: int = 1,
    ignore: int = -100,
    smoothing: float = 0.0,
) -> Call:
    """A loss that is left here still has its log_softmax in crossgrad."""
    _check_dtype("cross_entropy", x)
    _leave_if(target.dtype != torch.int64 or target.dim() != x.dim() - 1, "target is not int64 classes")
    _leave_if(
        weight is not None or not 0 <= smoothing <= 1, "there are weights, or smoothing is out of range"
    )
    _leave_if(not is_installed(), "only install() saves the logits, which a program may go on to change")
    _leave_if(_is_empty(x) or not is_row_major(x), "the logits are empty or not contiguous")
    _leave_if(has_saved_tensor_hooks(), "a checkpoint or other hooks would see different saved tensors")
    dtype, dim = autocast_dtype(x, None), min(x.dim() - 1, 1)
    return ops.cross_entropy, (
        x,
        target,
        dtype,
        False,
        dim,
        _REDUCTIONS[reduction],
        ignore,
        smoothing,
        True,
    )


@_route(aten.linalg_vector_norm.default, has_gradient=True)
def _vector_norm(
    x: Tensor, p: Any = 2, dim: Any = None, keepdim: bool = False, *, dtype: torch.dtype | None = None
) -> Call:
    _check_dtype("p_norm", x)
    _leave_if(_is_empty(x), "the tensor is empty")
    _leave_if(type(p) not in (int, float) or math.isnan(p), "the order is no real number")
    _leave_if(p == 0 and x.requires_grad, "a count of non-zeros has no gradient")
    # PyTorch's derivative divides by a power of the norm, which can be 0 unless its own norm is 0 too.
    if p not in (0, 1, 2, math.inf, -math.inf) and has_pytorchs_derivative.get():
        raise UnsupportedError("PyTorch's derivative of this order needs its own norm")
    return ops.vector_norm, norm_arguments(x, p, dim, keepdim, dtype or x.dtype)


@_route(
    aten.norm.Scalar,
    aten.norm.ScalarOpt_dtype,
    aten.norm.ScalarOpt_dim,
    aten.norm.ScalarOpt_dim_dtype,
    has_gradient=True,
)
def _norm(x: Tensor, p: Any = None, *arguments: Any, dtype: torch.dtype | None = None) -> Call:
    return _vector_norm(x, 2 if p is None else p, *arguments, dtype=dtype)


@_route(aten._foreach_norm.Scalar)
def _norms(tensors: list[Tensor], p: Any = 2, dtype: torch.dtype | None = None) -> list[Tensor]:
    are_small = sum(x.nbytes for x in tensors) < _MIN_BYTES_FOR_A_LAUNCH * len(tensors)
    _leave_if(tensors[0].is_cuda and are_small, "PyTorch takes many small CUDA tensors in one launch")
    calls = [_vector_norm(x, p, dtype=dtype) for x in tensors]
    return [op.run(*arguments) for op, arguments in calls]


@_route(aten.masked_fill.Scalar)
def _masked_fill(x: Tensor, mask: Tensor, value: complex) -> Any:
    if type(value) is not int or value != 0 or torch._C._current_graph_task_id() < 0:
        return ops.masked_fill_scalar.run(x, mask, value)
    # This is how PyTorch spells the gradient of masked_fill and of masked_scatter.
    x_grad = row_major_like(x)
    launch(_native.masked_fill_grad, x, mask, x, x_grad, None)
    return x_grad


@_route(aten.masked_fill.Tensor, has_gradient=True)
def _masked_fill_tensor(x: Tensor, mask: Tensor, value: Tensor) -> Call:
    _check_dtype("masked_fill", x)
    _check_fill_value(x, value)
    return ops.masked_fill, (x, mask, value)


def _check_fill_value(x: Tensor, value: Tensor) -> None:
    _leave_if(value.dim() != 0 or value.dtype != x.dtype, "value is no scalar of the tensor's dtype")


@_route(aten.masked_fill_.Scalar, aten.masked_fill_.Tensor)
def _masked_fill_in_place(x: Tensor, mask: Tensor, value: Tensor | complex) -> Tensor:
    if isinstance(value, Tensor):
        _check_fill_value(x, value)
    else:
        value = scalar(value, x.dtype)
    launch(_native.masked_fill, x, x, mask, value, x)
    return x


@_route(aten.masked_select.default, has_gradient=True)
def _masked_select(x: Tensor, mask: Tensor) -> Call:
    _check_dtype("masked_select", x)
    return ops.masked_select, (x, mask, False)


def _leading_mask(x: Tensor, indices: list[Tensor | None]) -> Tensor:
    mask = indices[0] if len(indices) == 1 else None
    if mask is None or mask.dtype != torch.bool or not mask.dim() or mask.shape != x.shape[: mask.dim()]:
        raise UnsupportedError("the index is not one mask over the leading axes")
    _check_dtype("masked_select", x)
    return mask


@_route(aten.index.Tensor, has_gradient=True)
def _index(x: Tensor, indices: list[Tensor | None]) -> Call:
    mask = _leading_mask(x, indices)
    return ops.masked_select, (x, mask, True, order_of_rows(x, mask))


@_route(aten.index_put_.default)
def _index_put(x: Tensor, indices: list[Tensor | None], values: Tensor, accumulate: bool = False) -> Tensor:
    mask = _leading_mask(x, indices)
    _leave_if(accumulate or values.dtype != x.dtype, "the values are added, or have another dtype")
    row = x.shape[mask.dim() :]
    if values.dim() <= len(row):
        launch(_native.masked_fill, x, x, aligned(mask, x.shape, True), values, x)
    else:
        source = values.expand(count_true(mask), *row)
        launch(_native.masked_scatter, x, x, aligned(mask, x.shape, True), source, x, None)
    return x


@_route(aten.masked_scatter.default)
def _masked_scatter(x: Tensor, mask: Tensor, source: Tensor) -> Any:
    return ops.masked_scatter.run(x, mask, source)


@_route(aten.masked_scatter_.default)
def _masked_scatter_in_place(x: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    _leave_if(x.is_cpu and count_true(mask.expand_as(x)) > source.numel(), "source is too short")
    return scatter(x, mask, source, x)


@_route(aten.masked_scatter_backward.default)
def _masked_scatter_source_grad(out_grad: Tensor, mask: Tensor, source_shape: list[int]) -> Any:
    return ops.masked_scatter_grad.run(mask, out_grad, None, source_shape)[1]
