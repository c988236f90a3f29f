"""The extension in python/native.

An operand is a View, a NumPy array, a DLPack capsule, an array with DLPack's C exchange API, or None.
"""

from collections.abc import Callable
from typing import Protocol, Self

import numpy as np

import crossgrad

VERSION: str
MAX_RANK: int
SCAN_EXCLUSIVE: int
SCAN_REVERSE: int
SOFTMAX_CAUSAL: int
LOSS_MEAN: int
LOSS_IGNORE: int
# This maps the name of every op in the library to the names of the dtypes that it takes.
OP_DTYPES: dict[str, list[str]]

class Allocator(Protocol):
    # The address must be aligned to 256 bytes.
    def allocate(self, size: int, stream: int, /) -> int: ...
    def release(self, address: int, /) -> None: ...

class Context:
    # A nonzero `openmp` is the address of a GOMP_parallel function, whose threads then do the work.
    def __new__(
        cls,
        device: str | None,
        threads: int = 0,
        memory_limit: int = 0,
        *,
        openmp: int = 0,
        cache: bool = True,
        allocator: Allocator = ...,
    ) -> Self: ...
    @property
    def device(self) -> str: ...
    @property
    def threads(self) -> int: ...
    def synchronize(self) -> None: ...
    def trim(self) -> None: ...
    def _stream(self) -> int: ...
    def _set_stream(self, stream: int, /) -> None: ...

class View:
    @classmethod
    def _allocate(
        cls, context: Context, shape: tuple[int, ...], dtype: np.dtype | str, on_host: bool = False, /
    ) -> Self: ...
    # The new view has the class, context and dtype of this one.
    def _allocate_like(self, shape: tuple[int, ...], /) -> Self: ...
    # This returns None unless all `operands` but None are of exactly this class, and share one context.
    @classmethod
    def _common_context(cls, operands: tuple[object, ...], /) -> crossgrad.Context | None: ...
    # The new view shares the memory of the operand `owner`, and keeps it alive.
    @classmethod
    def _borrow(cls, context: Context, owner: object, /) -> Self: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def device(self) -> str: ...
    @property
    def context(self) -> crossgrad.Context: ...
    @property
    def _dtype_name(self) -> str: ...
    # This returns a DLPack capsule. `copied` tells the consumer that it gets a copy of what it asked for.
    def _export(self, versioned: bool, copied: bool, /) -> object: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...

def backend_variable() -> str: ...

# Each op of include/internal/op_list.h is a function of a Context and the arguments that are listed there.
# A list of tensors, a norm's axes, and a struct of options without its size are tuples.
def __getattr__(op: str) -> Callable[..., None]: ...
