#!/usr/bin/env python3
"""Writes a C file that holds each kernel family's fatbin or OpenCL source, as images.h describes."""

import argparse
import re
from pathlib import Path

BYTES_PER_LINE = 4096


def parts_of(path: Path, root: Path, files_read: set[Path]) -> list[str]:
    """Returns the file's text, cut at each quoted include, with the included file's parts in its place.

    #line directives make build logs name the real lines. Each file's path is added to `files_read`.
    """
    files_read.add(path)
    name = path.relative_to(root).as_posix()
    parts = [f'#line 1 "{name}"\n']
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(keepends=True), 1):
        if include := re.match(r'#include "(.+)"', line):
            parts += [*parts_of(root / include[1], root, files_read), f'#line {number + 1} "{name}"\n']
        else:
            parts[-1] += line
    return parts


def literal(data: bytes) -> str:
    """Returns `data` as a C string, which compilers read many times faster than a list of numbers."""
    escapes = [f"\\{byte:03o}" for byte in range(256)]
    lines = (data[start : start + BYTES_PER_LINE] for start in range(0, len(data), BYTES_PER_LINE))
    return "\n".join('"' + "".join(escapes[byte] for byte in line) + '"' for line in lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("symbol")
    parser.add_argument("--family", nargs=2, action="append", metavar=("NAME", "FILE"))
    parser.add_argument("--source", nargs=2, type=Path, metavar=("ROOT", "DIALECT"), help="files are text")
    parser.add_argument("--depfile", type=Path, help="where to list the sources, for the build tool")
    arguments = parser.parse_args()

    # Families share most of their source, so each distinct part is stored once.
    symbols: dict[bytes, str] = {}
    entries = []
    files_read: set[Path] = set()
    for name, file in arguments.family:
        if arguments.source:
            root, dialect = (path.resolve() for path in arguments.source)
            texts = parts_of(dialect, root, files_read) + parts_of(Path(file).resolve(), root, files_read)
            parts = [text.encode() for text in texts]
        else:
            parts = [Path(file).read_bytes()]
        listed = ", ".join(symbols.setdefault(part, f"part{len(symbols)}") for part in parts)
        entries.append(f'    {{"{name}", {len(parts)}, (const char *[]){{{listed}}}}},\n')
    arrays = [
        f"static _Alignas(8) const char {name}[] =\n{literal(part)};\n" for part, name in symbols.items()
    ]

    arguments.output.write_text(
        '#include "backends/gpu/images.h"\n'
        '#pragma GCC diagnostic ignored "-Woverlength-strings"\n'
        + "".join(arrays)
        + f"const xg_gpu_image {arguments.symbol}[] = {{\n{''.join(entries)}    {{0}},\n}};\n",
        encoding="utf-8",
    )
    if arguments.depfile:
        sources = " ".join(str(path).replace(" ", "\\ ") for path in sorted(files_read))
        arguments.depfile.write_text(f"{arguments.output}: {sources}\n", encoding="utf-8")


if __name__ == "__main__":
    main()
