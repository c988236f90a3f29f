"""What the benchmark and the sweep share of their command lines."""

import argparse
import fnmatch
import os
import sys
from collections.abc import Callable, Iterable

DIRECTIONS = {"gradient": True, "forward": False}
LISTS = "A LIST is 'none', or names separated by commas, which may have wildcards; the default is all."


def add_filter(parser: argparse.ArgumentParser, option: str, choices: Iterable[str]) -> None:
    """Add an option whose value is the list of `choices` that match its comma-separated patterns."""
    names = list(choices)

    def parse(text: str) -> list[str]:
        patterns = text.split(",") if text != "none" else []
        for pattern in patterns:
            if not fnmatch.filter(names, pattern):
                raise argparse.ArgumentTypeError(f"{pattern!r} matches none of: {', '.join(names)}")
        return [name for name in names if any(fnmatch.fnmatch(name, pattern) for pattern in patterns)]

    parser.add_argument(option, type=parse, default=names, metavar="LIST", help=", ".join(names))


def positive(kind: type) -> Callable[[str], object]:
    def number(text: str) -> object:
        if not kind(text) > 0:
            raise argparse.ArgumentTypeError(f"{text} is not positive")
        return kind(text)

    return number


def add_threads(parser: argparse.ArgumentParser) -> None:
    processors = len(os.sched_getaffinity(0))
    parser.add_argument(
        "--threads",
        type=int,
        choices=range(1, processors + 1),
        default=processors,
        metavar="N",
        help="at most one for each processor; default: %(default)s",
    )


def restart_in_fair_environment(options: argparse.Namespace, **more: str) -> None:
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
        **more,
    }
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.threads])
    if any(os.environ.get(name) != value for name, value in variables.items()):
        os.execve(sys.executable, sys.orig_argv, os.environ | variables)
