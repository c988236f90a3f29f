"""The ops for PyTorch, with autograd to any order, and switches that send its own calls to them."""

from crossgrad.torch._enabled import enabled
from crossgrad.torch._functions import (
    clip_by_norm,
    log_softmax,
    logcumsumexp,
    masked_fill,
    masked_scatter,
    masked_select,
    masked_softmax,
    scale_add,
    softmax,
    total_norm,
    vector_norm,
)
from crossgrad.torch._install import install, uninstall
from crossgrad.torch._loss_function import cross_entropy
from crossgrad.torch._report import report

__all__ = [
    "clip_by_norm",
    "cross_entropy",
    "enabled",
    "install",
    "log_softmax",
    "logcumsumexp",
    "masked_fill",
    "masked_scatter",
    "masked_select",
    "masked_softmax",
    "report",
    "scale_add",
    "softmax",
    "total_norm",
    "uninstall",
    "vector_norm",
]
