"""Checks that each folder includes and calls only the folders that it is allowed to.

usage: layers.py BUILD_FOLDER

Includes are read from the sources, and calls from the symbols of the objects in the build folder.
"""

import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path


def stack(folder: str, *layers: str) -> list[list[str]]:
    """Each layer is one or more prefixes of paths in the folder, with spaces between them."""
    return [[folder + prefix for prefix in layer.split()] for layer in layers]


# Within one of these stacks, a layer may use only itself and the layers before it.
STACKS = (
    stack("runtime/", "core/", "device/", "tensor/", "context/", "dispatch/", "autodiff/")
    + stack("", "ops/"),
    stack(
        "backends/cpu/",
        "common.h float_mode.h",
        "simd/",
        "kernels/",
        "cpu.h isa. threads/",
        "strided/",
        "primitives/ masked/",
        "slices/",
        "scaling/",
        "backend.c",
    ),
    stack("backends/", "gpu/", "cuda/"),
    stack("backends/", "gpu/", "opencl/"),
    stack("tools/", "conformance/", "command/", "peers/"),
    stack("", "python/"),
    stack("", "examples/"),
)

# Everything may use the headers in include/, and so the public functions and those of platform.h.
FOUNDATION = ("include/", "runtime/platform/")

# The tests may use anything. So may the list of built-in backends, the runtime's one way to them.
UNRESTRICTED = ("tests/", "backends/builtin.")
SEAM = "xg_builtin_backends"


def height(path: str, layers: list[list[str]]) -> int | None:
    return next((i for i, layer in enumerate(layers) if path.startswith(tuple(layer))), None)


def may_use(user: str, used: str) -> bool:
    if user.startswith(UNRESTRICTED) or used.startswith(FOUNDATION):
        return True
    # A backend's table is declared beside the list.
    if user.startswith("backends/") and used == "backends/builtin.h":
        return True
    heights = [(height(user, layers), height(used, layers)) for layers in STACKS]
    return any(upper is not None and lower is not None and lower <= upper for upper, lower in heights)


def output_of(*command: str | Path) -> list[str]:
    return subprocess.check_output(command, text=True).splitlines()


def wrong_includes(sources: set[str]) -> Iterator[str]:
    for user in sorted(sources):
        for used in re.findall(r'^#\s*include "(.+)"', Path(user).read_text(), re.MULTILINE):
            if used in sources and not may_use(user, used):
                yield f"{user} includes {used}"
            elif ".." in used:
                yield f"{user} includes {used}, which is not a path from the root"


def wrong_calls(sources: set[str], build: Path) -> Iterator[str]:
    public = {
        line.split()[0] for line in output_of("nm", "-DP", "--defined-only", build / "libcrossgrad.so")
    }
    definers: dict[str, set[str]] = {}
    uses: set[tuple[str, str]] = set()
    for command in json.loads((build / "compile_commands.json").read_text()):
        source, compiled = (build / command["file"]).resolve(), build / command["output"]
        name = source.relative_to(Path.cwd()).as_posix() if source.is_relative_to(Path.cwd()) else ""
        if name not in sources or name.startswith("tests/") or not compiled.exists():
            continue
        for symbol, kind, *_ in map(str.split, output_of("nm", "-gP", compiled)):
            if kind == "U":
                uses.add((name, symbol))
            else:
                definers.setdefault(symbol, set()).add(name)
    for user, symbol in sorted(uses):
        is_app = user.startswith(("tools/", "python/", "examples/"))
        if symbol == SEAM or symbol not in definers or (is_app and symbol in public):
            continue
        if not any(may_use(user, used) for used in definers[symbol]):
            yield f"{user} uses {symbol} of {min(definers[symbol])}"


def ops_in_engine(sources: set[str]) -> Iterator[str]:
    for source in sorted(sources):
        if source.startswith("backends/cpu/slices/") and "XG_OP_" in Path(source).read_text():
            yield f"{source} names an op"


def main(build: str) -> None:
    sources = set(output_of("git", "ls-files", "*.[ch]", "*.cpp"))
    faults = [*wrong_includes(sources), *wrong_calls(sources, Path(build)), *ops_in_engine(sources)]
    if faults:
        sys.exit("\n".join(["These go against the layers of docs/architecture.md:", *faults]))
    print(f"layers: {len(sources)} files keep to them")


if __name__ == "__main__":
    main(*sys.argv[1:])
