"""Writes the full report of a run, as Markdown."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from peers.cases import IN_CACHE, OUT_OF_CACHE, TINY, WORKLOADS
from peers.chart import COLOURS, chart
from peers.results import COPY, OURS, PEERS, SOFTMAX, Results, Row
from peers.scorecard import scores

INITIALS = dict(zip(PEERS, "ECJP", strict=True))
TIMED = (OURS, SOFTMAX, COPY, *PEERS)


def table(heads: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(cells)} |\n" for cells in [heads, ["---"] * len(heads), *lines])


def duration(seconds: float) -> str:
    scale, unit = (1e6, "µs") if seconds < 1e-3 else (1e3, "ms")
    return f"{number(seconds * scale)} {unit}"


def number(value: float | None) -> str:
    return "" if value is None else f"{value:.{2 if value < 2 else 1 if value < 20 else 0}f}"


def _time_of(row: Row, contestant: str) -> str:
    """Return the cell for `contestant`: its time, with ≠ if its result differs, or why it has none."""
    if contestant not in row.seconds:
        return "unable" if contestant in row.unable else "left out" if contestant in row.left_out else ""
    doubt = contestant in row.disagrees or (contestant == OURS and row.wrong)
    return duration(row.seconds[contestant]) + " ≠" * doubt


def _lead(row: Row | None) -> str:
    if not row or not row.fastest_peer:
        return ""
    return f"{number(row.lead)} {INITIALS[row.fastest_peer]}"


def progress_line(row: Row) -> str:
    times = (f"{name} {time}" for name in TIMED if (time := _time_of(row, name)))
    return f"{row.label}: {', '.join(times)}"


def setting(results: Results) -> str:
    return table(list(results.setting), [list(results.setting.values())])


def scorecard(results: Results) -> str:
    return table(("Measure", "Figure"), scores(results))


def training(results: Results) -> str:
    """Return the tables of the training ops out of cache, each against a baseline timed with it."""
    groups: dict[tuple[str, bool], dict[str, Row]] = {}
    for row in results.rows:
        if row.size == OUT_OF_CACHE and row.case.workload.baseline(row.gradient):
            groups.setdefault((row.workload, row.gradient), {})[row.dtype] = row

    def against(title: str, figure: Callable[[Row], float | None]) -> str:
        lines = []
        for (name, gradient), rows in groups.items():
            single = rows.get("float32")
            leads = (single.against("pytorch"), single.lead) if single else (None, None)
            figures = [figure(rows[dtype]) if dtype in rows else None for dtype in COLOURS]
            if any(figures):
                call = f"`{WORKLOADS[name].op}{'_grad' * gradient}`"
                lines.append([call, name, *map(number, [*figures, *leads])])
        return table((title, "Case", *COLOURS, "Times PyTorch", "Times the fastest peer"), lines)

    return "\n".join(
        [
            against("Time over softmax's", lambda row: row.over_softmax),
            against("Share of copy speed", lambda row: None if row.over_softmax else row.share),
        ]
    )


def _every_case(results: Results) -> str:
    found = {(row.workload, row.dtype, row.gradient, row.size): row for row in results.rows}

    def lines() -> Iterator[list[str]]:
        for workload, dtype in dict.fromkeys((row.workload, row.dtype) for row in results.rows):
            large = found.get((workload, dtype, True, OUT_OF_CACHE))
            cells = [
                workload,
                dtype,
                *((_time_of(large, OURS), number(large.share)) if large else ("", "")),
            ]
            for gradient in (True, False):
                cells += [
                    _lead(found.get((workload, dtype, gradient, size)))
                    for size in (OUT_OF_CACHE, IN_CACHE, TINY)
                ]
            yield cells

    heads = (
        "Case",
        "Dtype",
        "Time",
        "Share",
        "Gradient: memory",
        "cache",
        "tiny",
        "Forward: memory",
        "cache",
        "tiny",
    )
    return (
        "Time and share of copy speed are the gradient's, out of cache. The other columns are\n"
        "crossgrad's speed over that of the fastest peer: PyTorch eager (E), torch.compile (C),\n"
        "JAX (J) or PaddlePaddle (P).\n\n"
    ) + table(heads, lines())


def _growth(results: Results) -> str:
    lines = (
        (name, *map(duration, call["seconds"]), *(f"{size / 1024:,.0f} KiB" for size in call["scratch"]))
        for name, call in (results.growth or {}).items()
    )
    return table(("Call", "Time, 256 MiB", "Ten times", "Scratch, 256 MiB", "Ten times"), lines)


def _exceptions(results: Results) -> str:
    reasons = Counter((peer, reason) for row in results.rows for peer, reason in row.unable.items())
    lines = [
        (PEERS[peer], f"unable in {count} rows", reason)
        for (peer, reason), count in sorted(reasons.items())
    ]
    for row in results.rows:
        lines += [
            (PEERS[peer], f"differs by {error:.1e}", row.label) for peer, error in row.disagrees.items()
        ]
        lines += [
            (PEERS.get(name, name), f"{count} page faults", row.label) for name, count in row.faults.items()
        ]
    return table(("Contestant", "What", "Detail"), lines)


def _times(results: Results) -> str:
    lines = (
        (row.label, *(_time_of(row, name) for name in TIMED), f"`{row.case.command(row.gradient)}`")
        for row in results.rows
    )
    return table(("Row", OURS, SOFTMAX, COPY, *PEERS.values(), "The same call from C"), lines)


def write(results: Results, folder: Path) -> str:
    """Write results.md and chart.svg in `folder`, and return the scorecard for printing."""
    verdict = scorecard(results)
    verdict += "".join(f"\n**crossgrad is wrong** in {row.label}\n" for row in results.rows if row.wrong)
    sections = {
        "Setting": setting(results),
        "Scorecard": verdict,
        "Training ops": training(results),
        "Every case": "![Chart](chart.svg)\n\n" + _every_case(results),
        "Growth": _growth(results),
        "Exceptions": _exceptions(results),
        "All times": _times(results),
    }
    text = "".join(f"\n## {title}\n\n{body}" for title, body in sections.items())
    (folder / "results.md").write_text(f"# ./dev bench on {results.device}\n{text}", "utf-8")
    (folder / "chart.svg").write_text(chart(results), "utf-8")
    return verdict
