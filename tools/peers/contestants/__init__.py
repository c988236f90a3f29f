"""A contestant is a library that is timed. Each has its own module, and implements the protocol here."""

from collections.abc import Callable
from typing import Any, Protocol

from peers.cases import Case
from peers.inputs import Inputs

# A call runs an op once, and returns its results as arrays that speak DLPack.
Call = Callable[[], tuple[Any, ...]]


class Contestant(Protocol):
    name: str
    version: str

    def forward(self, case: Case, inputs: Inputs) -> Call: ...

    def gradient(self, case: Case, inputs: Inputs) -> Call:
        """Run the forward pass now, untimed. Return a call that gives x_grad, and then any value_grad."""

    def wait(self) -> None:
        """Return when all earlier calls have finished."""
