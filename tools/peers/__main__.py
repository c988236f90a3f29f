"""The command line of ./dev bench."""

import argparse
import sys
import time
from pathlib import Path

from peers import page, probes, report
from peers.cases import SIZES, WIDTHS, WORKLOADS, Case, all_cases, is_usual
from peers.options import DIRECTIONS, LISTS, add_filter, add_threads, positive, restart_in_fair_environment
from peers.results import PEERS, Results
from peers.sweep import command as sweep

PROBES = ("small-call", "growth", "tape")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "./dev bench",
        description="Measures crossgrad against a copy and against its peers.",
        epilog=f"{LISTS} The exit status is 1 if a result of crossgrad's is wrong.",
    )
    add_filter(parser, "--cases", WORKLOADS)
    add_filter(parser, "--dtypes", WIDTHS)
    add_filter(parser, "--sizes", SIZES)
    add_filter(parser, "--directions", DIRECTIONS)
    add_filter(parser, "--peers", PEERS)
    add_filter(parser, "--probes", PROBES)
    add_threads(parser)
    add = parser.add_argument
    add("--all", action="store_true", help="leave out no row and no slow peer, which takes much longer")
    add("--device", choices=("cpu", "cuda:0"), help="default: cpu, and then the GPU if there is one")
    add("--isa", help="also time crossgrad with this instruction set; default: avx2, beside avx512")
    add(
        "--seconds",
        type=positive(float),
        default=0.2,
        help="the time for each contestant in each row; default: %(default)s",
    )
    add("--output", type=Path, metavar="FOLDER", help="default: build/bench/results")
    add("--report", action="store_true", help="measure nothing: write the report again from results.json")
    add("--publish", action="store_true", help="rewrite the figures and the chart of docs/performance.md")
    add("--work", type=Path, default=page.ROOT / "build/bench", help=argparse.SUPPRESS)
    sweep.add_parser(parser.add_subparsers(dest="command", metavar="[sweep]").add_parser)
    options = parser.parse_args()
    if options.publish and options.device not in (None, "cpu"):
        parser.error("--publish: the page has only the cpu's figures")
    options.output = options.output or options.work / "results"
    return options


def make_plan(options: argparse.Namespace) -> dict[Case, list[bool]]:
    """Return the cases to run, each with its directions: False for forward, and True for the gradient."""
    plan = {}
    for case in all_cases():
        if (
            case.workload.name in options.cases
            and case.dtype in options.dtypes
            and case.size in options.sizes
        ):
            directions = [DIRECTIONS[name] for name in options.directions]
            directions = [gradient for gradient in directions if gradient in case.workload.directions]
            if chosen := [gradient for gradient in directions if options.all or is_usual(case, gradient)]:
                plan[case] = chosen
    return plan


def measure(options: argparse.Namespace) -> list[Path]:
    """Run the benchmark, and return the folders that hold the results, one for each device."""
    from peers import run  # This loads PyTorch, which is slow and must follow the restart.

    programs, folders = options.work / "build/tools/peers", []
    for device in [options.device] if options.device else run.devices():
        folders.append(options.output / device.partition(":")[0])
        folders[-1].mkdir(parents=True, exist_ok=True)
        start = time.monotonic()
        contest, results = run.set_up(
            device, options.threads, options.peers, options.isa, programs, options.seconds
        )
        if device == "cpu":
            results.small_call = probes.small_call(programs) if "small-call" in options.probes else None
            results.growth = probes.growth(programs) if "growth" in options.probes else None
            results.tape_arithmetic = probes.tape_arithmetic(programs) if "tape" in options.probes else None
        run.measure(contest, make_plan(options), not options.all, results, folders[-1] / "results.json")
        results.setting["Minutes"] = f"{(time.monotonic() - start) / 60:.1f}"
        results.save(folders[-1] / "results.json")
    return folders


def main() -> int:
    options = parse_options()
    if options.command:
        return sweep.main(options)
    if options.report:
        folders = [path.parent for path in options.output.glob("*/results.json")]
        if not folders:
            sys.exit(f"./dev bench: there are no results in {options.output}")
    else:
        if not make_plan(options) and options.cases:
            sys.exit("./dev bench: the filters leave nothing of the usual run; try --all")
        restart_in_fair_environment(options)
        folders = measure(options)
    wrong = False
    for folder in folders:
        results = Results.load(folder / "results.json")
        print(report.write(results, folder), f"The table and the chart are in {folder}", sep="\n")
        wrong |= any(row.wrong for row in results.rows)
        if options.publish and results.device == "cpu":
            if reason := page.why_unfit(results):
                sys.exit(f"./dev bench: --publish needs a whole and correct run, but {reason}")
            page.publish(results)
    return int(wrong)


if __name__ == "__main__":
    sys.exit(main())
