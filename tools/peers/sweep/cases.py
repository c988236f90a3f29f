"""The sweep's workloads, layouts and sizes."""

import dataclasses
import math
from dataclasses import dataclass

from peers.cases import IN_CACHE, OUT_OF_CACHE, SIZE_BYTES, Case, Shape, Workload

DTYPES = ("float32", "bfloat16")
# GROWTH is a size that is timed beside a tenth of itself, in float32 alone.
GROWTH, GROWTH_FACTOR = "growth", 10
SIZES = {IN_CACHE: SIZE_BYTES[IN_CACHE], OUT_OF_CACHE: 64 << 20, GROWTH: GROWTH_FACTOR * (48 << 20)}


@dataclass(frozen=True)
class Layout:
    inner: Shape  # the extents of x after the first
    order: tuple[int, ...] = ()  # the axes from the outermost in memory, unless that is row-major
    axis: int = -1  # that a model would normalise along
    gap: int = 0  # the elements that are skipped after each row
    expanded: bool = False  # The first axis has stride 0.
    dense_inner: Shape | None = None  # of the dense case, if that has another shape

    def strides(self, shape: Shape) -> Shape:
        strides, step = [0] * len(shape), 1
        for place, axis in enumerate(reversed(self.order or range(len(shape)))):
            strides[axis] = 0 if self.expanded and axis == 0 else step
            step *= shape[axis] + (self.gap if place == 0 else 0)
        return tuple(strides)

    @property
    def dense(self) -> "Layout":
        return Layout(self.dense_inner or self.inner, axis=self.axis)


LAYOUTS = {
    "dense": Layout((1024,)),
    "transposed": Layout((1024,), order=(1, 0)),
    "channels-last": Layout((21, 32, 32), order=(0, 2, 3, 1), axis=1),
    "sliced": Layout((1023,), gap=1),
    "swapped-heads": Layout((12, 128, 64), order=(0, 2, 1, 3)),
    "expanded": Layout((1024,), expanded=True),
    "narrow": Layout((3,), dense_inner=(16,)),
}

# A layout gives each of these its shape, and its own axis in place of -1. masked_softmax keeps the last.
WORKLOADS = {
    workload.name: workload
    for workload in (
        Workload("copy", "copy", (), None),
        Workload("fill-elements", "masked_fill", (), None, "elements", learned="scalar"),
        Workload("fill-rows", "masked_fill", (), None, "rows", 0.15, "vector"),
        Workload("select-elements", "masked_select", (), None, "elements"),
        Workload("select-rows", "masked_select", (), None, "rows", 0.02),
        Workload("scatter-elements", "masked_scatter", (), None, "elements"),
        Workload("softmax", "softmax", (), None),
        Workload("softmax-leading", "softmax", (), None, axis=0),
        Workload("log-softmax", "log_softmax", (), None),
        Workload("attention", "masked_softmax", (), None, "padding"),
        Workload("loss", "cross_entropy", (), None),
        Workload("scan", "logcumsumexp", (), None),
        Workload("norm", "p_norm", (), None),
        Workload("norm-leading", "p_norm", (), None, axis=0),
        Workload("norm-whole", "p_norm", (), None, axis=None),
        Workload("total-norm", "total_norm", (), None),
        Workload("clip", "clip_by_norm", (), None),
        Workload("scale-add", "scale_add", (), None),
    )
}


@dataclass(frozen=True)
class SweepCase(Case):
    layout: Layout
    bytes: int  # of x, as if it were dense

    @property
    def shape(self) -> Shape:
        return (math.ceil(self.bytes / self._slab_bytes), *self.workload.inner)

    @property
    def gradient_cancels(self) -> bool:
        """Whether x_grad is 0 but for rounding, so that its relative error means nothing."""
        return self.layout.expanded and (self.workload.op, self.workload.axis) == ("softmax", 0)


def make_case(name: str, layout: Layout, dtype: str, size: str) -> SweepCase:
    workload = WORKLOADS[name]
    axis = layout.axis if workload.axis == -1 and workload.op != "masked_softmax" else workload.axis
    workload = dataclasses.replace(workload, inner=layout.inner, axis=axis)
    return SweepCase(workload, dtype, size, layout, SIZES[size])
