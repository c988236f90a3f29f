"""The operands of a case. They are PyTorch tensors, which the other contestants share through DLPack."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from peers.cases import LIMIT, LIST_LENGTH, LIST_OPS, Case, Shape

# Random values repeat with this period. It is prime, and far longer than a branch predictor remembers.
PERIOD = 1_048_573
# Attention fills its masked scores with a value like this one, which is finite in float16 too.
FILL = -10_000

# A function of this type returns data in the case's dtype, with the given shape and on the given device.
Values = Callable[[Case, Shape, str], Tensor]


@dataclass
class Inputs:
    x: Tensor
    mask: Tensor
    other: Tensor  # the op's value, source, labels, norm or y
    out_grad: Tensor

    def operands(self, case: Case, share: Callable[[Tensor], Any]) -> list[Any]:
        """Return the four as `share` converts them. For an op on a list, x is cut into unequal parts."""
        rest = [share(each) for each in (self.mask, self.other, self.out_grad)]
        if case.workload.op not in LIST_OPS:
            return [share(self.x), *rest]
        cuts = sorted(random.Random(1).sample(range(1, len(self.x)), min(len(self.x), LIST_LENGTH) - 1))
        return [[share(part) for part in self.x.tensor_split(cuts)], *rest]


def _random(generate: Callable[[int], Tensor], shape: Shape, device: str) -> Tensor:
    count = math.prod(shape)
    tile = generate(min(count, PERIOD)).to(device)
    return tile.repeat(math.ceil(count / PERIOD))[:count].view(shape)


def random_values(case: Case, shape: Shape, device: str) -> Tensor:
    dtype = getattr(torch, case.dtype)
    if dtype == torch.int64:
        return _random(lambda count: torch.randint(-1000, 1000, (count,)), shape, device)
    return _random(lambda count: torch.randn(count, dtype=dtype), shape, device)


def _mask(case: Case, device: str) -> Tensor:
    shape = case.mask_shape
    if case.workload.mask == "causal":
        return torch.ones(shape, dtype=torch.bool, device=device).triu(1)
    if case.workload.mask == "padding":
        return (torch.arange(shape[-1]) >= torch.randint(1, shape[-1], (*shape[:-1], 1))).to(device)
    density = case.workload.density
    return _random(lambda count: torch.randperm(count) < math.ceil(density * count), shape, device)


def _other(case: Case, x: Tensor, mask: Tensor, device: str, values: Values) -> Tensor:
    match case.workload.op:
        case "masked_scatter":
            return values(case, _selected_shape(case, mask), device)
        case "cross_entropy":
            return torch.randint(x.shape[case.workload.axis or 0], case.reduced_shape, device=device)
        case "clip_by_norm":
            return x.new_full((), 3 * LIMIT)
        case "scale_add":
            return values(case, case.shape, device)
    return values(case, case.value_shape, device) if case.workload.learned else x.new_full((), FILL)


def _selected_shape(case: Case, mask: Tensor) -> Shape:
    return (int(mask.count_nonzero()), *(case.shape[-1:] if case.workload.mask == "rows" else ()))


def make_inputs(case: Case, device: str, values: Values = random_values) -> Inputs:
    torch.manual_seed(1)
    workload, shape = case.workload, case.shape
    x = values(case, shape, device)
    mask = _mask(case, device) if workload.mask else x.new_zeros((), dtype=torch.bool)
    other = _other(case, x, mask, device, values)
    if workload.op == "masked_select":
        shape = _selected_shape(case, mask)
    elif workload.op == "p_norm":
        shape = case.reduced_shape
    elif workload.op == "cross_entropy" or True not in workload.directions:
        shape = ()
    return Inputs(x, mask, other, values(case, shape, device))


def necessary_bytes(case: Case, inputs: Inputs, gradient: bool) -> int:
    """Return the bytes that the call must read and write, counted as `crossgrad bench` counts them."""
    workload = case.workload
    x, out = inputs.x.nbytes, inputs.out_grad.nbytes
    match workload.op:
        case "masked_fill" | "masked_scatter":
            return x + out + inputs.mask.nbytes + inputs.other.nbytes
        case "masked_select":
            return (out if workload.mask == "rows" and not gradient else x) + out + inputs.mask.nbytes
        case "p_norm":
            return (x + out) * (2 if gradient else 1)
        case "cross_entropy":
            return x * (2 if gradient else 1) + inputs.other.nbytes
        case "masked_softmax" if workload.mask != "causal" and not gradient:
            return x + out + inputs.mask.nbytes
        case "total_norm":
            return x
        case "scale_add":
            return x * 3
    return x * (3 if gradient else 2)
