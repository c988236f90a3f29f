"""The operands of a case. They are PyTorch tensors, which the other contestants share through DLPack."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from peers.cases import Case, Shape

# Random values repeat with this period. It is prime, and far longer than a branch predictor remembers.
PERIOD = 1_048_573
# Attention fills its masked scores with a value like this one, which is finite in float16 too.
FILL = -10_000


@dataclass
class Inputs:
    x: Tensor
    mask: Tensor
    value: Tensor
    out_grad: Tensor


def _random(generate: Callable[[int], Tensor], shape: Shape, device: str) -> Tensor:
    count = math.prod(shape)
    tile = generate(min(count, PERIOD)).to(device)
    return tile.repeat(math.ceil(count / PERIOD))[:count].view(shape)


def _values(case: Case, shape: Shape, device: str) -> Tensor:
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


def make_inputs(case: Case, device: str) -> Inputs:
    torch.manual_seed(1)
    workload, shape = case.workload, case.shape
    x = _values(case, shape, device)
    mask = _mask(case, device) if workload.mask else x.new_zeros((), dtype=torch.bool)
    value = _values(case, case.value_shape, device) if workload.learned else x.new_full((), FILL)
    if workload.op == "masked_select":
        shape = (int(mask.count_nonzero()), *(shape[-1:] if workload.mask == "rows" else ()))
    elif workload.op == "p_norm":
        shape = () if workload.axis is None else shape[:-1]
    return Inputs(x, mask, value, _values(case, shape, device))


def necessary_bytes(case: Case, inputs: Inputs, gradient: bool) -> int:
    """Return the bytes that the call must read and write, counted as `crossgrad bench` counts them."""
    workload = case.workload
    x, out = inputs.x.nbytes, inputs.out_grad.nbytes
    match workload.op:
        case "masked_fill":
            return x + out + inputs.mask.nbytes + inputs.value.nbytes
        case "masked_select":
            return (out if workload.mask == "rows" and not gradient else x) + out + inputs.mask.nbytes
        case "p_norm":
            return (x + out) * (2 if gradient else 1)
    return x * (3 if gradient else 2)
