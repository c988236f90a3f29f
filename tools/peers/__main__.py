"""The command line of ./dev bench."""

import argparse
import fnmatch
import os
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from peers import page, probes, report
from peers.cases import SIZES, WIDTHS, WORKLOADS, Case, all_cases, is_usual
from peers.results import PEERS, Results

DIRECTIONS = {"gradient": True, "forward": False}
PROBES = ("small-call", "growth")


def _add_filter(parser: argparse.ArgumentParser, option: str, choices: Iterable[str]) -> None:
    """Add an option whose value is the list of `choices` that match its comma-separated patterns."""
    names = list(choices)

    def parse(text: str) -> list[str]:
        patterns = text.split(",") if text != "none" else []
        for pattern in patterns:
            if not fnmatch.filter(names, pattern):
                raise argparse.ArgumentTypeError(f"{pattern!r} matches none of: {', '.join(names)}")
        return [name for name in names if any(fnmatch.fnmatch(name, pattern) for pattern in patterns)]

    parser.add_argument(option, type=parse, default=names, metavar="LIST", help=", ".join(names))


def _positive(kind: type) -> Callable[[str], object]:
    def number(text: str) -> object:
        if not kind(text) > 0:
            raise argparse.ArgumentTypeError(f"{text} is not positive")
        return kind(text)

    return number


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "./dev bench",
        description="Measures crossgrad against a copy and against its peers.",
        epilog="A LIST is 'none', or names separated by commas, which may have wildcards; the default "
        "is all. The exit status is 1 if a result of crossgrad's is wrong.",
    )
    _add_filter(parser, "--cases", WORKLOADS)
    _add_filter(parser, "--dtypes", WIDTHS)
    _add_filter(parser, "--sizes", SIZES)
    _add_filter(parser, "--directions", DIRECTIONS)
    _add_filter(parser, "--peers", PEERS)
    _add_filter(parser, "--probes", PROBES)
    add, processors = parser.add_argument, len(os.sched_getaffinity(0))
    add("--all", action="store_true", help="leave out no row and no slow peer, which takes much longer")
    add("--device", choices=("cpu", "cuda:0"), help="default: cpu, and then the GPU if there is one")
    add("--threads", type=_positive(int), default=processors, help="default: %(default)s")
    add("--isa", help="also time crossgrad with this instruction set; default: avx2, beside avx512")
    add(
        "--seconds",
        type=_positive(float),
        default=0.2,
        help="the time for each contestant in each row; default: %(default)s",
    )
    add("--output", type=Path, metavar="FOLDER", help="default: build/bench/results")
    add("--report", action="store_true", help="measure nothing: write the report again from results.json")
    add("--publish", action="store_true", help="rewrite the figures and the chart of docs/performance.md")
    add("--work", type=Path, required=True, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.threads > processors:
        parser.error(f"--threads: this process has only {processors} processors")
    if options.publish and options.device not in (None, "cpu"):
        parser.error("--publish: the page has only the cpu's figures")
    options.output = options.output or options.work / "results"
    return options


def restart_in_fair_environment(options: argparse.Namespace) -> None:
    """Restart this program with the variables below, which malloc and the thread pools read on loading."""
    variables = {
        # With these, a new output reuses memory that is already mapped, and all get huge pages alike.
        "MALLOC_MMAP_MAX_": "0",
        "MALLOC_TRIM_THRESHOLD_": str(1 << 40),
        "MALLOC_ARENA_MAX": "1",
        "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
        # OpenMP's threads spin from one call to the next, but not for the usual 200 ms afterwards.
        "KMP_BLOCKTIME": "1",
        "OMP_NUM_THREADS": str(options.threads),
        "TORCHINDUCTOR_CACHE_DIR": str(options.work / "inductor"),
        "JAX_COMPILATION_CACHE_DIR": str(options.work / "xla"),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.threads])
    if any(os.environ.get(name) != value for name, value in variables.items()):
        os.execve(sys.executable, sys.orig_argv, os.environ | variables)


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
        run.measure(contest, make_plan(options), not options.all, results, folders[-1] / "results.json")
        results.setting["Minutes"] = f"{(time.monotonic() - start) / 60:.1f}"
        results.save(folders[-1] / "results.json")
    return folders


def main() -> int:
    options = parse_options()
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
