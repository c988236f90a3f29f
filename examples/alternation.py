"""Measures whether crossgrad's threads and PyTorch's get in each other's way.

It times a PyTorch op alone, a crossgrad op alone, and the two in turn, on rows of 1024 float32. The last
column is the time in turn over the sum of the times alone, and is 1 if alternating costs nothing.
"""

import statistics
import time
from collections.abc import Callable

import torch

import crossgrad
import crossgrad.torch

ROUNDS, SECONDS = 5, 0.1
SPIN_SECONDS = 0.25  # This outlasts the 0.2 s that LLVM's OpenMP workers spin after their last task.


def microseconds(*calls: Callable[[], object]) -> float:
    """Return the mean time to make all of `calls` once, starting when every worker thread is asleep."""
    time.sleep(SPIN_SECONDS)
    count, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < SECONDS:
        for call in calls:
            call()
        count += 1
    return elapsed / count * 1e6


def measure(rows: int) -> None:
    x, other, product = torch.randn(3, rows, 1024)
    array, context = x.numpy(), crossgrad.Context("cpu", threads=torch.get_num_threads())

    def theirs() -> None:
        torch.mul(other, other, out=product)

    for name, ours in {
        "crossgrad.torch, on PyTorch's threads": lambda: crossgrad.torch.softmax(x, -1),
        "crossgrad, on its own threads": lambda: crossgrad.softmax(array, context=context),
    }.items():
        rounds = [
            (microseconds(theirs), microseconds(ours), microseconds(theirs, ours)) for _ in range(ROUNDS)
        ]
        first, second, both = map(statistics.median, zip(*rounds, strict=True))
        print(f"{rows:5} {name:38} {first:8.0f} {second:8.0f} {both:8.0f} {both / (first + second):6.2f}")


if __name__ == "__main__":
    print(f"PyTorch {torch.__version__} on {torch.get_num_threads()} threads, in microseconds")
    print(f"{'rows':>5} {'':38} {'mul':>8} {'softmax':>8} {'in turn':>8} {'ratio':>6}")
    for rows in (256, 2048):
        measure(rows)
