"""PyTorch, eager and compiled. A gradient is the backward node called directly, without the engine."""

import functools
from collections.abc import Callable
from typing import Any

import torch
import torch._dynamo
import torch._functorch.config
from torch import Tensor

from peers.cases import TINY, Case, Workload
from peers.contestants import Call
from peers.inputs import FILL, Inputs

Formula = Callable[[Tensor, Tensor, Tensor], Tensor]


def _formula(workload: Workload) -> Formula:
    axis, p = workload.axis, workload.p
    match workload.op:
        case "masked_fill" if workload.learned == "vector":
            return lambda x, mask, value: torch.where(mask, value, x)
        case "masked_fill" if workload.learned:
            return lambda x, mask, value: x.masked_fill(mask, value)
        case "masked_fill":
            return lambda x, mask, _: x.masked_fill(mask, FILL)
        case "masked_select" if workload.mask == "rows":
            return lambda x, mask, _: x.index_select(0, mask.nonzero()[:, 0])
        case "masked_select":
            return lambda x, mask, _: x.masked_select(mask)
        case "p_norm":
            return lambda x, *_: torch.linalg.vector_norm(x, p, axis)
    function = getattr(torch, workload.op)
    return lambda x, *_: function(x, axis)


class Eager:
    name = "pytorch"
    version = str(torch.__version__)

    def __init__(self, device: str, threads: int) -> None:
        self.device = device
        torch.set_num_threads(threads)

    def _function(self, case: Case, *operands: Tensor) -> Formula:
        return _formula(case.workload)

    def forward(self, case: Case, inputs: Inputs) -> Call:
        operands = inputs.x.detach(), inputs.mask.detach(), inputs.value
        function = self._function(case, *operands)
        return lambda: (function(*operands),)

    def gradient(self, case: Case, inputs: Inputs) -> Call:
        x, mask, value = inputs.x.detach(), inputs.mask.detach(), inputs.value.detach()
        leaves = [leaf.requires_grad_() for leaf in ((x, value) if case.workload.learned else (x,))]
        with torch.enable_grad():
            out = self._function(case, x, mask, value)(x, mask, value)
        node: Any = out.grad_fn
        backward, out_grad = getattr(node, "apply", node), inputs.out_grad
        targets = [id(edge.variable) for edge, _ in node.next_functions if edge]
        places = [(targets.index(id(leaf)), leaf.shape) for leaf in leaves]

        # The default argument keeps `out` alive, and with it the tensors that its node saved.
        def call(saved: Tensor = out) -> tuple[Tensor, ...]:
            results = backward(out_grad)
            if isinstance(results, Tensor):
                return (results,)
            results = [each for each in results if each is not None]
            return tuple([results[place].sum_to_size(shape) for place, shape in places])

        return call

    def wait(self) -> None:
        if self.device != "cpu":
            torch.cuda.synchronize()


@functools.lru_cache(1)
def _compiled(workload: Workload, dtype: str, tiny: bool) -> Formula:
    """Compile `workload` afresh for each `dtype` and `tiny`, so that a call checks only its own guards."""
    torch.compiler.reset()
    return torch.compile(_formula(workload), fullgraph=True)


class Compiled(Eager):
    name = "compile"

    def __init__(self, device: str, threads: int) -> None:
        super().__init__(device, threads)
        torch._dynamo.config.capture_dynamic_output_shape_ops = True
        torch._functorch.config.donated_buffer = False  # Otherwise a backward can run only once.

    def _function(self, case: Case, *operands: Tensor) -> Formula:
        """The leading extent is dynamic, as a batch's is, so one compilation serves both larger sizes."""
        x, mask, _ = operands
        if case.size != TINY:
            torch._dynamo.maybe_mark_dynamic(x, 0)
            if mask.dim() == x.dim():
                torch._dynamo.maybe_mark_dynamic(mask, 0)
        return _compiled(case.workload, case.dtype, case.size == TINY)
