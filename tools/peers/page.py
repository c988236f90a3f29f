"""Rewrites the figures of docs/performance.md, which stand above a marker, and the page's chart."""

import textwrap
from pathlib import Path

from peers import report
from peers.cases import WORKLOADS, usual_rows
from peers.chart import COLOURS, chart
from peers.results import COPY, PEERS, Results
from peers.scorecard import gradients, mean

ROOT = Path(__file__).resolve().parents[2]
PAGE = ROOT / "docs/performance.md"
MARKER = "<!-- `./dev bench --publish` writes everything above this line. -->"


def why_unfit(results: Results) -> str | None:
    """Return what keeps `results` from standing for the whole benchmark, or None if nothing does."""
    if missing := set(usual_rows()) - {(row.case, row.gradient) for row in results.rows}:
        return f"{len(missing)} rows are missing"
    if absent := [name for name in PEERS.values() if name not in results.setting]:
        return f"it lacks {' and '.join(absent)}"
    if not (results.small_call and results.growth and results.tape_arithmetic):
        return "a probe is missing"
    return next((f"crossgrad is wrong in {row.label}" for row in results.rows if row.wrong), None)


def paragraph(text: str) -> str:
    return textwrap.fill(text, 120, break_on_hyphens=False) + "\n"


def _summary(results: Results) -> str:
    rows = gradients(results)
    leads = [f"{mean((row.against(peer) for row in rows), 1)} times {name}" for peer, name in PEERS.items()]
    return paragraph(
        f"Far out of cache, the gradients run at **{mean(row.share for row in rows)} of the speed of a "
        f"plain copy**. In and out of cache their speed is {', '.join(leads)}, and "
        f"**{mean((row.lead for row in rows), 1)} times whichever of those is fastest in each case**. "
        "These are geometric means, over the rows in which the peer ran."
    )


def _by_op(results: Results) -> str:
    lines = []
    for op in dict.fromkeys(workload.op for workload in WORKLOADS.values()):
        if rows := [row for row in gradients(results) if row.case.workload.op == op]:
            shares = [mean(row.share for row in rows if row.dtype == dtype) for dtype in COLOURS]
            lines.append([f"`{op}`", *shares, mean((row.lead for row in rows), 1)])
    heads = [f"Share of a copy, {dtype}" for dtype in COLOURS]
    return report.table(["Gradient of", *heads, "Times the fastest peer"], lines)


def _conditions(results: Results) -> str:
    speeds = [row.bytes / row.seconds[COPY] / 1e9 for row in results.rows if COPY in row.seconds]
    disagreements = sum(len(row.disagrees) for row in results.rows)
    return paragraph(
        f"The copy ran at {min(speeds):.0f} to {max(speeds):.0f} GB/s. Wherever peers ran, crossgrad "
        "agreed with one of them, or else with PyTorch in double precision. A peer disagreed "
        f"{disagreements} times."
    )


def publish(results: Results) -> None:
    """Rewrite the page and its chart. `why_unfit` must have no objection to `results`."""
    text = PAGE.read_text("utf-8")
    parts = [
        "# Performance\n",
        _summary(results),
        _by_op(results),
        "![Each gradient's share of copy speed, and its speed over the fastest peer's](performance.svg)\n",
        report.setting(results),
        _conditions(results),
        "## Training ops\n",
        paragraph(
            "These are out of cache. The softmax is crossgrad's, of the same shape and direction. The "
            "exception is `cross_entropy_grad`, which gives the loss and its gradient in one call, and is "
            "compared with the forward softmax. The last two columns are speeds over the peers' in float32."
        ),
        report.training(results),
        "## Scorecard\n",
        "The figures are for gradients, unless a line says otherwise.\n",
        report.scorecard(results),
        text[text.index(MARKER) :],
    ]
    PAGE.write_text("\n".join(parts), "utf-8")
    PAGE.with_suffix(".svg").write_text(chart(results), "utf-8")
