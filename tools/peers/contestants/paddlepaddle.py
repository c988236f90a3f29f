"""PaddlePaddle. A gradient is the backward op called directly, since paddle.grad copies out_grad first."""

from typing import Any

import paddle

from peers.cases import Case
from peers.contestants import Call
from peers.inputs import Inputs

ops: Any = paddle._C_ops
EPSILON = 1e-12  # paddle.linalg.vector_norm passes this value.


class Paddle:
    name = "paddle"
    version = paddle.__version__

    def __init__(self, device: str, threads: int) -> None:
        paddle.disable_signal_handler()
        paddle.base.core.set_num_threads(threads)

    @staticmethod
    def _share(inputs: Inputs) -> list[Any]:
        return [paddle.from_dlpack(each) for each in (inputs.x, inputs.mask, inputs.value, inputs.out_grad)]

    def forward(self, case: Case, inputs: Inputs) -> Call:
        x, mask, value, _ = self._share(inputs)
        axis, p = case.workload.axis, float(case.workload.p)
        match case.workload.op:
            case "masked_fill":
                return lambda: (ops.masked_fill(x, mask, value),)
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

    def gradient(self, case: Case, inputs: Inputs) -> Call:
        x, mask, value, out_grad = self._share(inputs)
        axis, p = case.workload.axis, float(case.workload.p)
        match case.workload.op:
            case "masked_fill" if case.workload.learned:
                return lambda: tuple(ops.masked_fill_grad(x, mask, value, out_grad))
            case "masked_fill":
                zero = paddle.zeros_like(value)
                return lambda: (ops.masked_fill(out_grad, mask, zero),)
            case "masked_select" if case.workload.mask == "rows":
                indices = ops.nonzero(mask.flatten())
                return lambda: (ops.gather_nd_grad(x, indices, out_grad),)
            case "masked_select":
                return lambda: (ops.masked_select_grad(x, mask, out_grad),)
        (out,) = self.forward(case, inputs)()
        match case.workload.op:
            case "softmax":
                return lambda: (ops.softmax_grad(out, out_grad, axis),)
            case "logcumsumexp":
                return lambda: (ops.logcumsumexp_grad(x, out, out_grad, axis, False, False, False),)
            case "p_norm":
                return lambda: (ops.p_norm_grad(x, out, out_grad, p, -1, EPSILON, False, axis is None),)

    def wait(self) -> None:
        """PaddlePaddle's cpu ops are synchronous, so there is nothing to wait for."""
