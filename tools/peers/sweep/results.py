"""The results of a sweep, the limits that they should keep, and their report."""

import dataclasses
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from peers.report import duration, number, table
from peers.results import OURS

# These are timed beside crossgrad. ALIKE is crossgrad writing results with PyTorch's strides, if those are
# not row-major. DENSE and TENTH are crossgrad on the dense case, and on a tenth of the data.
PYTORCH, ALIKE, DENSE, TENTH = "pytorch", "alike", "dense", "tenth"
MANY_THREADS = 64
WORST_SHOWN = 10


@dataclass
class Row:
    workload: str
    gradient: bool
    layout: str
    dtype: str
    size: str
    seconds: dict[str, float] = field(default_factory=dict)
    data: int = 0  # the bytes that the largest operand really has
    scratch: int = 0  # bytes: the larger of those on the run's threads and, but for growth, on MANY_THREADS
    wrong: bool = False  # crossgrad agrees with PyTorch neither in the dtype nor in double precision

    @property
    def label(self) -> str:
        direction = "gradient" if self.gradient else "forward"
        return f"{self.workload} {direction}, {self.layout} {self.dtype} ({self.size})"

    def over(self, baseline: str) -> float | None:
        """Return crossgrad's time over that of `baseline`, or None if that wasn't timed."""
        ours = ALIKE if baseline == PYTORCH and ALIKE in self.seconds else OURS
        return self.seconds[ours] / self.seconds[baseline] if baseline in self.seconds else None

    @property
    def scratch_share(self) -> float:
        """The scratch memory over the data, which counts as at least 1 MiB."""
        return self.scratch / max(self.data, 1 << 20)

    @property
    def is_slow(self) -> bool:
        return any(ratio.exceeds(self) for ratio in TIME_RATIOS)

    def __str__(self) -> str:
        times = ", ".join(f"{name} {duration(seconds)}" for name, seconds in self.seconds.items())
        return f"{self.label}: {times}, scratch {self.scratch >> 10:,} KiB" + ", WRONG" * self.wrong


@dataclass(frozen=True)
class Ratio:
    title: str
    of: Callable[[Row], float | None]
    limit: float

    def exceeds(self, row: Row) -> bool:
        return (self.of(row) or 0) > self.limit


TIME_RATIOS = (
    Ratio("Time over PyTorch's", lambda row: row.over(PYTORCH), 1 / 0.8),
    Ratio("Time over the dense case's", lambda row: row.over(DENSE), 3),
    Ratio("Time over that of a tenth of the data", lambda row: row.over(TENTH), 12.5),
)
RATIOS = (*TIME_RATIOS, Ratio("Scratch memory over data", lambda row: row.scratch_share, 1 / 16))


@dataclass
class Results:
    setting: dict[str, str]  # the hardware and the versions, as a table's headings and cells
    rows: list[Row] = field(default_factory=list)

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(dataclasses.asdict(self), indent=1) + "\n")

    @classmethod
    def load(cls, path: Path) -> Self:
        members = json.loads(path.read_text())
        return cls(members["setting"], [Row(**row) for row in members["rows"]])

    def _rankings(self) -> Iterator[tuple[Ratio, list[tuple[float, str]]]]:
        """Yield each ratio that was measured, with the figure and label of its rows, from the worst on."""
        for ratio in RATIOS:
            figures = [(figure, row.label) for row in self.rows if (figure := ratio.of(row)) is not None]
            if figures:
                yield ratio, sorted(figures, reverse=True)

    def summary(self) -> str:
        lines = (
            (
                ratio.title,
                f"{ratio.limit:g}",
                f"{sum(map(ratio.exceeds, self.rows))} of {len(ranked)}",
                number(ranked[len(ranked) // 2][0]),
                f"{number(ranked[0][0])}, {ranked[0][1]}",
            )
            for ratio, ranked in self._rankings()
        )
        setting = table(list(self.setting), [list(self.setting.values())])
        return table(("Ratio", "Limit", "Rows over it", "Median", "Worst"), lines) + "\n" + setting

    def worst(self) -> str:
        return "\n".join(
            table((ratio.title, "Row"), ((number(figure), label) for figure, label in ranked[:WORST_SHOWN]))
            for ratio, ranked in self._rankings()
        )

    def every_row(self) -> str:
        lines = (
            (row.label, duration(row.seconds[OURS]), *(number(ratio.of(row)) for ratio in RATIOS))
            for row in self.rows
        )
        return table(("Row", "Time", *(ratio.title for ratio in RATIOS)), lines)
