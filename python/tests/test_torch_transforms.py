"""Tests of `install()` and `enabled()` under PyTorch's ways to recompute, trace and differentiate."""

import contextlib
import math

import pytest

pytest.importorskip("torch", reason="needs PyTorch")

import torch
from torch import func
from torch.autograd import forward_ad, grad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn import functional
from torch.testing import assert_close
from torch.utils import checkpoint
from torch.utils.flop_counter import FlopCounterMode

import crossgrad as cg
import crossgrad.torch as xg

MASK = torch.tensor([[True, False, True], [False, False, True], [True, True, False]])
LABELS = torch.tensor([2, -100, 1])
# PyTorch's own norm of this overflows, and its gradient is then 0.
HUGE, DIRECTION = [5e20, 12e20], torch.tensor([5 / 13, 12 / 13])


def norm(x):
    return torch.norm(x)


class Norm(torch.nn.Module):
    forward = staticmethod(norm)


def selective():
    return checkpoint.create_selective_checkpoint_contexts([torch.ops.aten.mm.default])


def offloaded(x):
    with torch.autograd.graph.save_on_cpu():
        return norm(x)


RECOMPUTED = {
    "checkpoint": lambda x: checkpoint.checkpoint(norm, x, use_reentrant=False),
    "reentrant": lambda x: checkpoint.checkpoint(norm, x, use_reentrant=True),
    "selective": lambda x: checkpoint.checkpoint(norm, x, use_reentrant=False, context_fn=selective),
    "used inside": lambda x: checkpoint.checkpoint(
        lambda x: ((x / norm(x)).detach() * x).sum(), x, use_reentrant=False
    ),
}
TRACED = {
    "offloaded": offloaded,
    "jit.trace": lambda x: torch.jit.trace(norm, x)(x),
    "jit.script": lambda x: torch.jit.script(norm)(x),
    "fx": lambda x: torch.fx.symbolic_trace(norm)(x),
    "make_fx": lambda x: make_fx(norm)(x)(x),
    "export": lambda x: torch.export.export(Norm(), (x,)).module()(x),
    "dynamo": lambda x: torch.compile(norm, backend="eager", fullgraph=True)(x),
    "inductor": lambda x: torch.compile(norm, fullgraph=True)(x),
}


@pytest.fixture(autouse=True)
def _nothing_compiled():
    torch.compiler.reset()


@pytest.mark.filterwarnings("ignore:.*torch.jit.*:DeprecationWarning")
@pytest.mark.parametrize("way", [*RECOMPUTED, *TRACED])
def test_a_norm_that_would_overflow(way, switch):
    x = torch.tensor(HUGE, requires_grad=True)
    with switch():
        (RECOMPUTED | TRACED)[way](x).backward()
    assert_close(x.grad, DIRECTION)


@pytest.mark.parametrize("way", RECOMPUTED)
def test_recomputing_after_the_block(way):
    x = torch.tensor(HUGE, requires_grad=True)
    with xg.enabled():
        inside = RECOMPUTED[way](x)
    outside = RECOMPUTED[way](x)
    (inside + outside).backward()
    assert outside.isinf() or way == "used inside"
    assert_close(x.grad, DIRECTION)


def test_recomputing_after_uninstall(installed):
    x = torch.tensor(HUGE, requires_grad=True)
    with installed():
        result = RECOMPUTED["checkpoint"](x)
    assert_close(grad(result, x)[0], DIRECTION)


def test_torch_func_and_dispatch_modes(switch):
    x = torch.tensor(HUGE)
    with switch():
        assert_close(func.grad(norm)(x), DIRECTION)
        assert_close(func.vmap(func.grad(norm))(x[None]), DIRECTION[None])
        assert_close(func.jacfwd(norm)(x), DIRECTION)
        assert_close(func.functionalize(norm)(x), torch.tensor(13e20))
        with FlopCounterMode(display=False):
            assert_close(grad(norm(x.requires_grad_()), x)[0], DIRECTION)


@pytest.mark.parametrize(("p", "size"), [(16, 1e-3), (8, 1e-7), (4, 1e-16)])
def test_pytorchs_derivative_of_a_norm_that_underflows_stays_finite(p, size, switch):
    x = torch.full((2,), size, requires_grad=True)
    wanted = func.grad(torch.norm)(x, p)
    with switch():
        assert_close(func.grad(torch.norm)(x, p), wanted)
        assert_close(grad(x.norm(p), x)[0], torch.full((2,), 2 ** (1 / p - 1)))


@pytest.mark.usefixtures("whole_graphs")
def test_compiled_rows_keep_their_layout_with_dynamic_shapes(switch):
    def rows(x, mask):
        return x[mask].permute(0, 2, 3, 1).view(-1, 90)

    x, mask = torch.randn(4, 5, 6, 3).permute(0, 3, 1, 2), torch.tensor([True, False, True, True])
    with switch():
        actual = torch.compile(rows, backend="aot_eager", dynamic=True, fullgraph=True)(x, mask)
    assert xg.report().ran == {"masked_select": 1}
    assert_close(actual, rows(x, mask))


def test_a_compiled_norm_of_an_unaligned_tensor(switch):
    x = torch.frombuffer(bytearray(10), dtype=torch.float32, offset=2).copy_(torch.tensor(HUGE))
    with switch():
        assert_close(torch.compile(norm, backend="aot_eager")(x), torch.tensor(13e20))


def test_the_compilers_caches_tell_the_switch(switch):
    x = torch.tensor(HUGE)
    for on in (False, True, False):
        torch.compiler.reset()
        with switch() if on else contextlib.nullcontext():
            assert torch.compile(norm)(x).isfinite() == on


def test_a_block_recompiles():
    compiled, x = torch.compile(norm), torch.tensor(HUGE)
    assert compiled(x).isinf()
    with xg.enabled():
        assert compiled(x).isfinite()


@pytest.mark.parametrize("backend", ["eager", "inductor"])
@pytest.mark.parametrize("breaks", [False, True])
def test_a_block_inside_a_compiled_function(backend, breaks):
    def both(x):
        with xg.enabled():
            if breaks:
                torch._dynamo.graph_break()
            inside = norm(x)
        return inside, norm(x)

    compiled = torch.compile(both, backend=backend, fullgraph=not breaks)
    for _ in range(2):
        x = torch.tensor(HUGE, requires_grad=True)
        inside, outside = compiled(x)
        assert outside.isinf()
        assert_close(grad(inside, x)[0], DIRECTION)
        assert norm(x).isinf()


def model(x):
    x = x.masked_fill(MASK, 0).softmax(-1).logcumsumexp(0)
    return (
        x[MASK].softmax(-1).norm()
        + x.norm(3)
        + x.mT[MASK[0]].sum()
        + functional.cross_entropy(x[0], LABELS)
    )


def with_gradient(function):
    x = torch.randn(
        3, 3, 3, dtype=torch.float64, generator=torch.Generator().manual_seed(0)
    ).requires_grad_()
    result = function(x)
    return result, grad(result.sum(), x)


@pytest.mark.filterwarnings("error:Dynamo")
@pytest.mark.parametrize("whole", [False, True])
def test_a_compiled_model(whole, switch, request):
    if whole:
        request.getfixturevalue("whole_graphs")
    with switch():
        actual = with_gradient(torch.compile(model, backend="aot_eager", fullgraph=whole))
    assert {"logcumsumexp_grad", "p_norm_grad"} <= xg.report().ran.keys()
    assert ("cross_entropy_grad" in xg.report().ran) == (switch is not xg.enabled)
    assert_close(actual, with_gradient(model))


def test_compiled_autograd(switch):
    def loss(x):
        return functional.cross_entropy(functional.normalize(x).logcumsumexp(1)[0], LABELS)

    compiler = torch.compile(backend="aot_eager", fullgraph=True)
    with switch(), torch._dynamo.compiled_autograd._enable(compiler):
        actual = with_gradient(loss)
    assert "p_norm_grad" in xg.report().ran
    assert_close(actual, with_gradient(loss))


def test_traces_hold_only_pytorchs_ops(switch):
    x = torch.ones(2, requires_grad=True)
    with switch():
        exported = torch.export.export(Norm(), (x,)).run_decompositions()
        graphs = (
            exported.graph,
            make_fx(lambda x: grad(norm(x), x))(x).graph,
            torch.jit.trace(norm, x).graph,
        )
    assert not any("crossgrad::" in str(graph) or "ops.crossgrad" in str(graph) for graph in graphs)


def test_a_fill_value_is_no_tensor_in_a_graph():
    graph = make_fx(lambda x: xg.masked_fill(x, x > 0, -math.inf))(torch.ones(3)).graph
    calls = [node.target.name() for node in graph.nodes if node.op not in ("placeholder", "output")]
    assert calls == ["aten::gt.Scalar", "crossgrad::masked_fill_scalar"]


OPS = {
    "softmax": lambda lib, x: lib.softmax(x, 0),
    "log_softmax": lambda lib, x: lib.log_softmax(x, 0),
    "logcumsumexp": lambda lib, x: lib.logcumsumexp(x, 0),
    "vector_norm": lambda lib, x: getattr(lib, "linalg", lib).vector_norm(x, 3, 0),
    "masked_fill": lambda lib, x: lib.masked_fill(x, MASK, 2),
    "masked_fill with a tensor": lambda lib, x: lib.masked_fill(x, MASK, x[1, 1]),
    "masked_select": lambda lib, x: lib.masked_select(x, MASK),
    "rows": lambda lib, x: x[MASK[0]],
    "masked_scatter": lambda lib, x: lib.masked_scatter(x, MASK, x.exp()),
    "cross_entropy": lambda lib, x: (functional if lib is torch else lib).cross_entropy(x, LABELS),
}


def derivatives_of_the_gradient(lib, name):
    """Differentiate the backward pass of an op that ran before the transform began."""
    x = torch.linspace(-1, 2, 9, dtype=torch.float64).reshape(3, 3).requires_grad_()
    y = OPS[name](lib, x)
    g = torch.linspace(1, 2, y.numel(), dtype=y.dtype).reshape(y.shape)

    def backward(g):
        return grad(y, x, g, create_graph=True)[0]

    with forward_ad.dual_level():
        dual = forward_ad.unpack_dual(grad(y, x, forward_ad.make_dual(g, g.exp()), retain_graph=True)[0])
    batch = torch.stack([g, -g])
    return (
        dual.tangent,
        func.jvp(backward, (g,), (g.exp(),)),
        func.vjp(backward, g)[1](x.detach()),
        func.vmap(backward)(batch),
        grad(y, x, batch, is_grads_batched=True),
    )


@pytest.mark.filterwarnings("ignore:There is a performance drop")
@pytest.mark.parametrize("name", OPS)
def test_transforms_of_a_gradient(name, switch):
    wanted = derivatives_of_the_gradient(torch, name)
    with switch():
        assert_close(derivatives_of_the_gradient(torch, name), wanted)
    assert_close(derivatives_of_the_gradient(xg, name), wanted)


def test_a_worked_tangent_of_a_gradient():
    x = torch.tensor([0, math.log(3)], requires_grad=True)
    for y in (xg.softmax(x, 0), xg.masked_softmax(x)):
        _, tangent = func.jvp(lambda g, y=y: grad(y, x, g)[0], (torch.ones(2),), (torch.tensor([1.0, 0]),))
        assert_close(tangent, torch.tensor([3 / 16, -3 / 16]))


def test_an_op_without_a_rule_refuses_a_tangent():
    with pytest.raises(cg.UnsupportedError, match="forward-mode"):
        func.jvp(lambda x: torch.ops.crossgrad.softmax(x, 0), (torch.ones(2),), (torch.ones(2),))


@pytest.mark.parametrize("name", OPS)
def test_transforms_of_a_forward_pass(name, switch):
    def results():
        def loss(x):
            return OPS[name](torch, x).sin().sum()

        x = torch.linspace(-1, 2, 9, dtype=torch.float64).reshape(3, 3)
        with forward_ad.dual_level():
            tangent = forward_ad.unpack_dual(loss(forward_ad.make_dual(x, x.exp()))).tangent
        return tangent, func.jvp(func.grad(loss), (x,), (x,)), func.vmap(loss)(torch.stack([x, -x]))

    wanted = results()
    with switch():
        assert_close(results(), wanted)
    assert xg.report().ran
