#!/usr/bin/env python3
"""Writes a C file that holds each kernel family's fatbin or OpenCL source, as images.h describes."""

import argparse
import re
from pathlib import Path

BYTES_PER_LINE = 4096


def parts_of(path: Path, root: Path, seen: set[Path]) -> list[str]:
    """The file's text, cut at each quoted include, with that file's parts between unless it was seen.

    Build logs still name the real lines.
    """
    if path in seen:
        return []
    seen.add(path)
    name = path.relative_to(root).as_posix()
    parts = [f'#line 1 "{name}"\n']
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(keepends=True), 1):
        if include := re.match(r'#include "(.+)"', line):
            parts += [*parts_of(root / include[1], root, seen), f'#line {number + 1} "{name}"\n']
        else:
            parts[-1] += line
    return parts


def literal(data: bytes) -> str:
    """Compilers read strings many times faster than lists of numbers."""
    escapes = [f"\\{byte:03o}" for byte in range(256)]
    lines = (data[start : start + BYTES_PER_LINE] for start in range(0, len(data), BYTES_PER_LINE))
    return "\n".join('"' + "".join(escapes[byte] for byte in line) + '"' for line in lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("symbol")
    parser.add_argument("--family", nargs=3, action="append", metavar=("NAME", "FIRST_VARIANT", "FILE"))
    parser.add_argument("--source", nargs=2, type=Path, metavar=("ROOT", "DIALECT"), help="files are text")
    arguments = parser.parse_args()

    # Families share most of their source, so each distinct part is stored once.
    symbols: dict[bytes, str] = {}
    entries = []
    for name, first_variant, file in arguments.family:
        if arguments.source:
            root, dialect = (path.resolve() for path in arguments.source)
            seen: set[Path] = set()
            texts = parts_of(dialect, root, seen) + parts_of(Path(file).resolve(), root, seen)
            parts = [text.encode() for text in texts]
        else:
            parts = [Path(file).read_bytes()]
        listed = ", ".join(symbols.setdefault(part, f"part{len(symbols)}") for part in parts)
        entries.append(f'    {{"{name}", {first_variant}, {len(parts)}, (const char *[]){{{listed}}}}},\n')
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


if __name__ == "__main__":
    main()
