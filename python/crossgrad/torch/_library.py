"""Defines the ops in `torch.ops.crossgrad`, each from a class of static methods.

An op that stands in for one of PyTorch's saves the same tensors in the same order, even those that it
doesn't need. Activation checkpointing can then run one op and recompute it with the other. The loss is the
exception, and so doesn't stand in under a checkpoint.
"""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad

from crossgrad._errors import UnsupportedError
from crossgrad.torch._internals import PLAIN_TYPES, are_plain, hide_from_compiler, needs_gradient

Definition = TypeVar("Definition")

ops = SimpleNamespace()
LIBRARY = torch.library.Library("crossgrad", "DEF")


def no_outputs(*_: object) -> None:
    """This is the `allocate` of an op that writes to its arguments."""


def _readable(x: Any) -> Any:
    """Copy a tensor that the library can't read. A gradient or a compiled call can't be left to PyTorch."""
    if type(x) not in PLAIN_TYPES or torch.compiler.is_dynamo_compiling():
        return x
    if x.layout is not torch.strided:
        return x.to_dense()
    return x.clone() if torch._C._has_storage(x) and x.data_ptr() % x.itemsize else x


def _recorder(name: str, definition: Any, forward: Callable[..., Any]) -> Callable[..., Any]:
    """Return a function that calls `forward`, and adds a node for the op to autograd's graph."""

    def record(ctx: Any, *arguments: object) -> Any:
        output = forward(*arguments)
        definition.save(ctx, arguments, output)
        ctx.set_materialize_grads(isinstance(output, tuple))
        return output

    @hide_from_compiler
    def backward(ctx: Any, *grads: Tensor | None) -> Any:
        if grads[0] is None:
            return (None,) * len(ctx.needs_input_grad)
        # As in PyTorch's own backward passes, a subclass's __torch_function__ has no say.
        with torch._C.DisableTorchFunctionSubclass():
            return definition.backward(ctx, *map(_readable, grads))

    methods = {"forward": staticmethod(record), "backward": staticmethod(backward)}
    function: Any = type(f"crossgrad_{name}_", (torch.autograd.Function,), methods)
    # Function.apply is slow, and would hand the call to torch.func, which has already had it.
    apply: Callable[..., Any] = super(torch.autograd.Function, function).apply
    return apply


class Op:
    """An op of `torch.ops.crossgrad`. Calls on plain tensors skip the dispatcher, which is slow."""

    def __init__(self, name: str, definition: Any) -> None:
        self.overload = getattr(torch.ops.crossgrad, name).default
        self.run = hide_from_compiler(definition.run)
        self._defaults = tuple(each.default_value for each in self.overload._schema.arguments)
        self._linear: tuple[int, ...] = getattr(definition, "linear", ())
        self._is_differentiable = hasattr(definition, "backward")
        self._record = _recorder(name, definition, self.run)
        self._record_dispatched = _recorder(name, definition, self._below_autograd)

    def __call__(self, *arguments: Any) -> Any:
        if self._is_differentiable and not torch.compiler.is_dynamo_compiling() and are_plain(arguments):
            return self.run_plain(arguments)
        return self.overload(*arguments)

    def run_plain(self, arguments: tuple[Any, ...]) -> Any:
        """Run the op with autograd, on tensors that need nothing else from the dispatcher."""
        if needs_gradient(arguments):
            return self._record(*arguments, *self._defaults[len(arguments) :])
        return self.run(*arguments)

    def _below_autograd(self, *arguments: Any) -> Any:
        # A node's forward pass turns both kinds of derivative off, but an outer torch.func needs them.
        with (
            torch.enable_grad(),
            forward_ad._set_fwd_grad_enabled(True),
            torch._C._AutoDispatchBelowAutograd(),
        ):
            return self.overload(*arguments)

    @hide_from_compiler
    def device_kernel(self, *arguments: Any) -> Any:
        # An op without a gradient may write to its arguments, which a copy would hide.
        return self.run(*(map(_readable, arguments) if self._is_differentiable else arguments))

    @hide_from_compiler
    def autograd_kernel(self, *arguments: Any) -> Any:
        arguments += self._defaults[len(arguments) :]
        if forward_ad._current_level >= 0:
            duals = {i: forward_ad.unpack_dual(x) for i, x in enumerate(arguments) if isinstance(x, Tensor)}
            if any(dual.tangent is not None for dual in duals.values()):
                return self._with_tangents(arguments, duals)
        if self._is_differentiable and needs_gradient(arguments):
            with enable_single_level_autograd_function():
                return self._record_dispatched(*arguments)
        with torch._C._AutoDispatchBelowAutograd():
            return self.overload(*arguments)

    def _with_tangents(self, arguments: tuple[Any, ...], duals: dict[int, Any]) -> Any:
        """The tangent of a linear op is the op of the tangents. No other op has a rule."""
        primals, tangents = list(arguments), list(arguments)
        for index, (primal, tangent) in duals.items():
            if index in self._linear:
                primals[index] = primal
                tangents[index] = torch.zeros_like(primal) if tangent is None else tangent
            elif tangent is not None:
                raise UnsupportedError(f"{self.overload.name()} has no rule for forward-mode autograd")
        primal, tangent = self.overload(*primals), self.overload(*tangents)
        if isinstance(primal, Tensor):
            return forward_ad.make_dual(primal, tangent)
        return tuple(map(forward_ad.make_dual, primal, tangent))


def define(name: str, schema: str, *tags: torch.Tag) -> Callable[[Definition], Definition]:
    """Return a class decorator that defines the op `name`. The class has up to four static methods.

    `run` is the kernel, and `allocate` returns its outputs uninitialized, for tracing. `save` and
    `backward` are autograd's `setup_context` and `backward`, which an op without a gradient lacks. The
    tuple `linear` has the positions of the arguments in which the op is jointly linear, if there are any.
    """

    def register(definition: Any) -> Any:
        LIBRARY.define(name + schema, tags=(torch.Tag.pt2_compliant_tag, *tags))
        op = Op(name, definition)
        setattr(ops, name, op)
        LIBRARY.impl(name, op.device_kernel, "CPU")
        LIBRARY.impl(name, op.device_kernel, "CUDA")
        LIBRARY.impl(name, op.autograd_kernel, "Autograd")
        torch.library.register_fake(op.overload, definition.allocate, lib=LIBRARY)
        return definition

    return register
