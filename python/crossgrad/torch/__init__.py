"""The ops for PyTorch, with autograd to any order, and a switch that sends a model's calls to them."""

from crossgrad.torch._functions import (
    log_softmax,
    logcumsumexp,
    masked_fill,
    masked_select,
    softmax,
    vector_norm,
)
from crossgrad.torch._mode import enabled

__all__ = [
    "enabled",
    "log_softmax",
    "logcumsumexp",
    "masked_fill",
    "masked_select",
    "softmax",
    "vector_norm",
]
