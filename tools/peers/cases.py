"""The workloads, which are taken from real models. A case is a workload in one dtype and at one size."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

Shape = tuple[int, ...]

TINY, IN_CACHE, OUT_OF_CACHE = SIZES = ("tiny", "cache", "memory")
SIZE_BYTES = {IN_CACHE: 4 << 20, OUT_OF_CACHE: 256 << 20}
WIDTHS = {"float32": 4, "bfloat16": 2, "float16": 2, "float64": 8, "int64": 8, "complex64": 8}


@dataclass(frozen=True)
class Workload:
    name: str
    op: Literal["masked_fill", "masked_select", "softmax", "logcumsumexp", "p_norm"]
    inner: Shape  # the extents of x after the first, which follows from the case's size
    tiny: Shape | None  # the shape of x at about 100 elements, or None if the workload can't be that small
    mask: Literal["causal", "padding", "rows", "elements"] | None = None
    density: float = 0.5  # the fraction of a random mask that is true
    learned: Literal["scalar", "vector"] | None = (
        None  # the form of masked_fill's value, if it has a gradient
    )
    axis: int | None = -1
    p: float = 2
    more_dtypes: tuple[str, ...] = ()  # beside float32 and bfloat16

    @property
    def needs_exponential(self) -> bool:
        """Whether the gradient takes an exp or a power of each element."""
        return self.op == "logcumsumexp" or (self.op == "p_norm" and self.p not in (1, 2, math.inf))


def _workloads() -> Iterator[Workload]:
    yield Workload("fill-causal", "masked_fill", (512, 512), (4, 5, 5), "causal", more_dtypes=("float16",))
    yield Workload("fill-padding", "masked_fill", (6, 197, 197), (2, 2, 5, 5), "padding")
    yield Workload("fill-token", "masked_fill", (197, 768), (2, 5, 10), "rows", 0.15, "vector")
    yield Workload(
        "fill-random",
        "masked_fill",
        (1001,),
        (4, 25),
        "elements",
        0.5,
        "scalar",
        more_dtypes=("complex64",),
    )
    for percent in (1, 15, 50, 99):
        yield Workload(f"select-rows-{percent}", "masked_select", (768,), (20, 5), "rows", percent / 100)
    for percent in (1, 15, 50, 99):
        name, more = f"select-elements-{percent}", ("int64",) if percent == 50 else ()
        yield Workload(name, "masked_select", (1001,), (4, 25), "elements", percent / 100, more_dtypes=more)
    yield Workload("softmax-3", "softmax", (3,), (33, 3))
    yield Workload("softmax-197", "softmax", (197,), (1, 197))
    yield Workload("softmax-1024", "softmax", (1024,), None, more_dtypes=("float16", "float64"))
    yield Workload("softmax-50257", "softmax", (50257,), None)
    yield Workload("softmax-channels", "softmax", (21, 65, 65), (2, 3, 4, 4), axis=1)
    yield Workload("scan-rows", "logcumsumexp", (1001,), (4, 25))
    yield Workload("scan-leading", "logcumsumexp", (1001,), (25, 4), axis=0)
    yield Workload("scan-long", "logcumsumexp", (), (101,))
    for p in (1, 2, 3, math.inf):
        more = ("float64",) if p == 2 else ()
        yield Workload(f"norm-{p}-rows", "p_norm", (1001,), (4, 25), p=p, more_dtypes=more)
        yield Workload(f"norm-{p}-whole", "p_norm", (1001,), (4, 25), p=p, axis=None)


WORKLOADS = {workload.name: workload for workload in _workloads()}
# The usual run takes only these workloads where it has no time for all.
REPRESENTATIVES = (
    "fill-causal",
    "fill-random",
    "select-rows-15",
    "select-elements-50",
    "softmax-3",
    "softmax-197",
    "scan-rows",
    "norm-2-rows",
)


@dataclass(frozen=True)
class Case:
    workload: Workload
    dtype: str
    size: str

    @property
    def shape(self) -> Shape:
        if self.size == TINY:
            assert self.workload.tiny
            return self.workload.tiny
        slab = WIDTHS[self.dtype] * math.prod(self.workload.inner)
        return (math.ceil(SIZE_BYTES[self.size] / slab), *self.workload.inner)

    @property
    def mask_shape(self) -> Shape:
        shape = self.shape
        match self.workload.mask:
            case "causal":
                return shape[-2:]
            case "padding":
                return (shape[0], 1, 1, shape[-1])
            case "rows":
                return (*shape[:-1], 1)
        return shape

    @property
    def value_shape(self) -> Shape:
        return self.shape[-1:] if self.workload.learned == "vector" else ()

    def command(self, gradient: bool) -> str:
        """Return the `crossgrad bench` command that times the same call from C."""
        workload = self.workload
        options: dict[str, object] = {"op": workload.op + "_grad" * gradient, "dtype": self.dtype}
        options["shape"] = self.shape
        if workload.mask:
            options["mask"] = self.mask_shape
            options["pattern"] = workload.mask if workload.mask in ("causal", "padding") else "random"
            options["density"] = workload.density
        else:
            options["axis"] = "all" if workload.axis is None else workload.axis
        if workload.op == "p_norm":
            options["p"] = workload.p
        if workload.learned == "vector":
            options["value"] = self.value_shape
        if workload.op == "masked_fill" and gradient and not workload.learned:
            options["without"] = "value_grad"
        words = (
            f"--{name} {','.join(map(str, v)) if isinstance(v, tuple) else v}"
            for name, v in options.items()
        )
        return " ".join(["crossgrad bench", *words])


def all_cases() -> Iterator[Case]:
    """Yield every case. The size varies fastest, so that a peer can reuse its compiled code."""
    for workload in WORKLOADS.values():
        for dtype in ("float32", "bfloat16", *workload.more_dtypes):
            yield from (Case(workload, dtype, size) for size in SIZES if size != TINY or workload.tiny)


def is_usual(case: Case, gradient: bool) -> bool:
    """Return whether the usual run, which is the one without --all, has this case and direction."""
    if case.size == IN_CACHE or (case.size == OUT_OF_CACHE and gradient):
        return True
    return case.dtype == "float32" and case.workload.name in REPRESENTATIVES


def usually_has_peers(case: Case) -> bool:
    """Return whether the usual run times peers on `case`. Out of cache, most in bfloat16 take too long."""
    workload = case.workload
    if case.size != OUT_OF_CACHE or case.dtype != "bfloat16":
        return True
    return workload.name in REPRESENTATIVES and workload.op != "logcumsumexp"
