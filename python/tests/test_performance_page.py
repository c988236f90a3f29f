"""Tests of how `./dev bench --publish` rewrites docs/performance.md, on invented results."""

import shutil

import pytest
from peers import page
from peers.cases import OUT_OF_CACHE, usual_rows
from peers.results import COPY, OURS, PEERS, SOFTMAX, Results, Row


@pytest.fixture
def results():
    """Return a whole run, in which crossgrad has half the speed of a copy and thrice that of any peer."""
    run = Results("cpu", dict.fromkeys(PEERS.values(), "1.0"))
    for case, gradient in usual_rows():
        seconds = {OURS: 2} | dict.fromkeys(PEERS, 6) | ({COPY: 1} if case.size == OUT_OF_CACHE else {})
        if case.workload.baseline(gradient) in ("softmax", "softmax_grad"):
            seconds[SOFTMAX] = 1.6
        run.rows.append(Row(case.workload.name, case.dtype, case.size, gradient, 10**10, seconds))
    run.small_call = {"instructions": 1000, "allocations": 0}
    run.growth = {"call": {"seconds": [1, 9], "scratch": [0, 0]}}
    return run


def test_the_figures_change_and_the_method_stays(results, tmp_path, monkeypatch):
    method = page.PAGE.read_text().partition(page.MARKER)[2]
    monkeypatch.setattr(page, "PAGE", shutil.copy(page.PAGE, tmp_path / "performance.md"))
    page.publish(results)
    figures, _, rest = page.PAGE.read_text().partition(page.MARKER)
    assert rest == method != ""
    for figure in ("**0.50 of", "**3.0 times", "| 0.50 | 0.50 |", "10 to 10 GB/s", "| 9.0 and 1.0 |"):
        assert figure in " ".join(figures.split())
    for line in (
        "| `cross_entropy_grad` | loss-152000 | 1.25 | 1.25 | 3.0 | 3.0 |",
        "| `masked_softmax` | attention-4096-causal | 1.25 | 1.25 |",
        "| `masked_softmax_grad` | attention-197-padding | 1.25 | 1.25 |",
        "| `clip_by_norm` | clip | 0.50 | 0.50 |",
    ):
        assert figures.count(line) == 1
    assert (tmp_path / "performance.svg").read_text().startswith("<svg")


def test_only_a_whole_and_correct_run_is_fit_to_publish(results):
    assert page.why_unfit(results) is None
    results.rows[0].wrong = True
    assert "is wrong" in page.why_unfit(results)
    results.growth = None
    assert "probe" in page.why_unfit(results)
    del results.setting["JAX"]
    assert "JAX" in page.why_unfit(results)
    del results.rows[:2]
    assert page.why_unfit(results) == "2 rows are missing"
