"""What every contestant offers. Each has a module of its own, imported only if it takes part."""

from collections.abc import Callable
from typing import Any, Protocol

from peers.cases import Case
from peers.inputs import Inputs

# Runs an op once, and returns its results as arrays that speak DLPack.
Call = Callable[[], tuple[Any, ...]]


class Contestant(Protocol):
    name: str
    version: str

    def forward(self, case: Case, inputs: Inputs) -> Call: ...

    def gradient(self, case: Case, inputs: Inputs) -> Call:
        """Does now whatever belongs to the forward pass. The call gives x_grad, then any value_grad."""

    def wait(self) -> None:
        """Returns when the calls so far have finished."""
