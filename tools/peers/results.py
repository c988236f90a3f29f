"""The results of a run, as they are kept in results.json."""

import dataclasses
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from peers.cases import WORKLOADS, Case

# SOFTMAX is crossgrad's softmax of the same shape, or its gradient, where that is a row's baseline.
OURS, OTHER_ISA, COPY, SOFTMAX = "crossgrad", "other-isa", "copy", "softmax"
PEERS = {"pytorch": "PyTorch", "compile": "torch.compile", "jax": "JAX", "paddle": "PaddlePaddle"}


@dataclass
class Row:
    """A row holds the results of one case in one direction. Its dictionaries are keyed by contestant."""

    workload: str
    dtype: str
    size: str
    gradient: bool
    bytes: int  # that the call must read and write
    seconds: dict[str, float] = field(default_factory=dict)
    unable: dict[str, str] = field(default_factory=dict)  # the error of a peer that can't run the case
    left_out: list[str] = field(default_factory=list)  # the peers that were skipped to save time
    disagrees: dict[str, float] = field(default_factory=dict)  # the relative difference from crossgrad
    faults: dict[str, float] = field(default_factory=dict)  # the fewest page faults in a call, if many
    wrong: bool = False  # crossgrad agrees with no peer, nor with PyTorch in double precision

    @property
    def case(self) -> Case:
        return Case(WORKLOADS[self.workload], self.dtype, self.size)

    @property
    def label(self) -> str:
        return f"{self.workload} {self.dtype} {'gradient' if self.gradient else 'forward'} ({self.size})"

    @property
    def fastest_peer(self) -> str | None:
        return min(
            (peer for peer in PEERS if peer in self.seconds), key=self.seconds.__getitem__, default=None
        )

    def against(self, contestant: str | None) -> float | None:
        """Return crossgrad's speed over that of `contestant`, or None if that one wasn't timed."""
        return self.seconds[contestant] / self.seconds[OURS] if contestant in self.seconds else None

    @property
    def share(self) -> float | None:
        """crossgrad's speed as a fraction of the copy's."""
        return self.against(COPY)

    @property
    def over_softmax(self) -> float | None:
        """crossgrad's time over that of its softmax of the same shape."""
        return self.seconds[OURS] / self.seconds[SOFTMAX] if SOFTMAX in self.seconds else None

    @property
    def lead(self) -> float | None:
        """crossgrad's speed over the fastest peer's."""
        return self.against(self.fastest_peer)


@dataclass
class Results:
    device: str
    setting: dict[str, str]  # the hardware and the versions, as a table's headings and cells
    isas: list[str] | None = None  # crossgrad's instruction set and the other one, if two were compared
    rows: list[Row] = field(default_factory=list)
    small_call: dict[str, float] | None = None  # from probes.small_call
    growth: dict[str, dict[str, list[float]]] | None = None  # from probes.growth
    tape_arithmetic: dict[str, float] | None = None  # from probes.tape_arithmetic

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(dataclasses.asdict(self), indent=1) + "\n")

    @classmethod
    def load(cls, path: Path) -> Self:
        members = json.loads(path.read_text())
        return cls(**members | {"rows": [Row(**row) for row in members["rows"]]})
