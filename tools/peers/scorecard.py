"""Condenses the rows of a run into a few figures."""

import statistics
from collections.abc import Iterable, Iterator

from peers.cases import OUT_OF_CACHE, TINY
from peers.results import OTHER_ISA, Results, Row

NOT_MEASURED = "not measured"


def gradients(results: Results) -> list[Row]:
    """Return the gradients' rows, in and out of cache. A tiny case times little but Python."""
    return [row for row in results.rows if row.gradient and row.size != TINY]


def mean(figures: Iterable[float | None], digits: int = 2) -> str:
    """Return the geometric mean of the `figures` that were measured."""
    measured = [figure for figure in figures if figure is not None]
    return f"{statistics.geometric_mean(measured):.{digits}f}" if measured else NOT_MEASURED


def _mean_of_rows(figures: list[float | None]) -> str:
    count = len(figures) - figures.count(None)
    return f"{mean(figures)} over {count} rows" if count else NOT_MEASURED


def _worst(figures: Iterable[tuple[float | None, Row]]) -> str:
    measured = [(figure, row.label) for figure, row in figures if figure is not None]
    return "{:.2f}, {}".format(*min(measured)) if measured else NOT_MEASURED


def _growth(growth: dict[str, dict[str, list[float]]], quantity: str) -> float:
    """Return the largest factor by which any call's `quantity` grew. From 0 to 0 counts as 1."""
    sizes = (call[quantity] for call in growth.values())
    return max(max(large, 1e-9) / max(small, 1e-9) for small, large in sizes)


def scores(results: Results) -> Iterator[tuple[str, str]]:
    """Yield the lines of the scorecard, each as a measure and its figure."""
    large = [row for row in gradients(results) if row.size == OUT_OF_CACHE]
    yield "Share of copy speed, out of cache: geometric mean", _mean_of_rows([row.share for row in large])
    for needs_exponential, words in ((False, "without"), (True, "with")):
        rows = [row for row in large if row.case.workload.needs_exponential == needs_exponential]
        yield f"The same, {words} an exp or a power: worst", _worst((row.share, row) for row in rows)

    leads = [row.lead for row in gradients(results)]
    yield "Times the fastest peer, in and out of cache: geometric mean", _mean_of_rows(leads)
    contested = [(row.lead, row) for row in results.rows if row.size != TINY and row.lead]
    yield "The same, forward ops included: worst", _worst(contested)
    losses = sum(lead < 1 for lead, _ in contested)
    yield "Rows in which a peer is faster, forward ops included", f"{losses} of {len(contested)}"

    if results.isas:
        best, other = results.isas
        ratios = (row.against(OTHER_ISA) for row in large)
        figure = _mean_of_rows([1 / ratio for ratio in ratios if ratio])
        yield f"Speed with {other} over that with {best}, out of cache: geometric mean", figure
    if counts := results.small_call:
        figure = f"{counts['instructions']:,.0f} instructions, {counts['allocations']:g} allocations"
        yield "masked_fill_grad on 100 elements, from C", figure
    if growth := results.growth:
        figure = f"{_growth(growth, 'seconds'):.1f} and {_growth(growth, 'scratch'):.1f}"
        yield "Ten times the data: worst growth in time and in scratch memory", figure
    if shares := results.tape_arithmetic:
        figure = "; ".join(f"`{name}` {share:.2f}" for name, share in shares.items())
        yield "The tape's arithmetic in float32, out of cache: share of copy speed", figure
