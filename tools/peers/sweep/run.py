"""Measures the rows of a sweep."""

import ctypes
import dataclasses
import functools
import gc
import math
import sys
import time
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from peers.cases import IN_CACHE, OUT_OF_CACHE, Case, Shape
from peers.contest import TOLERANCES, distance, is_wrong, prepare
from peers.contestants import Call
from peers.contestants.ours import Crossgrad
from peers.contestants.pytorch import Eager
from peers.inputs import Inputs, make_inputs, random_values
from peers.results import OURS, PEERS
from peers.run import describe
from peers.sweep.cases import GROWTH, GROWTH_FACTOR, LAYOUTS, SweepCase, make_case
from peers.sweep.results import ALIKE, DENSE, MANY_THREADS, PYTORCH, TENTH, Results, Row
from peers.timing import Timer, batch_of, take_turns

# Out of cache PyTorch is skipped if, in cache, it took over this many times as long as crossgrad.
OUTRUN_FACTOR = 2.5
# A row that seems slow gets this many times as long again, since noise only ever adds time.
SECOND_LOOK = 4


class MallocInfo(ctypes.Structure):
    """This mirrors glibc's struct mallinfo2, and names only the fields that are used."""

    _fields_ = (
        ("before", ctypes.c_size_t * 4),
        ("mapped", ctypes.c_size_t),
        ("between", ctypes.c_size_t * 2),
        ("in_use", ctypes.c_size_t),
        ("after", ctypes.c_size_t * 2),
    )


_mallinfo = ctypes.CDLL(None).mallinfo2
_mallinfo.restype = MallocInfo


def _allocated_bytes() -> int:
    info = _mallinfo()
    return int(info.mapped + info.in_use)


def _scratch_bytes(ours: Crossgrad, call: Call) -> tuple[int, list[int]]:
    """Make the call, and return the bytes of its scratch memory and of each result.

    Scratch memory stays in the context's cache after a call, so it is what trimming then hands back.
    """
    ours.context.trim()
    results = call()
    held = _allocated_bytes()
    ours.context.trim()
    return max(held - _allocated_bytes(), 0), [torch.from_dlpack(each).nbytes for each in results]


def _real_bytes(tensor: Tensor) -> int:
    extents = (extent for extent, stride in zip(tensor.shape, tensor.stride(), strict=True) if stride)
    return math.prod(extents) * tensor.element_size()


class Sweep:
    def __init__(self, threads: int, seconds: float) -> None:
        self.ours, self.crowd = Crossgrad(OURS, "cpu", threads), Crossgrad(OURS, "cpu", MANY_THREADS)
        self.pytorch = Eager("cpu", threads)
        self.seconds = seconds
        self.pools: list[Tensor] = []

    def _inputs(self, case: SweepCase) -> Inputs:
        """Return operands in which all data of the shape of x has the case's layout. Masks are row-major.

        The data are views of a few pools of random values, which are too slow to fill for every case.
        """
        used = 0

        def values(_: Case, shape: Shape, device: str) -> Tensor:
            nonlocal used
            if shape != case.shape and math.prod(shape) < 1 << 16:
                return random_values(case, shape, device)
            layout = case.layout if shape == case.shape else LAYOUTS["dense"]
            strides = layout.strides(shape)
            length = 1 + sum((extent - 1) * stride for extent, stride in zip(shape, strides, strict=True))
            if used == len(self.pools):
                self.pools.append(torch.empty(0))
            if len(self.pools[used]) < length or self.pools[used].dtype != getattr(torch, case.dtype):
                torch.manual_seed(used)
                self.pools[used] = random_values(case, (length,), device)
            used += 1
            return self.pools[used - 1].as_strided(shape, strides)

        return make_inputs(case, "cpu", values)

    def _timer(self, row: Row, call: Call) -> Timer:
        """A batch would let the smaller of two sizes run in the cache, which the larger one empties."""
        return Timer(batch_of(call, self.ours.wait), may_repeat=row.size != GROWTH)

    def _beside_pytorch(self, row: Row, case: SweepCase, inputs: Inputs, ours: Call) -> dict[str, Timer]:
        """Return the timers that compare `ours` with PyTorch. In cache, compare their results too."""
        call = prepare(self.pytorch, case, inputs, row.gradient)
        timers, theirs = {PYTORCH: self._timer(row, call)}, call()
        checked = row.size == IN_CACHE and not (row.gradient and case.gradient_cancels)
        if checked and distance(results := ours(), theirs) > TOLERANCES[case.dtype]:
            row.wrong = is_wrong(results, self.pytorch, case, inputs, row.gradient)
        if not all(each.is_contiguous() for each in theirs):
            outs = [torch.empty_like(each) for each in theirs]
            side = self.ours.gradient if row.gradient else self.ours.forward
            timers[ALIKE] = self._timer(row, side(case, inputs, outs))
        return timers

    def measure(self, rows: Sequence[Row], with_pytorch: Sequence[bool]) -> None:
        """Fill in `rows`, which differ only in their direction."""
        first, layout = rows[0], LAYOUTS[rows[0].layout]
        case = make_case(first.workload, layout, first.dtype, first.size)
        if first.size == GROWTH:
            name, baseline = TENTH, dataclasses.replace(case, bytes=case.bytes // GROWTH_FACTOR)
        else:
            name, baseline = DENSE, make_case(first.workload, layout.dense, first.dtype, first.size)
        inputs = self._inputs(case)
        others = {name: self._inputs(baseline)} if baseline != case else {}
        for row, has_peer in zip(rows, with_pytorch, strict=True):
            on = functools.partial(prepare, gradient=row.gradient)
            ours = on(self.ours, case, inputs)
            timers = {OURS: self._timer(row, ours)}
            timers |= {
                name: self._timer(row, on(self.ours, baseline, each)) for name, each in others.items()
            }
            if has_peer:
                timers |= self._beside_pytorch(row, case, inputs, ours)
            row.scratch, sizes = _scratch_bytes(self.ours, ours)
            # The tensors of a list are one operand together.
            largest = sum(sizes) if case.workload.op == "clip_by_norm" else max(sizes)
            row.data = max(largest, *map(_real_bytes, (inputs.x, inputs.mask, inputs.out_grad)))
            if row.size != GROWTH:
                row.scratch = max(row.scratch, _scratch_bytes(self.crowd, on(self.crowd, case, inputs))[0])
            for seconds in (self.seconds, self.seconds * (1 + SECOND_LOOK)):
                take_turns(list(timers.values()), [], seconds)
                row.seconds = {name: timer.best for name, timer in timers.items()}
                if not row.is_slow:
                    break
            del ours, timers
            gc.collect()


def _needs_pytorch(row: Row, earlier: list[Row]) -> bool:
    if row.size != OUT_OF_CACHE:
        return row.size == IN_CACHE
    label = dataclasses.replace(row, size=IN_CACHE).label
    ratios = [each.over(PYTORCH) for each in earlier if each.label == label]
    return all(ratio and ratio > 1 / OUTRUN_FACTOR for ratio in ratios)


def measure(plan: Iterable[list[Row]], threads: int, seconds: float) -> Results:
    start = time.monotonic()
    torch.set_grad_enabled(False)
    sweep = Sweep(threads, seconds)
    results = Results(describe("cpu")[0] | {PEERS[PYTORCH]: Eager.version, "Threads": str(threads)})
    gc.freeze()  # This keeps the collection after each row from walking PyTorch's modules.
    for rows in plan:
        sweep.measure(rows, [_needs_pytorch(row, results.rows) for row in rows])
        results.rows += rows
        print(*rows, sep="\n", file=sys.stderr)
    results.setting["Minutes"] = f"{(time.monotonic() - start) / 60:.1f}"
    return results
