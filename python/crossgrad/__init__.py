"""Masked, softmax, loss, scan and norm ops with their gradients, on CPU, CUDA and OpenCL.

Every op takes NumPy arrays or anything that speaks DLPack, with any strides, and returns the kind of array
that it was given. `crossgrad.torch` has the same ops for PyTorch's autograd.
"""

from crossgrad import _native
from crossgrad._along import (
    log_softmax,
    log_softmax_grad,
    logcumsumexp,
    logcumsumexp_grad,
    masked_softmax,
    masked_softmax_grad,
    p_norm,
    p_norm_grad,
    softmax,
    softmax_grad,
)
from crossgrad._arrays import Array, array, empty, from_dlpack
from crossgrad._contexts import Context
from crossgrad._errors import (
    DeviceError,
    Error,
    InvalidArgumentError,
    OutOfMemoryError,
    UnavailableError,
    UnsupportedError,
)
from crossgrad._loss import cross_entropy, cross_entropy_grad
from crossgrad._moves import (
    copy,
    masked_fill,
    masked_fill_grad,
    masked_scatter,
    masked_scatter_grad,
    masked_select,
    masked_select_grad,
)
from crossgrad._update import clip_by_norm, scale_add, total_norm

__version__ = _native.VERSION

# Type checkers and editors need these names written out. A test holds them to the library's list of ops.
__all__ = [
    "Array",
    "Context",
    "DeviceError",
    "Error",
    "InvalidArgumentError",
    "OutOfMemoryError",
    "UnavailableError",
    "UnsupportedError",
    "array",
    "clip_by_norm",
    "copy",
    "cross_entropy",
    "cross_entropy_grad",
    "empty",
    "from_dlpack",
    "log_softmax",
    "log_softmax_grad",
    "logcumsumexp",
    "logcumsumexp_grad",
    "masked_fill",
    "masked_fill_grad",
    "masked_scatter",
    "masked_scatter_grad",
    "masked_select",
    "masked_select_grad",
    "masked_softmax",
    "masked_softmax_grad",
    "p_norm",
    "p_norm_grad",
    "scale_add",
    "softmax",
    "softmax_grad",
    "total_norm",
]

# Tracebacks and pickles should name each class by this module, and not by the private one that defines it.
for _class in (Array, Context, Error, *Error.__subclasses__()):
    _class.__module__ = __name__
