"""Tests of which calls `enabled()` sends to crossgrad, and which it leaves to PyTorch."""

import contextlib

import pytest

import crossgrad as cg

pytest.importorskip("torch", reason="needs PyTorch")

import torch
from torch.nn import functional
from torch.testing import assert_close
from torch.testing._internal.two_tensor import TwoTensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint

import crossgrad.torch as xg

MASK = torch.tensor([[True, False, True], [False, False, True], [True, True, False]])


class Watch(TorchDispatchMode):
    """This mode records the names of the crossgrad ops that are called."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if func.namespace == "crossgrad":
            self.calls.append(func.overloadpacket.__name__)
        return func(*args, **kwargs or {})


class Tagged(torch.Tensor):
    pass


def generate(dtype=torch.float32):
    return torch.randn(3, 3, 3, dtype=dtype, generator=torch.Generator().manual_seed(0)).requires_grad_()


def with_gradient(call, forward=contextlib.nullcontext, dtype=torch.float32):
    x = generate(dtype)
    with forward():
        result = call(x)
    return result, torch.autograd.grad(result.abs().square().sum(), x)


ROUTED = [
    ("masked_fill", lambda x: x.masked_fill(MASK, -2.0)),
    ("masked_fill", lambda x: torch.masked_fill(x, mask=MASK, value=x[0, 0, 0])),
    ("masked_select", lambda x: x.masked_select(MASK)),
    ("masked_select", lambda x: torch.masked_select(x[0], x > 0)),
    ("masked_select", lambda x: x[x > 0]),
    ("masked_select", lambda x: x[MASK]),
    ("masked_select", lambda x: x.mT[MASK[0], :, ...]),
    ("masked_select", lambda x: x[MASK & False]),
    ("masked_select", lambda x: x[..., :0][MASK]),
    ("softmax", lambda x: x.softmax(1)),
    ("softmax", lambda x: torch.softmax(x, dim=0, dtype=torch.float64)),
    ("softmax", lambda x: torch.special.softmax(x, -1)),
    ("softmax", torch.nn.Softmax(1)),
    ("softmax", lambda x: functional.softmax(x, -1, dtype=torch.float64)),
    ("logcumsumexp", lambda x: x.logcumsumexp(1)),
    ("logcumsumexp", lambda x: torch.logcumsumexp(x, dim=-1)),
    ("vector_norm", lambda x: torch.linalg.vector_norm(x, ord=3, dim=(2, 0), keepdim=True)),
    ("vector_norm", lambda x: torch.linalg.vector_norm(x, dtype=torch.float64)),
    ("vector_norm", lambda x: torch.linalg.norm(x, 1, 1)),
    ("vector_norm", lambda x: torch.linalg.norm(x)),
    ("vector_norm", lambda x: torch.norm(x, torch.inf, -1)),
    ("vector_norm", lambda x: x.norm()),
    ("vector_norm", lambda x: x.norm(p=3, dim=[0, 1], keepdim=True)),
    ("vector_norm", lambda x: functional.normalize(x, dim=-1)),
]

LEFT = [
    lambda x: x[0],
    lambda x: x[()],
    lambda x: x[True],
    lambda x: x[torch.tensor(True)],
    lambda x: x[MASK.long()],
    lambda x: x[:, MASK],
    lambda x: x[MASK, 1],
    lambda x: x[MASK[0], 1:],
    lambda x: x.clone().masked_fill_(MASK, 1),
    lambda x: x.softmax(axis=1),
    lambda x: torch.softmax(input=x, dim=1),
    lambda x: x.as_subclass(Tagged).softmax(1),
    lambda x: x.reshape(27, *[1] * 12).softmax(0),
    lambda x: (x * 1j).logcumsumexp(0),
    lambda x: (x * 1j).norm(),
    lambda x: x[0].norm("nuc"),
    lambda x: torch.linalg.norm(x[0], 2),
    lambda x: torch.linalg.norm(x, 1, (0, 1)),
    lambda x: x + torch.logcumsumexp(x.detach(), 0, out=torch.empty(0)),
]


@pytest.mark.parametrize(("op", "call"), ROUTED)
def test_covered_calls_and_their_gradients_run_in_crossgrad(op, call):
    with Watch() as watch:
        actual = with_gradient(call, xg.enabled)
        wanted = with_gradient(call)
    assert watch.calls == [op, op + "_grad"]
    assert_close(actual, wanted)


@pytest.mark.parametrize("call", LEFT)
def test_other_calls_are_left_to_pytorch(call):
    with Watch() as watch:
        actual = with_gradient(call, xg.enabled)
    assert watch.calls == []
    assert_close(actual, with_gradient(call))


def test_other_kinds_of_tensor_and_of_derivative_are_left_to_pytorch():
    def square(x):
        return x.softmax(0).square().sum()

    def results():
        sparse = x.to_sparse().norm()
        return sparse, torch.func.grad(square)(x), torch.vmap(square)(x), torch.func.jvp(square, (x,), (x,))

    x = generate().detach()
    with xg.enabled():
        actual = results()
        assert x.to("meta").softmax(0).is_meta
    assert_close(actual, results())


def test_a_wrapper_subclass_is_left_to_pytorch():
    pair = TwoTensor(generate().detach(), generate().detach())
    with Watch() as watch, xg.enabled():
        pair.softmax(0)
    assert watch.calls == []


def test_pytorchs_own_errors_remain():
    with xg.enabled():
        with pytest.raises(IndexError, match="mask"):
            generate()[MASK[:1]]
        with pytest.raises(IndexError, match="too many"):
            generate()[MASK, :, :]
        with pytest.raises(RuntimeError, match="empty"):
            torch.linalg.vector_norm(torch.empty(0), torch.inf)
        with pytest.raises(RuntimeError, match="bool"):
            generate().masked_fill(MASK.float(), 0)


def test_a_backend_that_cannot_start_is_no_reason_to_fall_back(monkeypatch):
    monkeypatch.setenv("CROSSGRAD_BACKEND", "opencl:99")
    with xg.enabled(), pytest.raises(cg.UnavailableError):
        generate().softmax(0)


@pytest.mark.parametrize(("op", "call"), ROUTED)
def test_checkpoints_may_be_recomputed_by_pytorch(op, call):
    actual = with_gradient(lambda x: checkpoint(call, x, use_reentrant=False), xg.enabled)
    assert_close(actual, with_gradient(call))


@pytest.mark.parametrize("inside", [False, True])
@pytest.mark.usefixtures("whole_graphs")
def test_under_compile(inside):
    def model(x):
        with xg.enabled() if inside else contextlib.nullcontext():
            x = functional.softmax(x.masked_fill(MASK, 0), -1).logcumsumexp(0)
            return x[MASK].softmax(-1).norm() + x.norm(3) + x[:, 0]

    graphs = []

    def keep(graph, _):
        graphs.append(graph.code)
        return graph

    torch.compiler.reset()
    compiled = torch.compile(model, backend=keep, fullgraph=True)
    actual = with_gradient(compiled, contextlib.nullcontext if inside else xg.enabled, torch.float64)
    for op in ("masked_fill", "softmax", "logcumsumexp", "masked_select", "vector_norm"):
        assert f"crossgrad.{op}" in graphs[0]
    inside = False
    assert_close(actual, with_gradient(model, dtype=torch.float64))


@pytest.mark.filterwarnings("error:Dynamo")
def test_the_compiler_stays_out_of_an_op_that_breaks_its_graph():
    def model(x):
        return x.softmax(-1)[MASK].norm(dim=-1)

    torch.compiler.reset()
    assert_close(with_gradient(torch.compile(model, backend="eager"), xg.enabled), with_gradient(model))
