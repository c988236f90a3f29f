"""The ops for PyTorch, with autograd to any order, and a switch that sends a model's calls to them."""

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
from crossgrad.torch._loss_function import cross_entropy
from crossgrad.torch._mode import enabled

__all__ = [
    "clip_by_norm",
    "cross_entropy",
    "enabled",
    "log_softmax",
    "logcumsumexp",
    "masked_fill",
    "masked_scatter",
    "masked_select",
    "masked_softmax",
    "scale_add",
    "softmax",
    "total_norm",
    "vector_norm",
]
