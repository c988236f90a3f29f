"""The targets, and how a run stands against each."""

import statistics
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from peers.cases import OUT_OF_CACHE, TINY
from peers.results import OTHER_ISA, Results, Row

Figure = Callable[[Row], float | None]

# Ten times the data may cost this many times as much, which leaves room for noise.
MOST_GROWTH = 12


@dataclass
class Score:
    measure: str
    target: str
    figure: str = "not measured"
    holds: bool | None = None
    misses: tuple[Row, ...] = ()


def _figures(rows: Iterable[Row], figure: Figure) -> list[tuple[float, Row]]:
    pairs = ((value, row) for row in rows if (value := figure(row)) is not None)
    return sorted(pairs, key=lambda pair: pair[0])


def _mean(measure: str, target: float, rows: Iterable[Row], figure: Figure) -> Score:
    score = Score(f"{measure}: geometric mean", f"{target:g}")
    if figures := _figures(rows, figure):
        mean = statistics.geometric_mean(value for value, _ in figures)
        score.figure, score.holds = f"{mean:.2f} over {len(figures)} rows", mean >= target
    return score


def _worst(measure: str, target: float, rows: Iterable[Row], figure: Figure) -> Score:
    score = Score(f"{measure}: worst", f"{target:g}")
    if figures := _figures(rows, figure):
        score.misses = tuple(row for value, row in figures if value < target)
        score.holds = not score.misses
        score.figure = f"{figures[0][0]:.2f}, {figures[0][1].label}"
        if score.misses:
            score.figure += f"; {len(score.misses)} of {len(figures)} rows miss"
    return score


def _share(row: Row) -> float | None:
    return row.share


def _lead(row: Row) -> float | None:
    return row.lead


def _small_call(results: Results) -> Score:
    score = Score("Instructions in masked_fill_grad on 100 elements, from C", "under 2,000; no allocation")
    if counts := results.small_call:
        score.figure = f"{counts['instructions']:,.0f}; {counts['allocations']:g} allocations"
        score.holds = counts["instructions"] < 2000 and counts["allocations"] == 0
    return score


def _isas(results: Results, rows: list[Row]) -> Score:
    def other_over_best(row: Row) -> float | None:
        ratio = row.against(OTHER_ISA)
        return 1 / ratio if ratio else None

    best, other = results.isas or ("avx512", "avx2")
    return _mean(f"{other} against {best}, out of cache", 0.8, rows, other_over_best)


def _growth(results: Results) -> Score:
    score = Score(
        "Ten times the data: worst growth in time and in scratch memory", f"at most {MOST_GROWTH}"
    )
    if results.growth:
        time, scratch = (
            max(max(call[kind][1], 1e-9) / max(call[kind][0], 1e-9) for call in results.growth.values())
            for kind in ("seconds", "scratch")
        )
        score.figure, score.holds = f"{time:.1f} and {scratch:.1f}", max(time, scratch) <= MOST_GROWTH
    return score


def scores(results: Results) -> Iterator[Score]:
    rows = [row for row in results.rows if row.size != TINY]
    gradients = [row for row in rows if row.gradient]
    large = [row for row in gradients if row.size == OUT_OF_CACHE]
    yield _mean("Share of copy speed, out of cache", 0.85, large, _share)
    if results.device != "cpu":
        yield _worst("Times PyTorch", 1, gradients, _lead)
        return

    def named(prefix: str) -> list[Row]:
        return [row for row in gradients if row.workload.startswith(prefix)]

    heavy = [row for row in large if row.case.workload.needs_exponential]
    yield _worst("The same, without an exp or a power", 0.5, (r for r in large if r not in heavy), _share)
    yield _worst("The same, with one", 0.25, heavy, _share)
    yield _mean("Times the fastest peer, in and out of cache", 4, gradients, _lead)
    yield _worst("The same, forward ops included", 1, rows, _lead)
    yield _worst(
        "masked_fill_grad with value_grad, random mask, times the fastest peer",
        6,
        named("fill-random"),
        _lead,
    )
    yield _worst(
        "masked_select_grad, random mask, times PyTorch",
        10,
        named("select-elements"),
        lambda row: row.against("pytorch"),
    )
    yield _worst("logcumsumexp_grad along rows, times the fastest peer", 40, named("scan-rows"), _lead)
    yield _small_call(results)
    yield _isas(results, large)
    yield _growth(results)
