"""Counts the calls that ran in crossgrad, and those that were left to PyTorch."""

from collections import Counter, defaultdict
from dataclasses import dataclass

# The library's reasons quote shapes, so an op could have any number of them.
_MAX_REASONS = 16

ran: defaultdict[str, int] = defaultdict(int)
_left: defaultdict[str, Counter[str]] = defaultdict(Counter)


@dataclass(frozen=True)
class Report:
    """`ran` counts calls by crossgrad's op. `left` counts them by PyTorch's op, and then by the reason."""

    ran: dict[str, int]
    left: dict[str, dict[str, int]]

    def __str__(self) -> str:
        ran = [f"{count:8}  {op}" for op, count in self.ran.items()]
        left = [
            f"{count:8}  {op}: {why}" for op, counts in self.left.items() for why, count in counts.items()
        ]
        nothing = ["    none"]
        return "\n".join(["Ran in crossgrad:", *(ran or nothing), "Left to PyTorch:", *(left or nothing)])


def count_left(op: str, reason: str) -> None:
    counts = _left[op]
    counts[reason if reason in counts or len(counts) < _MAX_REASONS else "other reasons"] += 1


def report(*, reset: bool = False) -> Report:
    """Return what this process's calls have done since the last `reset`. Print it to read it."""
    made = Report(dict(sorted(ran.items())), {op: dict(counts) for op, counts in sorted(_left.items())})
    if reset:
        ran.clear()
        _left.clear()
    return made
