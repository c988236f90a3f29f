"""The ops of an optimizer's update, which have no gradients.

An op that writes to a tensor raises its version, so that autograd notices if it had saved the old values.
"""

import torch
from torch import Tensor
from torch.autograd.graph import increment_version

from crossgrad import _native
from crossgrad.torch._launch import launch
from crossgrad.torch._library import define, no_outputs


@define("total_norm", "(Tensor[] x, float p) -> Tensor")
class TotalNorm:
    """The list must not be empty, since it tells PyTorch the device."""

    @staticmethod
    def allocate(x: list[Tensor], p: float) -> Tensor:
        return x[0].new_empty((), dtype=torch.promote_types(x[0].dtype, torch.float32))

    @staticmethod
    def run(x: list[Tensor], p: float) -> Tensor:
        out = TotalNorm.allocate(x, p)
        launch(_native.total_norm, out, len(x), tuple(x), p, out)
        return out


@define("clip_by_norm", "(Tensor[] x, Tensor norm, float limit, Tensor(a!)[] out) -> ()")
class ClipByNorm:
    allocate = no_outputs

    @staticmethod
    def run(x: list[Tensor], norm: Tensor, limit: float, out: list[Tensor]) -> None:
        launch(_native.clip_by_norm, out[0] if out else norm, len(x), tuple(x), norm, limit, tuple(out))
        increment_version(out)


@define("scale_add", "(float a, Tensor x, float b, Tensor y, Tensor(a!) out) -> ()")
class ScaleAdd:
    allocate = no_outputs

    @staticmethod
    def run(a: float, x: Tensor, b: float, y: Tensor, out: Tensor) -> None:
        launch(_native.scale_add, out, a, x, b, y, out)
        increment_version(out)
