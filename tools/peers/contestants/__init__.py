"""A contestant is a library that is timed. Each has its own module, and implements the protocol here."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from peers.cases import Case
from peers.inputs import Inputs

# A call runs an op once, and returns its results as arrays that speak DLPack.
Call = Callable[[], Sequence[Any]]


class Contestant(Protocol):
    name: str
    version: str

    def forward(self, case: Case, inputs: Inputs) -> Call: ...

    def gradient(self, case: Case, inputs: Inputs) -> Call:
        """Run the forward pass now, untimed. Return a call that gives x_grad, and then any other gradient.

        The call for cross_entropy is the exception: it runs both passes, and gives the loss and x_grad.
        """

    def wait(self) -> None:
        """Return when all earlier calls have finished."""
