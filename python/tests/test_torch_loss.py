"""Compares crossgrad.torch.cross_entropy with PyTorch's, and tests how it overwrites the logits."""

import pytest

import crossgrad as cg

pytest.importorskip("torch", reason="needs PyTorch")

import torch
from torch.autograd import grad
from torch.nn import functional
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

import crossgrad.torch as xg

LABELS = torch.tensor([2, 0, -100, 1, 4, 1])
WEIGHT = torch.tensor([0.5, 2, 0, 1, 3])


def generate(*shape, dtype=torch.float32):
    generator = torch.Generator().manual_seed(0)
    return torch.randn(shape or (6, 5), dtype=dtype, generator=generator).requires_grad_()


def with_gradient(loss, x):
    return loss, grad(loss.square().sum(), x)


def overwriting(logits, labels=LABELS, **options):
    return xg.cross_entropy(logits, labels, overwrite_input=True, **options)


INPUTS = {
    "batch": ((6, 5), LABELS),
    "unbatched": ((5,), LABELS[0] + 1),
    "image": ((2, 5, 1, 3), LABELS.view(2, 1, 3)),
}


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize("smoothing", [0, 0.3, 1])
@pytest.mark.parametrize("weight", [None, WEIGHT], ids=["plain", "weighted"])
@pytest.mark.parametrize("name", INPUTS)
def test_every_option_agrees_with_pytorch(name, weight, smoothing, reduction):
    shape, labels = INPUTS[name]
    x, options = generate(*shape), {"weight": weight, "reduction": reduction, "label_smoothing": smoothing}
    wanted = with_gradient(functional.cross_entropy(x, labels, **options), x)
    assert_close(with_gradient(xg.cross_entropy(x, labels, **options), x), wanted)
    if weight is None or not smoothing:
        assert_close(with_gradient(overwriting(x.clone(), labels, **options), x), wanted)


@pytest.mark.filterwarnings("ignore:.*deprecated")
@pytest.mark.parametrize(
    "arguments",
    [
        (None, False),
        (WEIGHT, True, 1, None, "none"),
        (None, None, -100, False),
        (None, False, 1, True),
        (None, None, -100, None, "elementwise_mean", 0.1),
    ],
)
def test_legacy_and_positional_arguments(arguments):
    x, labels = generate(), LABELS.clamp(min=0)
    assert_close(xg.cross_entropy(x, labels, *arguments), functional.cross_entropy(x, labels, *arguments))


@pytest.mark.parametrize(("shape", "labels"), [((5,), LABELS[:1]), ((2, 5), LABELS[:2].to(torch.uint8))])
def test_unusual_targets_that_pytorch_takes(shape, labels):
    x = generate(*shape)
    wanted = functional.cross_entropy(x, labels, reduction="none")
    assert_close(xg.cross_entropy(x, labels, reduction="none"), wanted)


@pytest.mark.parametrize("options", [{}, {"weight": WEIGHT}, {"weight": WEIGHT, "label_smoothing": 0.1}])
def test_ignored_slices_reach_nothing(options):
    x = torch.full((2, 5), torch.nan, requires_grad=True)
    loss = xg.cross_entropy(x, torch.tensor([7, 7]), ignore_index=7, **options)
    (first,) = grad(loss, x, create_graph=True)
    assert_close((loss, first, *grad(first, x, x)), (torch.tensor(0.0), *torch.zeros(2, 2, 5)))
    assert xg.cross_entropy(x[:0], LABELS[:0], **options) == 0


@pytest.mark.parametrize("weight", [None, WEIGHT], ids=["plain", "weighted"])
def test_autocast_and_dtype_give_a_float32_loss(weight):
    x = generate(dtype=torch.bfloat16)
    with torch.autocast("cpu", torch.bfloat16):
        ours, theirs = (library.cross_entropy(x, LABELS, weight) for library in (xg, functional))
    wanted = with_gradient(theirs, x)
    assert_close(with_gradient(ours, x), wanted)
    assert_close(with_gradient(overwriting(x.clone(), weight=weight, dtype=torch.float32), x), wanted)
    assert xg.cross_entropy(x, LABELS, weight).dtype == torch.bfloat16


@pytest.mark.parametrize(
    ("options", "kind", "words"),
    [
        ({"target": LABELS + 1}, cg.InvalidArgumentError, "label .* 5 classes"),
        ({"target": LABELS.abs(), "weight": WEIGHT}, cg.InvalidArgumentError, "label 100"),
        ({"target": LABELS[:, None]}, cg.InvalidArgumentError, r"target has shape \(6, 1\).* needs \(6,\)"),
        ({"target": torch.ones(6, 5)}, cg.UnsupportedError, "probabilities"),
        ({"weight": WEIGHT[1:]}, cg.InvalidArgumentError, "5 classes"),
        ({"reduction": "max", "weight": WEIGHT}, cg.InvalidArgumentError, "reduction is 'max'"),
        ({"label_smoothing": 2, "weight": WEIGHT}, cg.InvalidArgumentError, "smoothing is 2"),
        ({"label_smoothing": 1, "weight": WEIGHT, "overwrite_input": True}, cg.UnsupportedError, "buffers"),
        ({"dtype": torch.int32}, cg.UnsupportedError, "int32"),
    ],
)
def test_refusals_name_their_cause(options, kind, words):
    with pytest.raises(kind, match=words):
        xg.cross_entropy(generate(), **{"target": LABELS} | options)


@pytest.mark.parametrize("weight", [None, torch.ones(4096)], ids=["plain", "weighted"])
def test_overwriting_allocates_nothing_as_large_as_the_logits(weight):
    x = generate(6, 4096)
    logits = x.bfloat16()
    with torch.profiler.profile(profile_memory=True) as profile:
        (logits_grad,) = grad(overwriting(logits, weight=weight, dtype=torch.float32), logits)
    assert logits_grad.data_ptr() == logits.data_ptr()
    assert 0 < max(event.cpu_memory_usage for event in profile.events()) < logits.nbytes / 10


def test_overwriting_a_view_of_logits_that_a_later_term_uses(backend):
    def loss(function):
        logits = (2 * x)[:, :-1]
        return function(logits.mT, LABELS.view(2, 3)) + logits.logsumexp(-1).mean()

    x = generate(2, 4, 5)
    assert_close(with_gradient(loss(overwriting), x), with_gradient(loss(functional.cross_entropy), x))


def test_overwriting_the_result_of_a_checkpointed_or_compiled_model():
    def model(x):
        return (x.sin() @ x.mT).tanh()[:, :5] * 3

    x = generate()
    wanted = with_gradient(functional.cross_entropy(model(x), LABELS), x)
    for logits in (checkpoint(model, x, use_reentrant=False), torch.compile(model, backend="aot_eager")(x)):
        assert_close(with_gradient(overwriting(logits), x), wanted)


def test_without_a_backward_pass_nothing_is_overwritten():
    x = generate()
    with torch.no_grad():
        assert_close(overwriting(x), functional.cross_entropy(generate(), LABELS))
    assert_close(overwriting(x.detach()), functional.cross_entropy(generate(), LABELS))
    assert_close(x, generate())


def backward_twice(x):
    loss = overwriting(2 * x)
    grad(loss, x, retain_graph=True)
    return loss


def saved_by_an_earlier_term(x):
    logits = 2 * x
    return logits.square().sum() + overwriting(logits)


def overwritten_twice(x):
    logits = 2 * x
    return overwriting(logits) + overwriting(logits)


def saved_through_a_hook(x):
    with torch.autograd.graph.save_on_cpu():
        logits = x.tanh()
    return overwriting(logits)


def saved_by_compiled_code(x):
    return overwriting(torch.compile(lambda x: x.tanh().flatten(), backend="aot_eager")(x).view(6, 5))


def input_of_an_earlier_checkpoint(x):
    logits = 2 * x
    return checkpoint(torch.square, logits, use_reentrant=False).sum() + overwriting(logits)


STALE = "modified by an inplace operation"
MISUSES = {
    "leaf": (overwriting, "leaf"),
    "view of a leaf": (lambda x: overwriting(x[:]), "leaf"),
    "expanded": (lambda x: overwriting((2 * x)[:1].expand(6, 5)), "share memory"),
    "windows": (lambda x: overwriting((2 * x).flatten().unfold(0, 5, 2)[:6]), "share memory"),
    "saved by its producer": (lambda x: overwriting(x.tanh()), "TanhBackward0 has saved it"),
    "saved by an earlier term": (saved_by_an_earlier_term, STALE),
    "saved through a hook": (saved_through_a_hook, "has saved it"),
    "saved by compiled code": (saved_by_compiled_code, "has saved it"),
    "input of an earlier checkpoint": (input_of_an_earlier_checkpoint, STALE),
    "overwritten twice": (overwritten_twice, STALE),
    "checkpoint": (lambda x: checkpoint(lambda x: overwriting(x.tanh()), x, use_reentrant=False), "hooks"),
    "second backward": (backward_twice, "only one backward pass"),
    "second order": (lambda x: grad(overwriting(2 * x), x, create_graph=True), "create_graph"),
}


@pytest.mark.parametrize("name", MISUSES)
def test_a_misuse_of_overwriting_is_an_error(name):
    x, (loss, words) = generate(), MISUSES[name]
    with pytest.raises(RuntimeError, match=words):
        loss(x).backward()
    assert_close(x, generate())
