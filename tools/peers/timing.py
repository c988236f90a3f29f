"""Times contestants in turns, and provides the plain copies that they are compared with."""

import ctypes
import math
import resource
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch

# A batch takes a number of repeats, makes its call that many times, and returns the total seconds.
Batch = Callable[[int], float]

BATCH_SECONDS = 0.002
ROUNDS = 5
FEW_FAULTS = 32  # A call with no more page faults than this counts as having none.


def settle() -> None:
    """Wait until the threads of the last contestant have stopped spinning."""
    for _ in range(1000):
        start, used = time.perf_counter(), time.process_time()
        time.sleep(0.001)
        if time.process_time() - used < (time.perf_counter() - start) / 4:
            return
    raise RuntimeError("threads of this process keep running between calls")


def _page_faults() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt


def batch_of(call: Callable[[], object], wait: Callable[[], None]) -> Batch:
    def batch(repeats: int) -> float:
        start = time.perf_counter()
        for _ in range(repeats):
            call()
        wait()
        return time.perf_counter() - start

    return batch


@dataclass(eq=False)
class Timer:
    batch: Batch
    may_repeat: bool = True  # A short call may be timed again in a batch, with its data in the cache.
    best: float = math.inf  # the fewest seconds for a call
    spent: float = 0  # seconds
    faults: float = math.inf  # the fewest page faults in a call

    def take_turn(self) -> None:
        """Time one call. A short one only wakes threads and fills the cache, so then time a batch too."""
        settle()
        faults = _page_faults()
        seconds = self.batch(1)
        self.faults = min(self.faults, _page_faults() - faults)
        self.spent += seconds
        self.best = min(self.best, seconds)
        if self.may_repeat and self.best < BATCH_SECONDS:
            repeats = math.ceil(BATCH_SECONDS / self.best)
            self.best = min(self.best, self.batch(repeats) / repeats)


def take_turns(timers: list[Timer], rivals: list[Timer], seconds: float) -> None:
    """Give each of `timers` and of the peers' `rivals` up to ROUNDS turns.

    A timer stops early once it has spent `seconds` and has seen a call without page faults. A rival that
    takes over twice as long as the best one stops after a quarter of `seconds`.
    """
    for _ in range(ROUNDS):
        leader = min((rival.best for rival in rivals), default=math.inf)
        for timer in timers + rivals:
            behind = timer in rivals and timer.best > 2 * leader
            faulted = not behind and timer.faults > FEW_FAULTS
            if faulted or timer.spent < (seconds / 4 if behind else seconds):
                timer.take_turn()


class HostCopy(ctypes.Structure):
    """This mirrors the struct in tools/command/bench/host_copy.h."""

    _fields_ = (
        ("target", ctypes.c_void_p),
        ("source", ctypes.c_void_p),
        ("size", ctypes.c_size_t),
        ("threads", ctypes.c_int),
        ("streaming", ctypes.c_bool),
    )


class Copier:
    def __init__(self, probes: Path, device: str, threads: int) -> None:
        self.device, self.threads = device, threads
        self.buffers = torch.empty(2, 0)
        self.time_host_copy = ctypes.CDLL(str(probes / "libhost_copy.so")).time_host_copy
        self.time_host_copy.argtypes = [ctypes.POINTER(HostCopy), ctypes.c_int64]
        self.time_host_copy.restype = ctypes.c_double

    def batches(self, moved: int) -> list[Batch]:
        """Return a batch for each way to copy. Each reads half of `moved` bytes and writes half."""
        size = moved // 2
        if size > self.buffers.shape[1]:
            self.buffers = torch.ones(2, size + -size % 4096, dtype=torch.uint8, device=self.device)
        target, source = self.buffers[:, :size]
        if self.device != "cpu":
            return [batch_of(lambda: target.copy_(source), torch.cuda.synchronize)]
        ways = (HostCopy(target.data_ptr(), source.data_ptr(), size, self.threads, each) for each in (0, 1))
        return [self._on_host(way) for way in ways]

    def _on_host(self, copy: HostCopy) -> Batch:
        def batch(repeats: int) -> float:
            seconds: float = self.time_host_copy(copy, repeats)
            if seconds < 0:
                raise RuntimeError(f"can't start {self.threads} threads")
            return seconds

        return batch
