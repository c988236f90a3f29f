"""The command line of ./dev bench sweep."""

import argparse
import itertools
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from peers import page
from peers.options import DIRECTIONS, LISTS, add_filter, add_threads, positive, restart_in_fair_environment
from peers.sweep.cases import DTYPES, GROWTH, LAYOUTS, SIZES, WORKLOADS
from peers.sweep.results import Results, Row

START = "<!-- `./dev bench sweep --publish` writes the tables from here on. -->\n"
END = "<!-- The sweep's tables end here. -->"


def _library(folder: str) -> Path:
    library = Path(folder, "libcrossgrad.so").resolve()
    if not library.is_file():
        raise argparse.ArgumentTypeError(f"there is no libcrossgrad.so in {folder}")
    return library


def add_parser(make: Callable[..., argparse.ArgumentParser]) -> None:
    parser = make(
        "sweep",
        help="look for layouts that are slow or take too much memory; it has its own --help",
        description="Runs every op and gradient on the cpu in several layouts, beside PyTorch and beside "
        "crossgrad's own dense case. It prints each row as it goes, and then the ten worst of each ratio.",
        epilog=f"{LISTS} The size 'growth' is timed beside a tenth of itself, in float32 alone. The exit "
        "status is 1 if a result of crossgrad's is wrong. Any Python with PyTorch and crossgrad can run "
        "a part: PYTHONPATH=tools python -m peers sweep --build build --threads 1 --cases 'norm*' "
        "--layouts narrow --sizes cache",
    )
    add_filter(parser, "--cases", WORKLOADS)
    add_filter(parser, "--layouts", LAYOUTS)
    add_filter(parser, "--dtypes", DTYPES)
    add_filter(parser, "--sizes", SIZES)
    add_filter(parser, "--directions", DIRECTIONS)
    add_threads(parser)
    add = parser.add_argument
    add(
        "--build",
        type=_library,
        metavar="FOLDER",
        help="use the libcrossgrad.so in this folder; default: that of the Python package",
    )
    add(
        "--seconds",
        type=positive(float),
        default=0.01,
        help="the time for each contestant in each row; default: %(default)s",
    )
    add(
        "--output",
        type=Path,
        metavar="FOLDER",
        help="for sweep.json and sweep.md; default: build/bench/results",
    )
    add("--report", action="store_true", help="measure nothing: write the report again from sweep.json")
    add("--publish", action="store_true", help="rewrite the sweep's tables in docs/performance.md")


def make_plan(
    cases: Iterable[str] = WORKLOADS,
    layouts: Iterable[str] = LAYOUTS,
    dtypes: Iterable[str] = DTYPES,
    sizes: Iterable[str] = SIZES,
    directions: Iterable[str] = DIRECTIONS,
) -> Iterator[list[Row]]:
    """Yield the rows to measure, in groups that share their operands. Those in cache come first."""
    wanted = {DIRECTIONS[name] for name in directions}
    for size, dtype, layout, name in itertools.product(sizes, dtypes, layouts, cases):
        gradients = [gradient for gradient in WORKLOADS[name].directions if gradient in wanted]
        if gradients and (size != GROWTH or dtype == "float32"):
            yield [Row(name, gradient, layout, dtype, size) for gradient in gradients]


def why_unfit(results: Results) -> str | None:
    """Return what keeps `results` from standing for the whole sweep, or None if nothing does."""
    if missing := {row.label for rows in make_plan() for row in rows} - {row.label for row in results.rows}:
        return f"{len(missing)} rows are missing"
    return next((f"crossgrad is wrong in {row.label}" for row in results.rows if row.wrong), None)


def publish(results: Results) -> None:
    text = page.PAGE.read_text("utf-8")
    before, after = text[: text.index(START)], text[text.index(END) :]
    page.PAGE.write_text(f"{before}{START}\n{results.summary()}\n{after}", "utf-8")


def main(options: argparse.Namespace) -> int:
    saved = options.output / "sweep.json"
    if not options.report:
        filters = (options.cases, options.layouts, options.dtypes, options.sizes, options.directions)
        if not (plan := list(make_plan(*filters))):
            sys.exit("./dev bench sweep: the filters leave nothing")
        restart_in_fair_environment(
            options, **({"LD_PRELOAD": str(options.build)} if options.build else {})
        )
        from peers.sweep import run  # This loads PyTorch, which is slow and must follow the restart.

        options.output.mkdir(parents=True, exist_ok=True)
        run.measure(plan, options.threads, options.seconds).save(saved)
    elif not saved.is_file():
        sys.exit(f"./dev bench sweep: there are no results in {options.output}")
    results = Results.load(saved)
    wrong = "".join(f"\n**crossgrad is wrong** in {row.label}\n" for row in results.rows if row.wrong)
    verdict = f"{results.worst()}\n{results.summary()}{wrong}"
    saved.with_suffix(".md").write_text(f"# ./dev bench sweep\n\n{verdict}\n{results.every_row()}", "utf-8")
    print(verdict, f"Every row is in {saved.with_suffix('.md')}", sep="\n")
    if options.publish:
        if reason := why_unfit(results):
            sys.exit(f"./dev bench sweep: --publish needs a whole and correct run, but {reason}")
        publish(results)
    return int(bool(wrong))
