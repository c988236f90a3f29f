"""What the package asks of PyTorch's dispatcher and compiler beyond their documented interfaces."""

import functools
import operator
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch._C import DispatchKey, DispatchKeySet
from torch._C._dynamo.eval_frame import _FrameAction, _FrameExecStrategy, set_code_exec_strategy
from torch.autograd import forward_ad

Function = TypeVar("Function", bound=Callable[..., Any])


def _bits(*names: str) -> int:
    sets = (DispatchKeySet(getattr(DispatchKey, name)).raw_repr() for name in names)
    return functools.reduce(operator.or_, sets)


# Any other key changes what a tensor or a call means, as sparse, negated, batched and traced ones do.
_ORDINARY = _bits(
    "BackendSelect", "ADInplaceOrView", "AutogradFunctionality", "AutocastCPU", "AutocastCUDA"
)
_DENSE = {_ORDINARY | _bits(device) for device in (["CPU"] if torch.version.hip else ["CPU", "CUDA"])}
PLAIN_TYPES = (Tensor, torch.nn.Parameter)
_has_names = getattr(Tensor, "has_names", None)  # Later versions have no named tensors.


def is_dense_call(keys: DispatchKeySet, arguments: tuple[object, ...]) -> bool:
    """Return whether the call that a kernel got with `keys` is on dense tensors of one kind of device."""
    # The dispatcher hides the key of named tensors from the ops that pass names on.
    if _has_names and any(isinstance(each, Tensor) and _has_names(each) for each in arguments):
        return False
    return keys.raw_repr() | _ORDINARY in _DENSE


def are_plain(arguments: tuple[Any, ...]) -> bool:
    """Return whether the dispatcher would do nothing for a call but autograd's reverse mode."""
    for x in arguments:
        if type(x) in PLAIN_TYPES:
            if x.is_neg() or x.is_conj() or x._is_zerotensor() or not torch._C._has_storage(x):
                return False
        elif isinstance(x, Tensor):
            return False
    return not (
        torch._C._len_torch_dispatch_stack()
        or torch._C._are_functorch_transforms_active()
        or torch._C._is_tracing()
        or torch._C._autograd._profiler_enabled()
        or forward_ad._current_level >= 0
    )


def needs_gradient(arguments: tuple[object, ...]) -> bool:
    return torch.is_grad_enabled() and torch._C._any_requires_grad(*arguments)


def has_saved_tensor_hooks() -> bool:
    """Non-reentrant checkpointing is among the users of these hooks."""
    return torch._C._autograd._top_saved_tensors_default_hooks(True) is not None


def hide_from_compiler(function: Function) -> Function:
    """Keep torch.compile from starting a graph in `function` or in what it calls, at no cost per call."""
    set_code_exec_strategy(function.__code__, _FrameExecStrategy(_FrameAction.SKIP, _FrameAction.SKIP))
    return function
