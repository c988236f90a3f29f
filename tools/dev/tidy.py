"""Runs clang-tidy once on each of the project's C and C++ files that a build folder compiles.

usage: tidy.py BUILD_FOLDER [--full]

Without --full, the static analyzer follows a tenth as many paths through each function.
"""

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SHALLOW = [f"--extra-arg={word}" for word in ("-Xclang", "-analyzer-config", "-Xclang", "max-nodes=20000")]


def first_commands(build: Path) -> dict[Path, dict[str, str]]:
    """Returns one command for each source, however often it is compiled, and none for generated files."""
    commands: dict[Path, dict[str, str]] = {}
    for command in json.loads((build / "compile_commands.json").read_text()):
        source = (build / command["file"]).resolve()
        if build not in source.parents:
            commands.setdefault(source, command)
    return commands


def tidy(database: str, source: Path) -> bool:
    arguments = ["-p", database, "--quiet", "--extra-arg=-Wno-unknown-warning-option", str(source)]
    arguments += [] if sys.argv[2:] == ["--full"] else SHALLOW
    run = subprocess.run(["clang-tidy", *arguments], capture_output=True, text=True, check=False)
    if run.returncode:
        print(run.stdout or run.stderr, flush=True)
    return run.returncode == 0


def main() -> int:
    commands = first_commands(Path(sys.argv[1]).resolve())
    with tempfile.TemporaryDirectory() as database, ThreadPoolExecutor(os.cpu_count()) as pool:
        Path(database, "compile_commands.json").write_text(json.dumps(list(commands.values())))
        clean = sum(pool.map(lambda source: tidy(database, source), commands))
    print(f"clang-tidy: {clean} of {len(commands)} files are clean")
    return 0 if commands and clean == len(commands) else 1


if __name__ == "__main__":
    sys.exit(main())
