"""Produces one row of results. Each contestant warms up, is checked against crossgrad, and is timed."""

import dataclasses
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from peers.cases import OUT_OF_CACHE, Case
from peers.contestants import Call, Contestant
from peers.inputs import Inputs, necessary_bytes
from peers.results import COPY, SOFTMAX, Row
from peers.timing import FEW_FAULTS, Copier, Timer, batch_of, take_turns

# These leave room for the peers' rounding. The conformance suite holds crossgrad to far tighter bounds.
TOLERANCES = {
    "bfloat16": 3e-2,
    "float16": 4e-3,
    "float32": 1e-4,
    "complex64": 1e-4,
    "float64": 1e-10,
    "int64": 0,
}
CHUNK = 1 << 18


def _distance(ours: Tensor, theirs: Tensor) -> float:
    """Return |ours - theirs| / |ours| in the 2-norm. Working in chunks keeps temporaries in the cache."""
    if ours.numel() != theirs.numel():
        return math.inf
    error = total = 0.0
    wide = torch.promote_types(ours.dtype, torch.float32)
    for a, b in zip(ours.reshape(-1).split(CHUNK), theirs.reshape(-1).split(CHUNK), strict=True):
        a = a.to(wide)
        difference = a - b.to(wide)
        error += float(torch.vdot(difference, difference).real)
        total += float(torch.vdot(a, a).real)
    if error == 0:
        return 0
    return math.sqrt(error / total) if total and math.isfinite(error / total) else math.inf


def distance(ours: Sequence[Any], theirs: Sequence[Any]) -> float:
    """Return the largest relative distance between two calls' results."""
    return max(
        _distance(torch.from_dlpack(a), torch.from_dlpack(b)) for a, b in zip(ours, theirs, strict=True)
    )


def prepare(contestant: Contestant, case: Case, inputs: Inputs, gradient: bool) -> Call:
    return (contestant.gradient if gradient else contestant.forward)(case, inputs)


def _in_double(inputs: Inputs) -> Inputs:
    def widen(tensor: Tensor) -> Tensor:
        is_data = tensor.dtype == inputs.x.dtype
        return tensor.to(torch.promote_types(tensor.dtype, torch.float64)) if is_data else tensor

    return Inputs(widen(inputs.x), inputs.mask, widen(inputs.other), widen(inputs.out_grad))


def is_wrong(
    results: Sequence[Any], referee: Contestant, case: Case, inputs: Inputs, gradient: bool
) -> bool:
    """Return whether `results` differ from those of `referee` in double precision."""
    exact = prepare(referee, case, _in_double(inputs), gradient)()
    return distance(results, exact) > TOLERANCES[case.dtype]


def _reason(error: Exception) -> str:
    """Return the first sentence of the message of `error`, cut to fit in a table."""
    first_line = str(error).strip().partition("\n")[0]
    return re.split(r"(?<=\w\w)\.\s", first_line)[0][:120] or type(error).__name__


@dataclass
class Contest:
    ours: list[Contestant]  # crossgrad, and then crossgrad with another instruction set, if any
    peers: list[Contestant]
    referee: Contestant  # runs in double precision when no peer agrees with crossgrad
    copier: Copier
    seconds: float  # the time for each contestant in a row

    def _softmax_timers(self, case: Case, inputs: Inputs, gradient: bool) -> list[Timer]:
        """Return a timer for the row's baseline, if that is a softmax. It shares the row's input."""
        baseline, ours = case.workload.baseline(gradient), self.ours[0]
        if baseline not in ("softmax", "softmax_grad"):
            return []
        plain = dataclasses.replace(case, workload=dataclasses.replace(case.workload, op="softmax"))
        call = prepare(ours, plain, inputs, baseline == "softmax_grad")
        call()
        return [Timer(batch_of(call, ours.wait))]

    def run(self, case: Case, inputs: Inputs, gradient: bool, left_out: list[str]) -> Row:
        row = Row(
            case.workload.name, case.dtype, case.size, gradient, necessary_bytes(case, inputs, gradient)
        )
        softmaxes = self._softmax_timers(case, inputs, gradient)
        calls = {each: prepare(each, case, inputs, gradient) for each in self.ours}
        for call in calls.values():
            call()
        expected = calls[self.ours[0]]()
        row.left_out = left_out
        peers = [peer for peer in self.peers if peer.name not in left_out]
        for peer in peers:
            try:
                call = prepare(peer, case, inputs, gradient)
                results = call()
            except Exception as error:
                row.unable[peer.name] = _reason(error)
                continue
            calls[peer] = call
            if (difference := distance(expected, results)) > TOLERANCES[case.dtype]:
                row.disagrees[peer.name] = difference
            del results
        if len(row.unable) + len(row.disagrees) == len(peers) > 0:
            row.wrong = is_wrong(expected, self.referee, case, inputs, gradient)
        del expected

        timers = {each: Timer(batch_of(call, each.wait)) for each, call in calls.items()}
        copies = [Timer(way) for way in self.copier.batches(row.bytes)] if case.size == OUT_OF_CACHE else []
        rivals = [timers[peer] for peer in peers if peer in timers]
        take_turns([timers[each] for each in self.ours] + softmaxes + copies, rivals, self.seconds)
        row.seconds = {each.name: timer.best for each, timer in timers.items()}
        row.faults = {
            each.name: timer.faults for each, timer in timers.items() if timer.faults > FEW_FAULTS
        }
        for name, baselines in ((COPY, copies), (SOFTMAX, softmaxes)):
            if baselines:
                row.seconds[name] = min(timer.best for timer in baselines)
        return row
