"""`enabled()`, which turns the routes on for one thread during a block."""

from contextlib import AbstractContextManager
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from crossgrad.torch._functions import masked_fill
from crossgrad.torch._install import register_kernels
from crossgrad.torch._internals import hide_from_compiler
from crossgrad.torch._library import LIBRARY
from crossgrad.torch._switch import change_depth


@hide_from_compiler
def _change_depth_in_graph(step: int) -> None:
    """A block inside a compiled function becomes two calls of this op, which act when the graph is run.

    A backend such as Inductor runs it once, to trace it. Before that, Dynamo tries each call by itself, and
    might never reach the second.
    """
    if torch._dynamo.utils.get_current_node() is None:
        register_kernels()
        change_depth(step)


LIBRARY.define("change_depth(int step) -> ()", tags=(torch.Tag.pt2_compliant_tag,))
LIBRARY.impl("change_depth", _change_depth_in_graph, "CompositeImplicitAutograd")
torch.fx.node.has_side_effect(torch.ops.crossgrad.change_depth.default)


class _Mode(TorchFunctionMode):
    """In a block, masked_fill takes a value that broadcasts, which PyTorch would refuse before any route.

    Being under a mode also makes torch.compile compile a function anew.
    """

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func is Tensor.masked_fill or func is torch.masked_fill:
            value = kwargs.get("value", args[-1] if args else None)
            if isinstance(value, Tensor) and value.dim():
                return masked_fill(*args, **kwargs)
        return func(*args, **kwargs)


class _Block(_Mode):
    @hide_from_compiler
    def __enter__(self) -> Any:
        register_kernels()
        change_depth(1)
        return super().__enter__()  # type: ignore[no-untyped-call]

    @hide_from_compiler
    def __exit__(self, *exception: Any) -> None:
        super().__exit__(*exception)  # type: ignore[no-untyped-call]
        change_depth(-1)


class _CompiledBlock:
    def __enter__(self) -> None:
        torch.ops.crossgrad.change_depth.default(1)
        torch._C._push_on_torch_function_stack(_Mode())

    def __exit__(self, *_: object) -> None:
        torch._C._pop_torch_function_stack()
        torch.ops.crossgrad.change_depth.default(-1)


@hide_from_compiler
def enabled() -> AbstractContextManager[object]:
    """Return a context manager under which this thread's calls run in crossgrad where they can.

    So do their gradients and what a checkpoint recomputes, even if `backward` is called after the block.
    """
    return _CompiledBlock() if torch.compiler.is_dynamo_compiling() else _Block()
