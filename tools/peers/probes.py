"""The measurements that are made from C, by the programs in this folder."""

import re
import subprocess
from pathlib import Path

from peers.cases import OUT_OF_CACHE, SIZE_BYTES

CALLS = 100
GROWTH_ROWS = SIZE_BYTES[OUT_OF_CACHE] // 4000  # A row of growth.c has 1000 float32 elements.


def small_call(probes: Path) -> dict[str, float]:
    """Return the instructions and allocations of one call, by subtracting two runs under valgrind."""

    def each_call(pattern: str, *options: str) -> float:
        totals = []
        for calls in (1, 1 + CALLS):
            command = ["valgrind", *options, str(probes / "small_call"), str(calls)]
            log = subprocess.run(command, check=True, stderr=subprocess.PIPE, text=True).stderr
            totals.append(int(re.findall(pattern, log)[0].replace(",", "")))
        return (totals[1] - totals[0]) / CALLS

    profile = f"--callgrind-out-file={probes / 'small_call.callgrind'}"
    return {
        "instructions": each_call(r"Collected : (\d+)", "--tool=callgrind", profile),
        "allocations": each_call(r"total heap usage: ([\d,]+) allocs"),
    }


def tape_arithmetic(probes: Path) -> dict[str, float]:
    """Return each function's share of copy speed, out of cache."""
    command = [str(probes / "tape_arithmetic"), str(SIZE_BYTES[OUT_OF_CACHE])]
    lines = (line.split("\t") for line in subprocess.check_output(command, text=True).splitlines())
    return {name: float(share) for name, share in lines}


def growth(probes: Path) -> dict[str, dict[str, list[float]]]:
    """Return each call's seconds and bytes of scratch memory, at the largest size and ten times that."""
    calls: dict[str, dict[str, list[float]]] = {}
    for line in subprocess.check_output([probes / "growth", str(GROWTH_ROWS)], text=True).splitlines():
        name, *words = line.split("\t")
        figures = [float(word) for word in words]
        calls[name] = {"seconds": figures[:2], "scratch": figures[2:]}
    return calls
