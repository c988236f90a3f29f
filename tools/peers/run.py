"""Sets up the contestants on one device, and runs every case of a plan."""

import contextlib
import ctypes
import gc
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from importlib import import_module, metadata
from pathlib import Path

import torch

import crossgrad
from peers.cases import IN_CACHE, LIST_OPS, OUT_OF_CACHE, Case, usually_has_peers
from peers.contest import Contest
from peers.contestants import Contestant
from peers.contestants.ours import Crossgrad
from peers.contestants.pytorch import Compiled, Eager
from peers.inputs import make_inputs
from peers.report import progress_line
from peers.results import OTHER_ISA, OURS, PEERS, Results
from peers.timing import Copier

# Out of cache a peer is skipped if, in cache, it took both this many times the fastest peer's time and this
# many seconds.
OUTRUN_FACTOR, OUTRUN_SECONDS = 5, 0.003


def devices() -> list[str]:
    return ["cpu", "cuda:0"] if torch.cuda.is_available() else ["cpu"]


def _make_room_for_paddle() -> None:
    """Preload libraries so that PaddlePaddle can share a process with PyTorch.

    It brings its own OpenMP, which hangs beside PyTorch's, and its own MKL, which exits beside PyTorch's.
    """
    with contextlib.suppress(OSError):
        ctypes.CDLL("libiomp5.so")  # Under conda this is another name for PyTorch's OpenMP.
    for file in metadata.files("paddlepaddle") or ():
        if file.name == "libmklml_intel.so":
            ctypes.CDLL(str(file.locate()), os.RTLD_DEEPBIND)


def _peers(names: list[str], device: str, threads: int) -> Iterator[Contestant]:
    """Yield the peers in `names`. On a GPU only PyTorch takes part, as the others are built for the cpu."""
    yield from (kind(device, threads) for kind in (Eager, Compiled) if kind.name in names)
    if "jax" in names and device == "cpu":
        yield import_module("peers.contestants.xla").Jax(device, threads)
    if "paddle" in names and device == "cpu":
        _make_room_for_paddle()
        yield import_module("peers.contestants.paddlepaddle").Paddle(device, threads)


def describe(device: str) -> tuple[dict[str, str], str]:
    """Return the first headings and cells of a run's setting, and the variant of the device's kernels."""
    command = [sys.executable, "-m", "crossgrad", "bench", "--json", "--op", "copy", "--shape", "1"]
    report = subprocess.check_output([*command, "--seconds", "0.01", "--device", device])
    about = json.loads(report)["device"]
    version = f"{crossgrad.__version__} {about['variant']}".strip()
    return {"Device": about["name"], "crossgrad": version, "Commit": _commit()}, about["variant"]


def _commit() -> str:
    with contextlib.suppress(OSError, subprocess.CalledProcessError):
        command = ["git", "describe", "--always", "--dirty"]
        return subprocess.check_output(command, cwd=Path(__file__).parent, text=True).strip()
    return "unknown"


def set_up(
    device: str, threads: int, peers: list[str], other_isa: str | None, probes: Path, seconds: float
) -> tuple[Contest, Results]:
    torch.set_grad_enabled(False)
    ours: list[Contestant] = [Crossgrad(OURS, device, threads)]
    rivals = list(_peers(peers, device, threads))
    setting, variant = describe(device)
    results = Results(device, setting | {PEERS[peer.name]: peer.version for peer in rivals})
    if device == "cpu":
        results.setting["Threads"] = str(threads)
        if other_isa := other_isa or ("avx2" if variant == "avx512" else None):
            ours.append(Crossgrad(OTHER_ISA, device, threads, other_isa))
            results.isas = [variant, other_isa]
    gc.freeze()  # This keeps the collection after each row from walking the peers' modules.
    return Contest(ours, rivals, Eager(device, threads), Copier(probes, device, threads), seconds), results


def _too_slow(case: Case, gradient: bool, results: Results) -> list[str]:
    """Return the peers that the usual run skips in this row, to save time."""
    if not usually_has_peers(case):
        return list(PEERS)
    # torch.compile takes up to a minute to compile an op on a long list.
    skipped = [Compiled.name] if case.workload.op in LIST_OPS else []
    wanted = (Case(case.workload, case.dtype, IN_CACHE), gradient)
    row = next((row for row in results.rows if (row.case, row.gradient) == wanted), None)
    if case.size != OUT_OF_CACHE or not row or not row.fastest_peer:
        return skipped
    limit = max(OUTRUN_SECONDS, OUTRUN_FACTOR * row.seconds[row.fastest_peer])
    # The page compares each training op with PyTorch eager, however slow that is.
    optional = [peer for peer in PEERS if peer != Eager.name or not case.workload.baseline(gradient)]
    return skipped + [peer for peer in optional if row.seconds.get(peer, 0) > limit]


def measure(
    contest: Contest, plan: dict[Case, list[bool]], prune: bool, results: Results, path: Path
) -> None:
    """Add the rows of `plan` to `results`, saving to `path` after each case. `prune` skips slow peers."""
    for case, directions in plan.items():
        inputs = make_inputs(case, results.device)
        for gradient in directions:
            left_out = _too_slow(case, gradient, results) if prune else []
            results.rows.append(contest.run(case, inputs, gradient, left_out))
            print(progress_line(results.rows[-1]), file=sys.stderr)
            gc.collect()
            gc.freeze()
        results.save(path)
