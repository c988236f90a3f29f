"""Tests of which calls `install()` and `enabled()` send to crossgrad, and that only their speed changes."""

import contextlib

import pytest

pytest.importorskip("torch", reason="needs PyTorch")

import torch
from torch.nn import functional
from torch.testing import assert_close
from torch.testing._internal.two_tensor import TwoTensor
from torch.utils.checkpoint import checkpoint

import crossgrad.torch as xg

MASK = torch.tensor([[True, False, True], [False, False, True], [True, True, False]])
LABELS = torch.tensor([[2, 0, -100], [1, 1, 2], [0, 2, 1]])
LAYOUTS = {
    "row-major": lambda x: x,
    "transposed": lambda x: x.permute(3, 2, 1, 0).contiguous().permute(3, 2, 1, 0),
    "channels-last": lambda x: x.contiguous(memory_format=torch.channels_last),
    "sliced": lambda x: torch.cat([x, x], -1).mT.contiguous().mT[..., :3],
    "expanded": lambda x: x[:, :1].expand_as(x),
}


class Tagged(torch.Tensor):
    pass


def generate(dtype=torch.float32):
    return torch.randn(3, 3, 3, 3, dtype=dtype, generator=torch.Generator().manual_seed(0))


def with_gradient(call, switch=contextlib.nullcontext, x=None):
    x = (generate() if x is None else x).detach().requires_grad_()
    with switch():
        result = call(x)
        out_grad = torch.linspace(-1, 2, result.numel()).to(result.dtype).reshape(result.shape)
        return result, torch.autograd.grad(result, x, out_grad)[0]


def put(x, index, value):
    x = x.clone()
    x[index] = value
    return x


ROUTED = [
    ("masked_fill masked_fill_grad", lambda x: x.masked_fill(MASK, -2.0)),
    ("masked_fill masked_fill_grad", lambda x: x[0, 0, 0].masked_fill(MASK, 0)),
    ("masked_fill masked_fill_grad", lambda x: torch.masked_fill(x, mask=MASK, value=x[0, 0, 0, 0])),
    ("masked_fill masked_fill_grad", lambda x: x.clone().masked_fill_(MASK, 1)),
    ("masked_fill masked_fill_grad", lambda x: x.clone().masked_fill_(MASK, torch.tensor(3.0))),
    ("masked_fill", lambda x: put(x, MASK, 2.5)),
    ("masked_fill masked_select", lambda x: put(x, MASK, x[0, 0, 0])),
    ("masked_scatter masked_select", lambda x: put(x, MASK, x.flatten(0, 1)[:5])),
    ("masked_scatter masked_select", lambda x: put(x, MASK, x.flatten(0, 1)[:5, :1])),
    ("masked_select masked_select_grad", lambda x: x.masked_select(MASK)),
    ("masked_select masked_select_grad", lambda x: torch.masked_select(x[0], x > 0)),
    ("masked_select masked_select_grad", lambda x: x[x > 0]),
    ("masked_select masked_select_grad", lambda x: x[MASK]),
    ("masked_select masked_select_grad", lambda x: x[MASK[0]]),
    ("masked_select masked_select_grad", lambda x: x.mT[MASK[0], :, ...]),
    ("masked_select masked_select_grad", lambda x: x[MASK[0], 1:]),
    ("masked_select masked_select_grad", lambda x: x[MASK & False]),
    ("masked_select masked_select_grad", lambda x: x[..., :0][MASK]),
    ("masked_fill_grad masked_scatter masked_scatter_grad", lambda x: x.masked_scatter(MASK, x.exp())),
    ("masked_fill_grad masked_scatter masked_scatter_grad", lambda x: x.clone().masked_scatter_(MASK, x)),
    ("softmax softmax_grad", lambda x: x.softmax(axis=1)),
    ("softmax softmax_grad", lambda x: torch.softmax(input=x, dim=0, dtype=torch.float64)),
    ("softmax softmax_grad", lambda x: x.as_subclass(Tagged).softmax(-1)),
    ("softmax softmax_grad", torch.nn.Softmin(1)),
    ("log_softmax log_softmax_grad", lambda x: functional.log_softmax(x, -1)),
    ("cross_entropy cross_entropy_grad", lambda x: functional.cross_entropy(x[0].contiguous(), LABELS)),
    (
        "cross_entropy cross_entropy_grad",
        lambda x: torch.nn.CrossEntropyLoss(reduction="none", label_smoothing=0.1)(
            x[0].contiguous(), LABELS
        ),
    ),
    ("log_softmax log_softmax_grad", lambda x: functional.cross_entropy(x[0], LABELS, 1.0 + MASK[0])),
    ("log_softmax log_softmax_grad", lambda x: functional.cross_entropy(x, generate().abs())),
    ("logcumsumexp logcumsumexp_grad", lambda x: x.logcumsumexp(1)),
    ("p_norm p_norm_grad", lambda x: torch.linalg.vector_norm(x, ord=3, dim=(2, 0), keepdim=True)),
    ("p_norm p_norm_grad", lambda x: torch.linalg.vector_norm(x, dtype=torch.float64)),
    ("p_norm p_norm_grad", lambda x: torch.linalg.norm(x, 1, 1)),
    ("p_norm p_norm_grad", lambda x: torch.norm(x, torch.inf, -1)),
    ("p_norm p_norm_grad", lambda x: x.norm()),
    ("p_norm p_norm_grad", lambda x: x.norm(dim=1)),
    ("p_norm p_norm_grad", lambda x: x.norm(dim=(2, 3))),
    ("p_norm p_norm_grad", lambda x: torch.linalg.vector_norm(x, dtype=float)),
    ("p_norm p_norm_grad", lambda x: functional.normalize(x, dim=1)),
    ("p_norm p_norm_grad", lambda x: functional.pairwise_distance(x, generate().exp())),
]

LEFT = [
    ("not one mask", lambda x: x[MASK.long()]),
    ("not one mask", lambda x: x[:, MASK]),
    ("not one mask", lambda x: put(x, LABELS[1, 1:], 0.5)),
    ("are added", lambda x: x.index_put((MASK,), torch.ones(3), accumulate=True)),
    ("rank 13", lambda x: x.reshape(81, *[1] * 12).softmax(0)),
    ("complex64", lambda x: (x * 1j).logcumsumexp(0).real),
    ("empty", lambda x: x[:0].norm()),
]


def ran():
    return " ".join(xg.report(reset=True).ran)


def ran_as(ops, switch):
    """Return what ran. Only `install()` fuses the loss, so in a block its parts count as the whole."""
    if switch is xg.enabled and "cross_entropy" in ops:
        return " ".join(
            op.replace("log_softmax", "cross_entropy") for op in ran().split() if "softmax" in op
        )
    return ran()


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("ops", "call"), ROUTED)
def test_covered_calls_and_their_gradients_run_in_crossgrad(ops, call, layout, switch):
    x = LAYOUTS[layout](generate())
    wanted = with_gradient(call, x=x)
    assert ran() == ""
    actual = with_gradient(call, switch, x)
    assert ran_as(ops, switch) == ops
    assert_close(actual, wanted)
    assert type(actual[0]) is type(wanted[0])
    for ours, theirs in zip(actual, wanted, strict=True):
        pairs = zip(ours.stride(), theirs.stride(), ours.shape, strict=True)
        assert ours.numel() == 0 or all(a == b for a, b, extent in pairs if extent > 1)


@pytest.mark.parametrize(("ops", "call"), ROUTED)
def test_inference_mode(ops, call, switch):
    with torch.inference_mode():
        wanted = call(generate())
        with switch():
            assert_close(call(generate()), wanted)
    assert ran_as(ops, switch) in ops.split()


@pytest.mark.parametrize("reentrant", [False, True])
@pytest.mark.parametrize(("ops", "call"), ROUTED)
def test_checkpoints(ops, call, reentrant, switch):
    def gradient(switch):
        x = generate().requires_grad_()
        with switch():
            loss = checkpoint(call, x, use_reentrant=reentrant).sin().sum()
        loss.backward()
        return x.grad

    assert_close(gradient(switch), gradient(contextlib.nullcontext))
    assert ran()


@pytest.mark.parametrize(("reason", "call"), LEFT)
def test_other_calls_are_left_to_pytorch_with_a_reason(reason, call, switch):
    assert_close(with_gradient(call, switch), with_gradient(call))
    assert reason in str(xg.report())


def test_other_kinds_of_tensor(switch):
    def results():
        pair, negated = TwoTensor(x, -x).softmax(0), (x * 1j).conj().imag
        nested = torch.nested.nested_tensor([x[0, 0], x[0, 0, :2]]).softmax(-1).unbind()
        return x.to_sparse().norm(), pair.a, pair.b, negated.softmax(0), negated.logcumsumexp(0), nested

    x = generate()
    with switch():
        actual = results()
        assert x.to("meta").softmax(0).is_meta
    assert_close(actual, results())


def unaligned(*values):
    x = torch.frombuffer(bytearray(2 + 4 * len(values)), dtype=torch.float32, offset=2)
    return x.copy_(torch.tensor(values))


def test_unaligned_tensors(switch):
    x = torch.tensor([5.0, 12], requires_grad=True)
    with switch():
        assert unaligned(5.0, 12).norm() == 13
        assert "aligned" in str(xg.report())
        x.norm(dim=0, keepdim=True).backward(unaligned(13.0))
    assert_close(x.grad, x.detach())


MISTAKES = [
    lambda x: x.softmax(4),
    lambda x: x.long().softmax(0),
    lambda x: torch._softmax(x.half(), 0, True),
    lambda x: x.logcumsumexp(-5),
    lambda x: x[MASK[:1]],
    lambda x: x.masked_fill(MASK.float(), 0),
    lambda x: x.masked_fill(MASK[:2], 0),
    lambda x: x.masked_fill(MASK, 1j),
    lambda x: x.half().masked_fill(MASK, -1e9),
    lambda x: x.half().masked_fill_(MASK, torch.tensor(-1e9)),
    lambda x: x.char().masked_fill_(MASK, 300),
    lambda x: x[0, 0, 0].masked_fill_(MASK, 0),
    lambda x: x.masked_fill_(MASK, x[0, 0, 0] + 1),
    lambda x: x.masked_select(MASK.byte()),
    lambda x: x.masked_scatter(MASK, torch.ones(4)),
    lambda x: x.masked_scatter_(MASK, torch.ones(4)),
    lambda x: x.masked_scatter(MASK, x.double()),
    lambda x: x[:1].expand_as(x).masked_scatter_(MASK, generate()),
    lambda x: put(x, MASK, torch.ones(4, 3, 3)),
    lambda x: put(x, MASK, torch.ones(5 * 3 * 3)),
    lambda x: put(x, MASK, torch.ones(3, dtype=torch.float64)),
    lambda x: x.index_put_((MASK,), x.flatten(0, 1)[:5]),
    lambda x: torch.linalg.vector_norm(x[:0], torch.inf),
    lambda x: torch.linalg.vector_norm(x, dim=(0, -4)),
    lambda x: torch.linalg.vector_norm(x, dtype=torch.float16),
    lambda x: torch.linalg.vector_norm(x, 1j),
    lambda x: torch.linalg.vector_norm(x.long()),
    lambda x: functional.cross_entropy(x[0], LABELS + 1),
    lambda x: functional.cross_entropy(x[0], LABELS.int()),
    lambda x: functional.cross_entropy(x[0], LABELS[:, None]),
    lambda x: functional.cross_entropy(x[0], LABELS[:1]),
    lambda x: functional.cross_entropy(x[0], LABELS, label_smoothing=2.0),
    lambda x: x.requires_grad_().masked_fill_(MASK, 0),
]


@pytest.mark.parametrize("call", MISTAKES)
def test_what_pytorch_refuses_is_refused_in_its_words(call, switch):
    with pytest.raises((RuntimeError, IndexError, ValueError)) as wanted:
        call(generate())
    with switch(), pytest.raises(wanted.type) as actual:
        call(generate())
    assert (actual.type, str(actual.value)) == (wanted.type, str(wanted.value))


def test_only_enabled_lets_a_fill_value_broadcast(installed):
    x, value = generate(), torch.arange(3.0)

    def fill(x):
        with xg.enabled():
            return x.masked_fill(MASK, value) + torch.masked_fill(x, MASK, value=value)

    for call in (fill, torch.compile(fill, backend="aot_eager", fullgraph=True)):
        assert_close(with_gradient(call), with_gradient(lambda x: 2 * torch.where(MASK, value, x)))
    with installed(), pytest.raises(RuntimeError, match="0-dimensional"):
        x.masked_fill(MASK, value)


@pytest.mark.parametrize("value", [0.0, -0.0, 1 + 2**-8 + 2**-30, torch.nan, True, -3])
def test_a_fill_value_has_pytorchs_bits(value, switch):
    x = generate(torch.bfloat16)
    with switch():
        actual = x.masked_fill(MASK, value)
    assert torch.equal(actual.view(torch.int16), x.masked_fill(MASK, value).view(torch.int16))


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
def test_a_mean_over_no_labels_is_nan(smoothing, switch):
    def loss(x):
        return functional.cross_entropy(x[0], torch.full((3, 3), -100), label_smoothing=smoothing)

    actual = with_gradient(loss, switch)
    assert actual[0].isnan()
    assert ran_as("cross_entropy", switch) == "cross_entropy cross_entropy_grad"
    assert_close(actual, with_gradient(loss), equal_nan=True)


@pytest.mark.parametrize("foreach", [False, True])
def test_clip_grad_norm(foreach, switch):
    parameters = [torch.nn.Parameter(torch.zeros(1)) for _ in range(2)]
    parameters[0].grad, parameters[1].grad = torch.tensor([5e20]), torch.tensor([12e20])
    with switch():
        assert_close(torch.nn.utils.clip_grad_norm_(parameters, 13, foreach=foreach), torch.tensor(13e20))
    assert_close([each.grad.item() for each in parameters], [5.0, 12.0], rtol=1e-6, atol=0)
    assert xg.report().ran == {"p_norm": 3}


def test_what_pytorch_calls_internally(switch):
    torch.manual_seed(0)
    attention = torch.nn.MultiheadAttention(3, 1)

    def attend(x):
        return attention(x[0], x[1], x[2], key_padding_mask=MASK)[0]

    assert_close(with_gradient(attend, switch), with_gradient(attend))
    assert ran() == "masked_fill softmax softmax_grad"


def test_logits_may_change_after_the_loss_in_a_block():
    def loss(x):
        logits = x[0] * 2
        result = functional.cross_entropy(logits, LABELS)
        logits.detach().zero_()
        return result

    assert_close(with_gradient(loss, xg.enabled), with_gradient(loss))


class Cut(torch.autograd.Function):
    forward = staticmethod(lambda ctx, x: x.clone())
    backward = staticmethod(lambda ctx, grad: None)


@pytest.mark.parametrize("call", [torch.norm, lambda x: x[MASK], lambda x: x.logcumsumexp(0)])
def test_no_gradient_is_not_a_gradient_of_zeros(call, switch):
    x = generate().requires_grad_()
    with switch():
        Cut.apply(call(x)).sum().backward()
    assert x.grad is None


def test_a_subclass_sees_only_the_programs_calls(switch):
    class Recording(torch.Tensor):
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            seen.append(str(func))
            return super().__torch_function__(func, types, args, kwargs)

    runs = []
    for each in (contextlib.nullcontext, switch):
        seen = []
        x = generate().as_subclass(Recording).requires_grad_()
        with each():
            torch.linalg.vector_norm(x).as_subclass(torch.Tensor).backward()
        runs.append(seen)
    assert runs[0] == runs[1]


def test_autocast(switch):
    def step(x):
        with torch.autocast("cpu", torch.bfloat16):
            y = (x[0] @ x[1]).softmax(-1)
            return functional.cross_entropy(y, LABELS) * y.norm()

    assert_close(with_gradient(step, switch), with_gradient(step), rtol=0.02, atol=0.02)
    assert {
        "softmax",
        "log_softmax" if switch is xg.enabled else "cross_entropy",
        "p_norm",
    } <= xg.report().ran.keys()
