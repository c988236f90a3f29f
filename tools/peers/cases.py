"""The workloads, which are taken from real models. A case is a workload in one dtype and at one size."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

Shape = tuple[int, ...]

TINY, IN_CACHE, OUT_OF_CACHE = SIZES = ("tiny", "cache", "memory")
SIZE_BYTES = {IN_CACHE: 4 << 20, OUT_OF_CACHE: 256 << 20}
WIDTHS = {"float32": 4, "bfloat16": 2, "float16": 2, "float64": 8, "int64": 8, "complex64": 8}
# These attributes are the same in every case. FACTORS are a and b of scale_add.
SCALE, LIST_LENGTH, LIMIT, FACTORS = 0.125, 300, 1.0, (-0.01, 0.9)
LIST_OPS = ("total_norm", "clip_by_norm")


@dataclass(frozen=True)
class Workload:
    name: str
    op: Literal[
        "masked_fill",
        "masked_select",
        "softmax",
        "logcumsumexp",
        "p_norm",
        "log_softmax",
        "cross_entropy",
        "masked_softmax",
        "masked_scatter",
        "total_norm",
        "clip_by_norm",
        "scale_add",
        "copy",
    ]
    inner: Shape  # the extents of x after the first, which follows from the case's size
    tiny: Shape | None  # the shape of x at about 100 elements, or None if there is no such case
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
        takes_power = self.op == "p_norm" and self.p not in (1, 2, math.inf)
        return takes_power or self.op in ("logcumsumexp", "log_softmax", "cross_entropy")

    @property
    def has_two_gradients(self) -> bool:
        return bool(self.learned) or self.op == "masked_scatter"

    @property
    def directions(self) -> tuple[bool, ...]:
        """False stands for the op, and True for its gradient, if it has one."""
        return (False,) if self.op in (*LIST_OPS, "scale_add", "copy") else (False, True)

    def baseline(self, gradient: bool) -> Literal["softmax", "softmax_grad", "copy"] | None:
        """Return what the page's table of training ops compares this row with, if the table has the row."""
        match self.op:
            case "cross_entropy" if gradient:
                return "softmax"
            case "log_softmax" | "masked_softmax":
                return "softmax_grad" if gradient else "softmax"
            case "masked_scatter" | "total_norm" | "clip_by_norm" | "scale_add":
                return "copy"
        return None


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
    yield Workload("log-softmax-1024", "log_softmax", (1024,), None)
    for classes in (32000, 152000):
        yield Workload(f"loss-{classes}", "cross_entropy", (classes,), None)
    for heads, keys in ((12, 197), (1, 4096)):
        yield Workload(f"attention-{keys}-padding", "masked_softmax", (heads, keys, keys), None, "padding")
        yield Workload(f"attention-{keys}-causal", "masked_softmax", (heads, keys, keys), None, "causal")
    yield Workload("scatter-rows-15", "masked_scatter", (768,), None, "rows", 0.15)
    yield Workload("scatter-elements-50", "masked_scatter", (1001,), None, "elements")
    yield Workload("total-norm", "total_norm", (768,), None)
    yield Workload("clip", "clip_by_norm", (768,), None)
    yield Workload("scale-add", "scale_add", (768,), None)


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
        return (math.ceil(SIZE_BYTES[self.size] / self._slab_bytes), *self.workload.inner)

    @property
    def _slab_bytes(self) -> int:
        return WIDTHS[self.dtype] * math.prod(self.workload.inner)

    @property
    def exists(self) -> bool:
        """Whether the workload can be as small as this size."""
        return bool(self.workload.tiny) if self.size == TINY else self._slab_bytes <= SIZE_BYTES[self.size]

    @property
    def mask_shape(self) -> Shape:
        shape = self.shape
        match self.workload.mask:
            case "causal":
                return shape[-2:]
            case "padding":
                return (shape[0], *(1 for _ in shape[2:]), shape[-1])
            case "rows":
                return (*shape[:-1], 1)
        return shape

    @property
    def reduced_shape(self) -> Shape:
        """The shape of a tensor with one element for each slice along the workload's axis."""
        if self.workload.axis is None:
            return ()
        extents = list(self.shape)
        del extents[self.workload.axis]
        return tuple(extents)

    @property
    def value_shape(self) -> Shape:
        return self.shape[-1:] if self.workload.learned == "vector" else ()

    def command(self, gradient: bool) -> str:
        """Return the `crossgrad bench` command that times the same call from C."""
        workload = self.workload
        options: dict[str, object] = {"op": workload.op + "_grad" * gradient, "dtype": self.dtype}
        options["shape"] = self.shape
        flags = []
        if workload.op == "masked_softmax" and workload.mask == "causal":
            flags, options["without"] = ["--causal"], "mask"
        elif workload.mask:
            options["mask"] = self.mask_shape
            options["pattern"] = workload.mask if workload.mask in ("causal", "padding") else "random"
            options["density"] = workload.density
        elif True in workload.directions:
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
        return " ".join(["crossgrad bench", *words, *flags])


def all_cases() -> Iterator[Case]:
    """Yield every case. The size varies fastest, so that a peer can reuse its compiled code."""
    for workload in WORKLOADS.values():
        for dtype in ("float32", "bfloat16", *workload.more_dtypes):
            yield from (case for size in SIZES if (case := Case(workload, dtype, size)).exists)


def is_usual(case: Case, gradient: bool) -> bool:
    """Return whether the usual run, which is the one without --all, has this case and direction."""
    if case.size == IN_CACHE or (
        case.size == OUT_OF_CACHE and (gradient or case.workload.baseline(gradient))
    ):
        return True
    return case.dtype == "float32" and case.workload.name in REPRESENTATIVES


def usual_rows() -> Iterator[tuple[Case, bool]]:
    for case in all_cases():
        yield from ((case, each) for each in case.workload.directions if is_usual(case, each))


def usually_has_peers(case: Case) -> bool:
    """Return whether the usual run times peers on `case`. Out of cache, most in bfloat16 take too long."""
    workload = case.workload
    if case.size != OUT_OF_CACHE or case.dtype != "bfloat16":
        return True
    return workload.name in REPRESENTATIVES and workload.op != "logcumsumexp"
