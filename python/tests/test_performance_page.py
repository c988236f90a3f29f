"""Tests of how `--publish` rewrites docs/performance.md, on invented results."""

import shutil

import pytest
from peers import page
from peers.cases import OUT_OF_CACHE, usual_rows
from peers.results import COPY, OURS, PEERS, SOFTMAX, Results, Row
from peers.sweep import command as sweep
from peers.sweep import results as sweep_results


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
    run.tape_arithmetic = {"add": 0.875, "exp": 0.75}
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
        "| `add` 0.88; `exp` 0.75 |",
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


@pytest.fixture
def swept():
    """Return a whole sweep at twice PyTorch's speed, in which only the first row is a cliff."""
    run = sweep_results.Results({"Threads": "2"}, [row for rows in sweep.make_plan() for row in rows])
    for row in run.rows:
        row.seconds, row.data = {OURS: 1, "pytorch": 2, "dense": 1}, 8 << 20
    run.rows[0].seconds |= {OURS: 7, "alike": 3}
    run.rows[0].scratch = 2 << 20
    return run


def test_the_sweep_rewrites_only_its_own_tables(swept, tmp_path, monkeypatch):
    old = page.PAGE.read_text()
    monkeypatch.setattr(page, "PAGE", shutil.copy(page.PAGE, tmp_path / "performance.md"))
    sweep.publish(swept)
    sweep.publish(swept)
    new = page.PAGE.read_text()
    assert new.partition(sweep.START)[0] == old.partition(sweep.START)[0]
    assert new.partition(sweep.END)[2] == old.partition(sweep.END)[2] != ""
    count, label = len(swept.rows), "copy forward, dense float32 (cache)"
    for line in (
        f"| Time over PyTorch's | 1.25 | 1 of {count} | 0.50 | 1.50, {label} |",
        f"| Time over the dense case's | 3 | 1 of {count} | 1.00 | 7.0, {label} |",
        f"| Scratch memory over data | 0.0625 | 1 of {count} | 0.00 | 0.25, {label} |",
    ):
        assert new.count(line) == 1


def test_only_a_whole_and_correct_sweep_is_fit_to_publish(swept):
    assert sweep.why_unfit(swept) is None
    swept.rows[0].wrong = True
    assert "is wrong" in sweep.why_unfit(swept)
    del swept.rows[:3]
    assert sweep.why_unfit(swept) == "3 rows are missing"
