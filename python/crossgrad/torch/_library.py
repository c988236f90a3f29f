"""Defines the ops in `torch.ops.crossgrad`, each from a class of static methods.

A forward op that `enabled()` routes to saves exactly the tensors that PyTorch's own op saves, in the same
order, even those that it doesn't need. Activation checkpointing can then run crossgrad's op and recompute
it with PyTorch's.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import torch

Definition = TypeVar("Definition")

ops = torch.ops.crossgrad
_LIBRARY = torch.library.Library("crossgrad", "DEF")


def no_outputs(*_: object) -> None:
    """This is the `allocate` of an op that writes to its arguments."""


def define(name: str, schema: str, *tags: torch.Tag) -> Callable[[Definition], Definition]:
    """Return a class decorator that defines the op `name`. The class has up to four static methods.

    `run` is the kernel, and `allocate` returns its outputs uninitialized, for tracing. `save` and
    `backward` are autograd's `setup_context` and `backward`, which an op without a gradient lacks.
    """
    name = f"crossgrad::{name}"

    def register(definition: Any) -> Any:
        torch.library.define(name, schema, lib=_LIBRARY, tags=(torch.Tag.pt2_compliant_tag, *tags))
        torch.library.register_kernel(name, ("cpu", "cuda"), definition.run, lib=_LIBRARY)
        torch.library.register_fake(name, definition.allocate, lib=_LIBRARY)
        if hasattr(definition, "backward"):
            torch.library.register_autograd(
                name, definition.backward, setup_context=definition.save, lib=_LIBRARY
            )
        return definition

    return register
