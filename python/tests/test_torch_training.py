"""Tests of crossgrad.torch's float32 results, masked softmax and updates, and of a whole training step."""

import pytest

import crossgrad as cg

pytest.importorskip("torch", reason="needs PyTorch")

import torch
from torch.autograd import grad
from torch.nn import functional
from torch.testing import assert_close

import crossgrad.torch as xg

MASK = torch.tensor([False, True, False, False, True])


def generate(*shape, dtype=torch.float32):
    return torch.randn(shape, dtype=dtype, generator=torch.Generator().manual_seed(sum(shape)))


WIDE = {
    "softmax": lambda x, **dtype: xg.softmax(x, 0, **dtype),
    "log_softmax": lambda x, **dtype: xg.log_softmax(x, 0, **dtype),
    "masked_softmax": lambda x, **dtype: xg.masked_softmax(x, MASK, scale=2, **dtype),
    "p_norm": lambda x, **dtype: xg.vector_norm(x, 3, 1, **dtype),
    "cross_entropy": lambda x, **dtype: xg.cross_entropy(x, torch.arange(3), **dtype),
}


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("op", WIDE)
def test_a_float32_result_and_its_gradient_read_16_bit_input_directly(op, dtype, monkeypatch, capfd):
    def derivatives(result):
        (first,) = grad(result, x, generate(*result.shape), create_graph=True)
        return result, first, grad(first, x, x.detach())

    monkeypatch.setenv("CROSSGRAD_TRACE", "1")
    # Contexts are cached by the variable's value, so the spaces force a new one, which traces.
    monkeypatch.setenv("CROSSGRAD_BACKEND", "  cpu")
    x = generate(3, 5, dtype=dtype).requires_grad_()
    actual = derivatives(WIDE[op](x, dtype=torch.float32))
    calls = [line.split()[2:4] for line in capfd.readouterr().err.splitlines()]
    assert calls[:2] == [[name, str(dtype).removeprefix("torch.")] for name in (op, op + "_grad")]
    assert_close(actual, derivatives(WIDE[op](x.float())))


def test_masked_softmax_gives_zeros_where_pytorch_gives_nan(backend):
    x = generate(2, 4, 5).requires_grad_()
    hidden = MASK | torch.ones(4, 5, dtype=torch.bool).triu(0)
    ours = xg.masked_softmax(x, MASK, scale=0.5, causal=True, diagonal=-1)
    theirs = functional.pad((0.5 * x).masked_fill(hidden, -torch.inf)[:, 1:].softmax(-1), (0, 0, 1, 0))
    assert_close((ours, grad(ours, x, x)), (theirs, grad(theirs, x, x)))


def test_clipping_agrees_with_pytorch(backend):
    tensors = [generate(3, 5).T, generate(4, dtype=torch.bfloat16), generate(dtype=torch.float16)]
    norm = xg.total_norm(iter(tensors), 3)
    assert_close(norm, torch.nn.utils.get_total_norm([each.float() for each in tensors], 3))
    wanted = [(each.float() * (0.5 / norm)).to(each.dtype) for each in tensors]
    assert_close(xg.clip_by_norm(tensors, norm, 0.5), wanted)
    assert xg.clip_by_norm(tensors, norm, 0.5, out=tensors)[0] is tensors[0]
    assert_close(tensors, wanted)
    assert xg.total_norm([]) == 0
    assert xg.clip_by_norm([], norm, 1) == []


def test_scale_add_updates_float32_weights_from_a_16_bit_gradient(backend):
    weights, gradient = generate(3, 5).requires_grad_(), generate(5, dtype=torch.bfloat16)
    with torch.no_grad():
        wanted = weights - 0.01 * gradient.float()
        assert_close(xg.scale_add(-0.01, gradient, 1, weights), wanted)
        assert xg.scale_add(-0.01, gradient, 1, weights, out=weights) is weights
    assert_close(weights, wanted)


@pytest.mark.parametrize(
    "update",
    [
        lambda x: xg.scale_add(1, x, 1, x, out=x),
        lambda x: xg.clip_by_norm([x], x.norm().detach(), 1, out=[x]),
    ],
)
def test_an_update_never_spoils_a_gradient_silently(update):
    x = generate(3).requires_grad_()
    loss = x.square().sum()
    with pytest.raises(cg.UnsupportedError, match="requires a gradient"):
        update(x)
    with torch.no_grad():
        update(x)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_refusals_name_their_cause():
    x = generate(3, 5)
    with pytest.raises(cg.UnsupportedError, match=r"tensors\[1\] requires a gradient"):
        xg.total_norm([x, torch.nn.Parameter(x)])
    with pytest.raises(TypeError, match="not one array"):
        xg.total_norm(x)
    with pytest.raises(cg.InvalidArgumentError, match="out has 2 entries, but tensors has 1"):
        xg.clip_by_norm([x], x.norm(), 1, out=[x, x])
    with pytest.raises(cg.InvalidArgumentError, match="needs causal=True"):
        xg.masked_softmax(x, diagonal=1)
    with pytest.raises(cg.UnsupportedError, match=r"source has dtype torch\.float64"):
        xg.masked_scatter(x, MASK, x.double())


def our_loss(x, source, labels):
    scores = xg.masked_scatter(x, MASK, source) @ x.mT
    weights = xg.masked_softmax(scores, scale=0.5, causal=True, diagonal=x.shape[0] - 5)
    return xg.cross_entropy(weights @ x, labels, 1.0 + MASK, overwrite_input=True)


def our_update(parameters, grads):
    xg.clip_by_norm(grads, xg.total_norm(grads), 0.01, out=grads)
    for parameter, gradient in zip(parameters, grads, strict=True):
        xg.scale_add(-9, gradient, 1, parameter, out=parameter)


def their_loss(x, source, labels):
    scores = x.masked_scatter(MASK, source) @ x.mT
    future = torch.ones_like(scores, dtype=torch.bool).triu(x.shape[0] - 4)
    weights = (0.5 * scores).masked_fill(future, -torch.inf).softmax(-1)
    return functional.cross_entropy(weights @ x, labels, 1.0 + MASK)


def their_update(parameters, grads):
    factor = 0.01 / torch.nn.utils.get_total_norm(grads)
    for parameter, gradient in zip(parameters, grads, strict=True):
        parameter -= 9 * gradient.mul_(factor)


def step(loss_of, update, length):
    parameters = [generate(length, 5).requires_grad_(), generate(3 * length).requires_grad_()]
    loss = loss_of(*parameters, torch.arange(length) % 5)
    grads = list(grad(loss, parameters))
    with torch.no_grad():
        update(parameters, grads)
    return loss, grads, parameters


def test_a_training_step_eager_and_compiled():
    compiled = [torch.compile(each, fullgraph=True, dynamic=True) for each in (our_loss, our_update)]
    for length in (6, 7):
        wanted = step(their_loss, their_update, length)
        assert_close(step(our_loss, our_update, length), wanted)
        with torch.compiler.set_stance("default" if length == 6 else "fail_on_recompile"):
            assert_close(step(*compiled, length), wanted)
