"""PyTorch, eager and compiled. A gradient of one node is that node called directly, without the engine."""

import functools
from collections.abc import Callable
from typing import Any

import torch
import torch._dynamo
import torch._functorch.config
from torch import Tensor
from torch.autograd import grad
from torch.nn.functional import cross_entropy

from peers.cases import FACTORS, LIMIT, SCALE, TINY, Case, Workload
from peers.contestants import Call
from peers.inputs import FILL, Inputs

# A formula takes x, which may be a list, the mask and the other operand.
Formula = Callable[[Any, Tensor, Tensor], Any]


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
            if len(workload.inner) > 1:
                return lambda x, mask, _: x[mask[..., 0]]
            return lambda x, mask, _: x.index_select(0, mask.nonzero()[:, 0])
        case "masked_select":
            return lambda x, mask, _: x.masked_select(mask)
        case "p_norm":
            return lambda x, *_: torch.linalg.vector_norm(x, p, axis)
        case "cross_entropy" if axis == -1 and len(workload.inner) > 1:
            return lambda x, _, labels: cross_entropy(x.flatten(0, -2), labels.flatten())
        case "cross_entropy":
            return lambda x, _, labels: cross_entropy(x, labels)
        case "masked_softmax":
            return lambda x, mask, _: (x * SCALE).masked_fill(mask, -torch.inf).softmax(-1)
        case "masked_scatter":
            return lambda x, mask, source: x.masked_scatter(mask, source)
        case "total_norm":
            return lambda x, *_: torch.nn.utils.get_total_norm(x, foreach=True)
        case "clip_by_norm":
            return lambda x, _, norm: torch._foreach_mul(x, (LIMIT / norm).clamp(max=1))
        case "scale_add":
            return lambda x, _, y: (FACTORS[1] * y).add_(x, alpha=FACTORS[0])
        case "copy":
            return lambda x, *_: x.clone(memory_format=torch.contiguous_format)
    function = getattr(torch, workload.op)
    return lambda x, *_: function(x, axis)


class Eager:
    name = "pytorch"
    version = str(torch.__version__)

    def __init__(self, device: str, threads: int) -> None:
        self.device = device
        torch.set_num_threads(threads)

    def _function(self, case: Case, *operands: Any) -> Formula:
        return _formula(case.workload)

    def forward(self, case: Case, inputs: Inputs) -> Call:
        *operands, _ = inputs.operands(case, Tensor.detach)
        function = self._function(case, *operands)
        if case.workload.op == "clip_by_norm":
            return lambda: function(*operands)
        return lambda: (function(*operands),)

    def gradient(self, case: Case, inputs: Inputs) -> Call:
        x, mask, other, out_grad = inputs.operands(case, Tensor.detach)
        leaves = [
            leaf.requires_grad_() for leaf in ((x, other) if case.workload.has_two_gradients else (x,))
        ]
        function = torch.enable_grad()(self._function(case, x, mask, other))
        if case.workload.op == "cross_entropy":
            return lambda: ((loss := function(x, mask, other)).detach(), *grad(loss, x, out_grad))
        out = function(x, mask, other)
        node: Any = out.grad_fn
        edges = [edge for edge, _ in node.next_functions if edge]
        if not all(hasattr(edge, "variable") for edge in edges):
            return lambda: grad(out, leaves, out_grad, retain_graph=True)
        backward, targets = getattr(node, "apply", node), [id(edge.variable) for edge in edges]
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

    def _function(self, case: Case, *operands: Any) -> Formula:
        """The leading extent is dynamic, as a batch's is, so one compilation serves both larger sizes."""
        x, mask, other = operands
        if case.size != TINY:
            batched = list(x) if isinstance(x, list) else [x]
            if mask.dim() == batched[0].dim():
                batched.append(mask)
            if case.workload.op in ("masked_scatter", "cross_entropy", "scale_add"):
                batched.append(other)
            for tensor in batched:
                torch._dynamo.maybe_mark_dynamic(tensor, 0)
        return _compiled(case.workload, case.dtype, case.size == TINY)
