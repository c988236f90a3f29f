"""Lays results out in memory as PyTorch does."""

from collections.abc import Sequence

import torch
from torch import Tensor

# An order lists the axes from the outermost in memory to the innermost. None is row-major.
Order = Sequence[int] | None


def has_unknown_size(x: Tensor) -> bool:
    """While it is compiled, a size that depends on data, such as a mask's count, can't be compared."""
    return (
        x._has_symbolic_sizes_strides and torch.fx.experimental.symbolic_shapes.has_free_unbacked_symbols(x)
    )


def is_row_major(x: Tensor) -> bool:
    """A tensor whose size the compiler doesn't know counts as row-major."""
    return has_unknown_size(x) or x.is_contiguous()


def row_major_like(x: Tensor) -> Tensor:
    return torch.empty_like(x, memory_format=torch.contiguous_format)


def empty_in_order(like: Tensor, shape: Sequence[int | torch.SymInt], order: Order) -> Tensor:
    if order is None:
        return like.new_empty(size=shape)
    return torch.empty_permuted(shape, tuple(order), dtype=like.dtype, device=like.device)


def elementwise_order(*operands: Tensor) -> Order:
    """Return the order of an elementwise result of `operands`, which have the same rank and broadcast.

    Of two axes, the first operand that moves along both decides which is inside. That isn't transitive,
    so this must sort as PyTorch does: by insertion, from the last axis to the first.
    """
    if all(map(is_row_major, operands)):
        return None
    strides = [[0 if x.size(i) == 1 else x.stride(i) for i in range(x.dim())] for x in operands]
    inside_out: list[int] = []
    for axis in reversed(range(operands[0].dim())):
        place = len(inside_out)
        inside_out.append(axis)
        for other in reversed(range(place)):
            pairs = [(each[axis], each[inside_out[other]]) for each in strides]
            lead = next((ours - theirs for ours, theirs in pairs if ours and theirs and ours != theirs), 0)
            if lead > 0:
                break
            if lead < 0:
                inside_out[place], inside_out[other], place = inside_out[other], axis, other
    return inside_out[::-1]
