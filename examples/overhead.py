"""Measures what `install()` adds to a small call, where PyTorch's dispatch outweighs the arithmetic.

It times the forward and backward pass of each op on 4 by 8 float32, in plain PyTorch and in crossgrad in
turn, and prints the least time of each.
"""

import timeit
from collections.abc import Callable

import torch
from torch import Tensor

import crossgrad.torch

CALLS, ROUNDS = 100, 30


def microseconds(op: Callable[[], Tensor]) -> float:
    return timeit.timeit(lambda: op().sum().backward(), number=CALLS) / CALLS * 1e6


def main() -> None:
    x, source = torch.randn(4, 8, requires_grad=True), torch.randn(32, requires_grad=True)
    labels = torch.arange(4)
    mask, rows = x > 0, labels > 1
    ops: dict[str, Callable[[], Tensor]] = {
        "softmax": lambda: x.softmax(-1),
        "log_softmax": lambda: x.log_softmax(-1),
        "cross_entropy": lambda: torch.nn.functional.cross_entropy(x, labels),
        "logcumsumexp": lambda: x.logcumsumexp(-1),
        "norm": lambda: x.norm(),
        "masked_fill": lambda: x.masked_fill(mask, 1.0),
        "masked_select": lambda: x.masked_select(mask),
        "masked_scatter": lambda: x.masked_scatter(mask, source),
        "x[mask]": lambda: x[rows],
        "x[integers], left to PyTorch": lambda: x[labels],
    }
    print(f"{'':30} PyTorch  install()  ratio")
    for name, op in ops.items():
        plain, installed = [], []
        for _ in range(ROUNDS):
            plain.append(microseconds(op))
            crossgrad.torch.install()
            installed.append(microseconds(op))
            crossgrad.torch.uninstall()
        print(f"{name:30} {min(plain):4.0f} us {min(installed):7.0f} us {min(installed) / min(plain):6.2f}")


if __name__ == "__main__":
    main()
