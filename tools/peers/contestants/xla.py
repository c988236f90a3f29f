"""JAX under jit. A gradient is the pullback alone, with its residuals computed beforehand."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from peers.cases import FACTORS, LIMIT, SCALE, Case
from peers.contestants import Call
from peers.inputs import Inputs

INDEXING = {"mode": "promise_in_bounds", "unique_indices": True, "indices_are_sorted": True}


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
                return source.at[indices].get(**INDEXING)

            return select
        case "softmax":
            return lambda _, x, __: jax.nn.softmax(x, workload.axis)
        case "logcumsumexp":
            return lambda _, x, __: jax.lax.cumlogsumexp(x, (workload.axis or 0) % x.ndim)
        case "p_norm":
            return lambda _, x, __: jnp.linalg.vector_norm(x, ord=workload.p, axis=workload.axis)
        case "log_softmax":
            return lambda _, x, __: jax.nn.log_softmax(x, workload.axis)
        case "cross_entropy":
            return lambda _, x, labels: jnp.mean(jax.nn.logsumexp(x, -1) - x[jnp.arange(len(x)), labels])
        case "masked_softmax":
            return lambda mask, x, _: jax.nn.softmax(jax.checkpoint(jnp.where)(mask, -jnp.inf, x * SCALE))
        case "masked_scatter":

            def scatter(mask: Any, x: Any, source: Any) -> Any:
                target = x if workload.mask == "rows" else x.ravel()
                places = target.at[jnp.flatnonzero(mask, size=len(source))]
                return places.set(source, **INDEXING).reshape(x.shape)

            return scatter
        case "total_norm":
            return lambda _, x, __: jnp.sqrt(sum(jnp.square(each.astype("float32")).sum() for each in x))
        case "clip_by_norm":
            return lambda _, x, norm: [each * jnp.minimum(LIMIT / norm, 1) for each in x]
        case "scale_add":
            return lambda _, x, y: FACTORS[0] * x + FACTORS[1] * y
    raise ValueError(f"{workload.op} is only in the sweep")


class Jax:
    name = "jax"
    version = jax.__version__

    def __init__(self, device: str, threads: int) -> None:
        """`threads` goes unused, because XLA takes its number of threads from the affinity mask."""
        jax.config.update("jax_platforms", "cpu")
        jax.config.update("jax_enable_x64", True)
        jax.config.update("jax_cpu_enable_async_dispatch", False)

    def forward(self, case: Case, inputs: Inputs) -> Call:
        x, mask, other, _ = inputs.operands(case, jnp.from_dlpack)
        function = jax.jit(_formula(case, inputs))
        if case.workload.op == "clip_by_norm":
            return lambda: jax.block_until_ready(function(mask, x, other))
        return lambda: (function(mask, x, other).block_until_ready(),)

    def gradient(self, case: Case, inputs: Inputs) -> Call:
        if case.dtype == "int64":
            raise TypeError("integers have no gradient")
        x, mask, other, out_grad = inputs.operands(case, jnp.from_dlpack)
        formula = _formula(case, inputs)

        def record(mask: Any, x: Any, other: Any) -> Any:
            if case.workload.has_two_gradients:
                return jax.vjp(lambda x, other: formula(mask, x, other), x, other)
            return jax.vjp(lambda x: formula(mask, x, other), x)

        def both_passes(out_grad: Any, *operands: Any) -> Any:
            out, pullback = record(*operands)
            return out, *pullback(out_grad)

        if case.workload.op == "cross_entropy":
            function = jax.jit(both_passes)
            return lambda: jax.block_until_ready(function(out_grad, mask, x, other))
        residuals, structure = jax.tree.flatten(jax.jit(record)(mask, x, other)[1])
        backward = jax.jit(lambda out_grad, *saved: jax.tree.unflatten(structure, saved)(out_grad))
        return lambda: tuple([each.block_until_ready() for each in backward(out_grad, *residuals)])

    def wait(self) -> None:
        """Each call blocks until its results are ready, so there is nothing to wait for."""
