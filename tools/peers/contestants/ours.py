"""crossgrad through its Python package. Like the peers, it allocates its results in each call.

The exception is a call that is given `outs`: tensors for its results, which fix their strides.
"""

import functools
import os
from collections.abc import Sequence
from typing import Any
from unittest import mock

from torch import Tensor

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

    def _share(self, case: Case, inputs: Inputs, outs: Sequence[Tensor]) -> list[Any]:
        """Return the four operands, and then a list of `outs`."""
        self.context.trim()
        share = functools.partial(crossgrad.from_dlpack, context=self.context)
        return [*inputs.operands(case, share), [share(out) for out in outs]]

    def forward(self, case: Case, inputs: Inputs, outs: Sequence[Tensor] = ()) -> Call:
        x, mask, other, _, given = self._share(case, inputs, outs)
        axis, p, (a, b), out = case.workload.axis, case.workload.p, FACTORS, next(iter(given), None)
        match case.workload.op:
            case "masked_fill":
                return lambda: (crossgrad.masked_fill(x, mask, other, out=out),)
            case "masked_select":
                return lambda: (crossgrad.masked_select(x, mask),)
            case "softmax":
                return lambda: (crossgrad.softmax(x, axis, out=out),)
            case "logcumsumexp":
                return lambda: (crossgrad.logcumsumexp(x, axis, out=out),)
            case "p_norm":
                return lambda: (crossgrad.p_norm(x, p, axis, out=out),)
            case "log_softmax":
                return lambda: (crossgrad.log_softmax(x, axis, out=out),)
            case "cross_entropy":
                return lambda: (crossgrad.cross_entropy(x, other, axis),)
            case "masked_softmax" if case.workload.mask == "causal":
                return lambda: (crossgrad.masked_softmax(x, scale=SCALE, causal=True, out=out),)
            case "masked_softmax":
                return lambda: (crossgrad.masked_softmax(x, mask, scale=SCALE, out=out),)
            case "masked_scatter":
                return lambda: (crossgrad.masked_scatter(x, mask, other, out=out),)
            case "total_norm":
                return lambda: (crossgrad.total_norm(x),)
            case "clip_by_norm":
                return lambda: crossgrad.clip_by_norm(x, other, LIMIT, out=given or None)
            case "scale_add":
                return lambda: (crossgrad.scale_add(a, x, b, other, out=out),)
            case "copy":
                return lambda: (crossgrad.copy(x, out=out),)

    def gradient(self, case: Case, inputs: Inputs, outs: Sequence[Tensor] = ()) -> Call:
        x, mask, other, out_grad, given = self._share(case, inputs, outs)
        shape, value_shape, axis, p = case.shape, case.value_shape, case.workload.axis, case.workload.p
        out, second = [*given, None, None][:2]
        pair = (out, second)
        match case.workload.op:
            case "masked_fill" if case.workload.learned:
                return lambda: crossgrad.masked_fill_grad(mask, out_grad, value_shape=value_shape, out=pair)
            case "masked_fill":
                return lambda: crossgrad.masked_fill_grad(mask, out_grad, out=pair)[:1]
            case "masked_select":
                return lambda: (crossgrad.masked_select_grad(mask, out_grad, shape, out=out),)
            case "softmax":
                y = crossgrad.softmax(x, axis)
                return lambda: (crossgrad.softmax_grad(y, out_grad, axis, out=out),)
            case "logcumsumexp":
                return lambda: (crossgrad.logcumsumexp_grad(x, out_grad, axis, out=out),)
            case "p_norm":
                y = crossgrad.p_norm(x, p, axis)
                return lambda: (crossgrad.p_norm_grad(x, out_grad, p, axis, result=y, out=out),)
            case "log_softmax":
                y = crossgrad.log_softmax(x, axis)
                return lambda: (crossgrad.log_softmax_grad(y, out_grad, axis, out=out),)
            case "cross_entropy":
                return lambda: crossgrad.cross_entropy_grad(x, other, out_grad, axis, out=pair)
            case "masked_softmax":
                y, causal = crossgrad.masked_softmax(x, mask, scale=SCALE), case.workload.mask == "causal"
                return lambda: (
                    crossgrad.masked_softmax_grad(y, out_grad, scale=SCALE, causal=causal, out=out),
                )
            case "masked_scatter":
                source = other.shape
                return lambda: crossgrad.masked_scatter_grad(mask, out_grad, source_shape=source, out=pair)
        raise ValueError(f"{case.workload.op} has no gradient")

    def wait(self) -> None:
        self.context.synchronize()
