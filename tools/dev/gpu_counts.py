"""Prints what a PTX simulator counts for the common calls, and fails if a count is above its limit.

usage: gpu_counts.py CROSSGRAD SIMULATOR

The simulator runs a command, and logs a line of NAME=NUMBER words for each launch to $PTXSIM_STATS.
"""

import json
import math
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

SECTOR_BYTES = 32
FILL, ODD = "--op masked_fill_grad", "--op masked_fill_grad --shape 4,4,197,197"
ROWS, LONG = "--shape 512,1024 --op", "--shape 1048576 --op"


@dataclass(frozen=True)
class Call:
    name: str
    options: str  # of `crossgrad bench`
    launches: int
    # What may be read beyond the necessary bytes, for each element: a broadcast mask, or a further pass.
    allowance: float = 0
    sectors: float = 1.15
    instructions: float = math.inf
    multiprocessors: int = 4
    instructions_a_byte: float = math.inf


CALLS: tuple[Call, ...] = (
    Call("`masked_fill_grad`, both outputs, dense", f"{FILL} --shape 512,1024", 2, instructions=12),
    Call("The same, 2^22 elements", f"{FILL} --shape 4096,1024", 2, instructions=12, multiprocessors=132),
    Call("The same, causal mask", f"{FILL} --shape 8,256,256 --mask 256,256 --pattern causal", 2, 1),
    Call("The same, padding mask", f"{FILL} --shape 4,2,256,256 --mask 4,1,1,256 --pattern padding", 2, 1),
    Call("The same, row mask", f"{FILL} --shape 4,197,768 --mask 4,197,1", 2, 1),
    Call("The same, with a `[768]` value", f"{FILL} --shape 4,197,768 --mask 4,197,1 --value 768", 2, 1),
    Call("Both outputs, causal mask of 197", f"{ODD} --mask 197,197", 2, 1),
    Call("Both outputs, padding mask of 197", f"{ODD} --mask 4,1,1,197", 2, 1),
    Call("`x_grad` alone, causal mask of 197", f"{ODD} --mask 197,197 --without value_grad", 1, 1),
    Call("`x_grad` alone, padding mask of 197", f"{ODD} --mask 4,1,1,197 --without value_grad", 1, 1),
    Call("`masked_select_grad`, half true", f"{ROWS} masked_select_grad", 2),
    Call("The same, whole rows", f"{ROWS} masked_select_grad --mask 512,1", 2, instructions=36),
    Call("`softmax_grad`, one row, in two passes", f"{LONG} softmax_grad", 2, 8, multiprocessors=132),
    Call("`logcumsumexp_grad`, one row, in three", f"{LONG} logcumsumexp_grad", 5, 12, multiprocessors=132),
    Call("`softmax_grad`, rows of 16,384", "--shape 32,16384 --op softmax_grad", 1, instructions=72),
    Call("`softmax_grad`, rows of 1024", f"{ROWS} softmax_grad", 1, instructions=72),
    Call("`logcumsumexp_grad`, rows of 1024", f"{ROWS} logcumsumexp_grad", 1, instructions=96),
    Call("The same, half of them -inf", f"{ROWS} logcumsumexp_grad --fill -inf", 1, instructions=96),
    Call("`logcumsumexp_grad`, rows of 16,384", "--shape 32,16384 --op logcumsumexp_grad", 1),
    Call("`p_norm_grad`, rows of 1024", f"{ROWS} p_norm_grad", 1, instructions=48),
)

LOSS, MASKED = "--op cross_entropy_grad --shape", "--op masked_softmax"
PADDED, CAUSAL = f"{MASKED} --mask", f"{MASKED} --causal --without mask --shape"
GRADIENT, NORM = f"{MASKED}_grad --shape", "--op total_norm --shape"

# A 16-bit loss, its gradient and a 16-bit norm each take a small launch that converts them. Rows of 197
# start anywhere in a sector, so neighbouring requests ask for the same one.
TRAINING_CALLS = (
    Call("`cross_entropy_grad`, 32,000 classes", f"{LOSS} 32,32000", 4, sectors=1.5),
    Call("`cross_entropy_grad`, 152,064 classes", f"{LOSS} 8,152064", 4, sectors=1.5),
    Call("`masked_softmax`, padded rows of 197", f"{PADDED} 4,1,1,197 --shape 4,4,197,197", 1, 1, 1.65),
    Call("`masked_softmax`, padded rows of 4096", f"{PADDED} 2,1,4096 --shape 2,128,4096", 1, 1),
    Call("`masked_softmax`, causal rows of 197", f"{CAUSAL} 16,197,197", 1),
    Call("`masked_softmax`, causal rows of 1024", f"{CAUSAL} 1024,1024", 1, sectors=0.8),
    Call("`masked_softmax_grad`, rows of 197", f"{GRADIENT} 16,197,197", 1, sectors=1.25),
    Call("`masked_softmax_grad`, rows of 4096", f"{GRADIENT} 256,4096", 1),
    Call("`masked_softmax_grad`, causal rows of 1024", f"{GRADIENT} 1024,1024 --causal", 1, sectors=0.7),
    Call("`masked_scatter`, half true", f"{ROWS} masked_scatter", 2),
    Call("`masked_scatter`, whole rows", f"{ROWS} masked_scatter --mask 512,1", 2),
    Call("`total_norm`, 300 small tensors", f"{NORM} 4096,1024", 4),
    Call("`total_norm`, 300 larger tensors", f"{NORM} 16384,1024", 4),
    Call("`clip_by_norm`, 300 tensors", "--op clip_by_norm --shape 4096,1024", 4),
    Call("`scale_add`", f"{ROWS} scale_add", 1),
)

# The training ops have one budget of instructions for each necessary byte. The calls that miss it, as
# docs/performance.md says, are kept from getting worse.
BUDGET = 6
OVER_BUDGET = {
    "`masked_softmax`, padded rows of 197, bfloat16": 7.3,
    "`masked_softmax`, padded rows of 4096, bfloat16": 6.6,
    "`total_norm`, 300 small tensors, bfloat16": 6.7,
}


def in_dtype(call: Call, dtype: str) -> Call:
    name = f"{call.name}, {dtype}"
    return replace(
        call,
        name=name,
        options=f"{call.options} --dtype {dtype}",
        instructions_a_byte=OVER_BUDGET.get(name, BUDGET),
    )


CALLS += tuple(in_dtype(call, dtype) for call in TRAINING_CALLS for dtype in ("float32", "bfloat16"))


def last_call(log: str) -> list[dict[str, str]]:
    """The launches after the benchmark's last copy."""
    launches: list[dict[str, str]] = []
    for line in log.splitlines():
        kind, *words = line.split()
        if kind == "launch":
            launch = dict(word.split("=") for word in words)
            is_copy = (
                launch["kernel"].startswith("fill") and launch["read_bytes"] == launch["written_bytes"]
            )
            launches = [] if is_copy else [*launches, launch]
    return launches


def check(call: Call, command: list[str]) -> bool:
    options = call.options.split()
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        variables = {"PTXSIM_STATS": str(log), "PTXSIM_SMS": str(call.multiprocessors)}
        report = json.loads(subprocess.check_output([*command, *options], env=os.environ | variables))
        launches = last_call(log.read_text())

    def total(name: str) -> int:
        return sum(int(launch[name]) for launch in launches)

    def extents(text: str) -> int:
        return math.prod(map(int, text.split(",")))

    elements = math.prod(report["shape"])
    counted_mask = extents(options[options.index("--mask") + 1]) if "--mask" in options else 0
    necessary = report["results"][0]["bytes"] - counted_mask + call.allowance * elements
    sectors = (total("read_sectors") + total("write_sectors")) * SECTOR_BYTES / necessary
    instructions = total("instructions") / elements
    instructions_a_byte = total("instructions") / report["results"][0]["bytes"]
    groups = max(extents(launch["grid"]) for launch in launches)
    cells = (
        call.name,
        call.multiprocessors,
        groups,
        len(launches),
        f"{instructions:.1f}",
        f"{instructions_a_byte:.1f}",
        f"{sectors:.2f}",
    )
    print("|", " | ".join(map(str, cells)), "|")
    return (
        len(launches) <= call.launches
        and sectors <= call.sectors
        and instructions < call.instructions
        and instructions_a_byte <= call.instructions_a_byte
        and groups >= call.multiprocessors
    )


def main(crossgrad: str, simulator: str) -> None:
    command = [simulator, crossgrad, "bench", "--device", "cuda", "--json", "--seconds", "0.0001"]
    print("| Call | Multiprocessors | Groups | Launches | Instructions an element | A byte | Sectors |")
    print("|---|---|---|---|---|---|---|")
    if missed := [call.name for call in CALLS if not check(call, command)]:
        sys.exit("above a limit: " + "; ".join(missed))


if __name__ == "__main__":
    main(*sys.argv[1:])
