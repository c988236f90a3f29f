"""Decides whether a backward pass may overwrite the logits.

Autograd refuses a saved tensor whose version has changed. The checks here cover what that misses.
"""

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

from crossgrad._errors import UnsupportedError
from crossgrad.torch._internals import has_saved_tensor_hooks


def _may_overlap_itself(x: Tensor) -> bool:
    reach = 0
    for stride, extent in sorted(zip(x.stride(), x.shape, strict=True)):
        if extent > 1 and stride <= reach:
            return x.numel() > 0
        reach += stride * (extent - 1)
    return False


def _is_saved_by_its_producer(base: Tensor) -> bool:
    """Hooks and compiled code save memory under a version of its own, so this compares the memory."""
    node = base.grad_fn
    slots = tree_leaves([getattr(node, name) for name in dir(node) if name.startswith("_raw_saved_")])
    saved = [each for each in tree_leaves([slot.data for slot in slots]) if type(each) is Tensor]
    dense = [each for each in saved if each.layout == torch.strided]
    return any(each.untyped_storage() is base.untyped_storage() for each in dense)


def check_overwrite(x: Tensor) -> None:
    """Raise RuntimeError if writing over `x` could spoil a result without an error from autograd."""
    if not hasattr(torch._C._autograd.SavedTensor, "data"):
        raise UnsupportedError("overwrite_input needs PyTorch 2.10 or later, to see what a node has saved")
    base = x if x._base is None else x._base
    if x.is_leaf or base.is_leaf:
        reason = "it is a leaf, such as a parameter, or a view of one"
    elif _may_overlap_itself(x):
        reason = f"its elements may share memory, with shape {tuple(x.shape)} and strides {x.stride()}"
    elif has_saved_tensor_hooks():
        reason = "checkpointing or other hooks for saved tensors hide who else needs it"
    elif _is_saved_by_its_producer(base):
        reason = f"{type(base.grad_fn).__name__} has saved it for its own gradient"
    else:
        return
    raise RuntimeError(f"cross_entropy can't overwrite its input: {reason}")
