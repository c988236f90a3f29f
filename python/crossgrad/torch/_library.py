"""Defines the ops in `torch.ops.crossgrad`, each from a class of static methods.

A forward op saves just what PyTorch's own op saves, in the same order, needed or not.
Activation checkpointing may then run the one and recompute with the other.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import torch

Definition = TypeVar("Definition")

ops = torch.ops.crossgrad
_LIBRARY = torch.library.Library("crossgrad", "DEF")


def define(name: str, schema: str, *tags: torch.Tag) -> Callable[[Definition], Definition]:
    """`allocate` gives the outputs' shapes for tracing, and `save` and `backward` are for autograd."""
    name = f"crossgrad::{name}"

    def register(definition: Any) -> Any:
        torch.library.define(name, schema, lib=_LIBRARY, tags=(torch.Tag.pt2_compliant_tag, *tags))
        torch.library.register_kernel(name, ("cpu", "cuda"), definition.run, lib=_LIBRARY)
        torch.library.register_fake(name, definition.allocate, lib=_LIBRARY)
        torch.library.register_autograd(
            name, definition.backward, setup_context=definition.save, lib=_LIBRARY
        )
        return definition

    return register
