"""crossgrad through its Python package. Like the peers, it allocates its results in each call."""

import os
from typing import Any
from unittest import mock

import crossgrad
from peers.cases import FACTORS, LIMIT, SCALE, Case
from peers.contestants import Call
from peers.inputs import Inputs


class Crossgrad:
    version = crossgrad.__version__

    def __init__(self, name: str, device: str, threads: int, isa: str | None = None) -> None:
        self.name = name
        with mock.patch.dict(os.environ, {"CROSSGRAD_CPU_ISA": isa} if isa else {}):
            self.context = crossgrad.Context(device, threads=threads)

    def _share(self, case: Case, inputs: Inputs) -> list[Any]:
        self.context.trim()
        return inputs.operands(case, lambda tensor: crossgrad.from_dlpack(tensor, context=self.context))

    def forward(self, case: Case, inputs: Inputs) -> Call:
        x, mask, other, _ = self._share(case, inputs)
        axis, p, (a, b) = case.workload.axis, case.workload.p, FACTORS
        match case.workload.op:
            case "masked_fill":
                return lambda: (crossgrad.masked_fill(x, mask, other),)
            case "masked_select":
                return lambda: (crossgrad.masked_select(x, mask),)
            case "softmax":
                return lambda: (crossgrad.softmax(x, axis),)
            case "logcumsumexp":
                return lambda: (crossgrad.logcumsumexp(x, axis),)
            case "p_norm":
                return lambda: (crossgrad.p_norm(x, p, axis),)
            case "log_softmax":
                return lambda: (crossgrad.log_softmax(x, axis),)
            case "cross_entropy":
                return lambda: (crossgrad.cross_entropy(x, other),)
            case "masked_softmax" if case.workload.mask == "causal":
                return lambda: (crossgrad.masked_softmax(x, scale=SCALE, causal=True),)
            case "masked_softmax":
                return lambda: (crossgrad.masked_softmax(x, mask, scale=SCALE),)
            case "masked_scatter":
                return lambda: (crossgrad.masked_scatter(x, mask, other),)
            case "total_norm":
                return lambda: (crossgrad.total_norm(x),)
            case "clip_by_norm":
                return lambda: crossgrad.clip_by_norm(x, other, LIMIT)
            case "scale_add":
                return lambda: (crossgrad.scale_add(a, x, b, other),)

    def gradient(self, case: Case, inputs: Inputs) -> Call:
        x, mask, other, out_grad = self._share(case, inputs)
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
            case "log_softmax":
                out = crossgrad.log_softmax(x, axis)
                return lambda: (crossgrad.log_softmax_grad(out, out_grad, axis),)
            case "cross_entropy":
                return lambda: crossgrad.cross_entropy_grad(x, other, out_grad)
            case "masked_softmax":
                out, causal = crossgrad.masked_softmax(x, mask, scale=SCALE), case.workload.mask == "causal"
                return lambda: (crossgrad.masked_softmax_grad(out, out_grad, scale=SCALE, causal=causal),)
            case "masked_scatter":
                source_shape = other.shape
                return lambda: crossgrad.masked_scatter_grad(mask, out_grad, source_shape=source_shape)
        raise ValueError(f"{case.workload.op} has no gradient")

    def wait(self) -> None:
        self.context.synchronize()
