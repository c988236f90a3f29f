"""crossgrad through its Python package. Like the peers, it allocates its results in each call."""

import os
from unittest import mock

import crossgrad
from peers.cases import Case
from peers.contestants import Call
from peers.inputs import Inputs


class Crossgrad:
    version = crossgrad.__version__

    def __init__(self, name: str, device: str, threads: int, isa: str | None = None) -> None:
        self.name = name
        with mock.patch.dict(os.environ, {"CROSSGRAD_CPU_ISA": isa} if isa else {}):
            self.context = crossgrad.Context(device, threads=threads)

    def _share(self, inputs: Inputs) -> list[crossgrad.Array]:
        self.context.trim()
        tensors = (inputs.x, inputs.mask, inputs.value, inputs.out_grad)
        return [crossgrad.from_dlpack(tensor, context=self.context) for tensor in tensors]

    def forward(self, case: Case, inputs: Inputs) -> Call:
        x, mask, value, _ = self._share(inputs)
        axis, p = case.workload.axis, case.workload.p
        match case.workload.op:
            case "masked_fill":
                return lambda: (crossgrad.masked_fill(x, mask, value),)
            case "masked_select":
                return lambda: (crossgrad.masked_select(x, mask),)
            case "softmax":
                return lambda: (crossgrad.softmax(x, axis),)
            case "logcumsumexp":
                return lambda: (crossgrad.logcumsumexp(x, axis),)
            case "p_norm":
                return lambda: (crossgrad.p_norm(x, p, axis),)

    def gradient(self, case: Case, inputs: Inputs) -> Call:
        x, mask, _, out_grad = self._share(inputs)
        shape, value_shape, axis, p = case.shape, case.value_shape, case.workload.axis, case.workload.p
        match case.workload.op:
            case "masked_fill" if case.workload.learned:
                return lambda: crossgrad.masked_fill_grad(mask, out_grad, value_shape=value_shape)
            case "masked_fill":
                return lambda: crossgrad.masked_fill_grad(mask, out_grad)[:1]
            case "masked_select":
                return lambda: (crossgrad.masked_select_grad(mask, out_grad, shape),)
            case "softmax":
                out = crossgrad.softmax(x, axis)
                return lambda: (crossgrad.softmax_grad(out, out_grad, axis),)
            case "logcumsumexp":
                return lambda: (crossgrad.logcumsumexp_grad(x, out_grad, axis),)
            case "p_norm":
                out = crossgrad.p_norm(x, p, axis)
                return lambda: (crossgrad.p_norm_grad(x, out_grad, p, axis, result=out),)

    def wait(self) -> None:
        self.context.synchronize()
