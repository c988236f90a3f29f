"""PaddlePaddle. A gradient is the backward op called directly, since paddle.grad copies out_grad first."""

import math
from typing import Any

import paddle

from peers.cases import FACTORS, LIMIT, SCALE, Case
from peers.contestants import Call
from peers.inputs import Inputs

ops: Any = paddle._C_ops
EPSILON = 1e-12  # paddle.linalg.vector_norm passes this value.
# These follow the tensors of the cross-entropy ops: hard labels, logits, a stable softmax, the label to
# ignore, and the axis.
LOSS_ATTRIBUTES = (False, True, True, -100, -1)


def _clip(x: list[Any], norm: Any) -> list[Any]:
    factor = LIMIT / norm.clip(min=LIMIT)
    return [each * factor for each in x]


def _loss_and_gradient(x: Any, labels: Any, loss_grads: Any) -> tuple[Any, Any]:
    softmax, losses = ops.cross_entropy_with_softmax(x, labels, *LOSS_ATTRIBUTES)
    return losses.mean(), ops.cross_entropy_with_softmax_grad(labels, softmax, loss_grads, *LOSS_ATTRIBUTES)


class Paddle:
    name = "paddle"
    version = paddle.__version__

    def __init__(self, device: str, threads: int) -> None:
        paddle.disable_signal_handler()
        paddle.base.core.set_num_threads(threads)

    def forward(self, case: Case, inputs: Inputs) -> Call:
        x, mask, other, _ = inputs.operands(case, paddle.from_dlpack)
        axis, p = case.workload.axis, float(case.workload.p)
        match case.workload.op:
            case "masked_fill":
                return lambda: (ops.masked_fill(x, mask, other),)
            case "masked_select" if case.workload.mask == "rows":
                return lambda: (ops.gather_nd(x, ops.nonzero(mask.flatten())),)
            case "masked_select":
                return lambda: (ops.masked_select(x, mask),)
            case "softmax":
                return lambda: (ops.softmax(x, axis),)
            case "logcumsumexp":
                return lambda: (ops.logcumsumexp(x, axis, False, False, False),)
            case "p_norm":
                return lambda: (ops.p_norm(x, p, -1, EPSILON, False, axis is None),)
            case "log_softmax":
                return lambda: (ops.log_softmax(x, axis),)
            case "cross_entropy":
                labels = other.unsqueeze(-1)
                return lambda: (ops.cross_entropy_with_softmax(x, labels, *LOSS_ATTRIBUTES)[1].mean(),)
            case "masked_softmax":
                hidden = paddle.full_like(other, -math.inf)
                return lambda: (ops.softmax(ops.masked_fill(x * SCALE, mask, hidden), axis),)
            case "masked_scatter":
                return lambda: (paddle.masked_scatter(x, mask, other),)
            case "total_norm":
                return lambda: (ops.add_n([ops.squared_l2_norm(each) for each in x]).sqrt(),)
            case "clip_by_norm":
                return lambda: _clip(x, other)
            case "scale_add":
                return lambda: (FACTORS[0] * x + FACTORS[1] * other,)
        raise ValueError(f"{case.workload.op} is only in the sweep")

    def gradient(self, case: Case, inputs: Inputs) -> Call:
        x, mask, other, out_grad = inputs.operands(case, paddle.from_dlpack)
        axis, p = case.workload.axis, float(case.workload.p)
        match case.workload.op:
            case "masked_fill" if case.workload.learned:
                return lambda: tuple(ops.masked_fill_grad(x, mask, other, out_grad))
            case "masked_fill":
                zero = paddle.zeros_like(other)
                return lambda: (ops.masked_fill(out_grad, mask, zero),)
            case "masked_select" if case.workload.mask == "rows":
                indices = ops.nonzero(mask.flatten())
                return lambda: (ops.gather_nd_grad(x, indices, out_grad),)
            case "masked_select":
                return lambda: (ops.masked_select_grad(x, mask, out_grad),)
            case "masked_scatter":
                zero = paddle.zeros([], x.dtype)
                return lambda: (ops.masked_fill(out_grad, mask, zero), ops.masked_select(out_grad, mask))
            case "cross_entropy":
                labels = other.unsqueeze(-1)
                loss_grads = (out_grad / len(labels)).expand(labels.shape).contiguous()
                return lambda: _loss_and_gradient(x, labels, loss_grads)
        (out,) = self.forward(case, inputs)()
        match case.workload.op:
            case "softmax":
                return lambda: (ops.softmax_grad(out, out_grad, axis),)
            case "logcumsumexp":
                return lambda: (ops.logcumsumexp_grad(x, out, out_grad, axis, False, False, False),)
            case "p_norm":
                return lambda: (ops.p_norm_grad(x, out, out_grad, p, -1, EPSILON, False, axis is None),)
            case "log_softmax":
                return lambda: (ops.log_softmax_grad(out, out_grad, axis),)
            case "masked_softmax":
                return lambda: (ops.softmax_grad(out, out_grad, axis).scale_(SCALE),)
        raise ValueError(f"{case.workload.op} has no gradient")

    def wait(self) -> None:
        """PaddlePaddle's cpu ops are synchronous, so there is nothing to wait for."""
