"""Masked, softmax, scan and norm ops with their gradients, on CPU, CUDA and OpenCL.

Every op takes NumPy arrays or anything that speaks DLPack, with any strides, and returns the kind of array
that it was given. `crossgrad.torch` has the same ops for PyTorch's autograd.
"""

from crossgrad import _native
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
from crossgrad._ops import (
    copy,
    log_softmax,
    log_softmax_grad,
    logcumsumexp,
    logcumsumexp_grad,
    masked_fill,
    masked_fill_grad,
    masked_select,
    masked_select_grad,
    p_norm,
    p_norm_grad,
    softmax,
    softmax_grad,
)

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
    "copy",
    "empty",
    "from_dlpack",
    "log_softmax",
    "log_softmax_grad",
    "logcumsumexp",
    "logcumsumexp_grad",
    "masked_fill",
    "masked_fill_grad",
    "masked_select",
    "masked_select_grad",
    "p_norm",
    "p_norm_grad",
    "softmax",
    "softmax_grad",
]

# Tracebacks and pickles should name each class by this module, and not by the private one that defines it.
for _class in (Array, Context, Error, *Error.__subclasses__()):
    _class.__module__ = __name__
