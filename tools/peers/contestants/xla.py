"""JAX under jit. A gradient is the pullback alone, with its residuals computed beforehand."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from peers.cases import Case
from peers.contestants import Call
from peers.inputs import Inputs


def _formula(case: Case, inputs: Inputs) -> Callable[..., Any]:
    """Under jit a selection needs its length in advance, so JAX alone is told it."""
    workload, selected = case.workload, inputs.out_grad.shape[:1]
    match workload.op:
        case "masked_fill":
            # The checkpoint keeps the mask from being saved at the size of x.
            return lambda mask, x, value: jax.checkpoint(jnp.where)(mask, value, x)
        case "masked_select":

            def select(mask: Any, x: Any, _: Any) -> Any:
                indices = jnp.flatnonzero(mask, size=selected[0])
                source = x if workload.mask == "rows" else x.ravel()
                return source.at[indices].get(
                    mode="promise_in_bounds", unique_indices=True, indices_are_sorted=True
                )

            return select
        case "softmax":
            return lambda _, x, __: jax.nn.softmax(x, workload.axis)
        case "logcumsumexp":
            return lambda _, x, __: jax.lax.cumlogsumexp(x, (workload.axis or 0) % x.ndim)
        case "p_norm":
            return lambda _, x, __: jnp.linalg.vector_norm(x, ord=workload.p, axis=workload.axis)


class Jax:
    name = "jax"
    version = jax.__version__

    def __init__(self, device: str, threads: int) -> None:
        """`threads` goes unused, because XLA takes its number of threads from the affinity mask."""
        jax.config.update("jax_platforms", "cpu")
        jax.config.update("jax_enable_x64", True)
        jax.config.update("jax_cpu_enable_async_dispatch", False)

    @staticmethod
    def _share(inputs: Inputs) -> list[Any]:
        return [jnp.from_dlpack(each) for each in (inputs.mask, inputs.x, inputs.value, inputs.out_grad)]

    def forward(self, case: Case, inputs: Inputs) -> Call:
        *operands, _ = self._share(inputs)
        function = jax.jit(_formula(case, inputs))
        return lambda: (function(*operands).block_until_ready(),)

    def gradient(self, case: Case, inputs: Inputs) -> Call:
        if case.dtype == "int64":
            raise TypeError("integers have no gradient")
        *operands, out_grad = self._share(inputs)
        formula = _formula(case, inputs)

        def record(mask: Any, x: Any, value: Any) -> Any:
            if case.workload.learned:
                return jax.vjp(lambda x, value: formula(mask, x, value), x, value)[1]
            return jax.vjp(lambda x: formula(mask, x, value), x)[1]

        residuals, structure = jax.tree.flatten(jax.jit(record)(*operands))
        backward = jax.jit(lambda out_grad, *saved: jax.tree.unflatten(structure, saved)(out_grad))
        return lambda: tuple([each.block_until_ready() for each in backward(out_grad, *residuals)])

    def wait(self) -> None:
        """Each call blocks until its results are ready, so there is nothing to wait for."""
