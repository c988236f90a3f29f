"""Runs crossgrad.torch's functions, and PyTorch's after `install()`, on the samples of its own tests."""

import pytest

pytest.importorskip("torch", reason="needs PyTorch")
pytest.importorskip("expecttest", reason="PyTorch's sample inputs need the expecttest package")

import torch
from torch.testing import assert_close
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_map

import crossgrad.torch as xg
from crossgrad import _native

WITHOUT_NAMESAKE = {"clip_by_norm", "masked_softmax", "scale_add", "total_norm"}
SWITCHES = {"enabled", "install", "report", "uninstall"}
PREFIXES = {"vector_norm": "linalg.", "cross_entropy": "nn.functional."}
OURS = {
    PREFIXES.get(name, "") + name: getattr(xg, name)
    for name in set(xg.__all__) - WITHOUT_NAMESAKE - SWITCHES
}
DTYPES = [getattr(torch, name) for name in _native.OP_DTYPES["copy"]]
CASES = [
    pytest.param(info, dtype, id=f"{info.full_name}-{dtype}")
    for info in op_db
    if info.name in OURS
    for dtype in DTYPES
    if info.supports_dtype(dtype, "cpu") and (dtype.is_floating_point or info.name != "logcumsumexp")
]


def test_every_function_has_samples():
    assert {case.values[0].name for case in CASES} == set(OURS)


def widen(value):
    if isinstance(value, torch.dtype):
        return torch.promote_types(value, torch.float64)
    inexact = torch.is_tensor(value) and (value.is_floating_point() or value.is_complex())
    return value.to(widen(value.dtype)) if inexact else value


@pytest.mark.parametrize(("info", "dtype"), CASES)
def test_samples(info, dtype, backend):
    """The reference is PyTorch in double precision, because its narrower kernels round at every step."""
    samples = list(
        info.sample_inputs("cpu", dtype, requires_grad=dtype.is_floating_point or dtype.is_complex)
    )
    if info.name.endswith("cross_entropy"):  # crossgrad takes class indices, and no probabilities.
        samples = [sample for sample in samples if not sample.args[0].is_floating_point()]
    assert samples
    for sample in samples:
        arguments, options = (sample.input, *sample.args), sample.kwargs
        ours, theirs = OURS[info.name](*arguments, **options), info.op(*arguments, **options)
        exact = info.op(*map(widen, arguments), **{name: widen(each) for name, each in options.items()})
        assert_close(ours, exact.to(theirs.dtype))
        inputs = [each for each in arguments if torch.is_tensor(each) and each.requires_grad]
        if not inputs:
            continue
        g = torch.randn_like(ours)
        wanted = torch.autograd.grad(exact, inputs, widen(g), materialize_grads=True)
        error = 16 * torch.finfo(dtype).eps
        if info.name == "logcumsumexp":  # PyTorch's gradient works from its rounded result.
            error += 16 * torch.finfo(exact.dtype).eps * exact.abs().max().item()
        actual = torch.autograd.grad(ours, inputs, g)
        assert_close(actual, wanted, rtol=error, atol=error)


# Each of PyTorch's entries is listed with an op that must run in crossgrad for some of its samples.
COVERED = {
    "__getitem__": None,
    "index_put": "masked_fill",
    "linalg.norm": "p_norm",
    "linalg.vector_norm": "p_norm",
    "log_softmax": "log_softmax",
    "logcumsumexp": "logcumsumexp",
    "masked_fill": "masked_fill",
    "masked_scatter": "masked_scatter",
    "masked_select": "masked_select",
    "nn.functional.cosine_similarity": "p_norm",
    "nn.functional.cross_entropy": "cross_entropy",
    "nn.functional.normalize": "p_norm",
    "nn.functional.pairwise_distance": "p_norm",
    "nn.functional.softmin": "softmax",
    "norm": "p_norm",
    "softmax": "softmax",
    "_softmax_backward_data": "softmax_grad",
}
INSTALLED_CASES = [
    pytest.param(info, dtype, id=f"{info.full_name}-{dtype}")
    for info in op_db
    if info.name in COVERED and info.variant_test_name != "nuc"
    for dtype in DTYPES
    if info.supports_dtype(dtype, "cpu")
]


def outcome(function, sample, convert=lambda each: each):
    """Return the result of `function` on `sample`, and the gradients of its inputs."""
    arguments, options = tree_map(convert, ((sample.input, *sample.args), sample.kwargs))
    result = function(*arguments, **options)
    inputs = [each for each in (sample.input, *sample.args) if torch.is_tensor(each) and each.requires_grad]
    if not result.requires_grad:
        return [result]
    g = torch.arange(result.numel()).remainder(7).sub(2).reshape(result.shape).to(result.dtype)
    return [result, *torch.autograd.grad(result, inputs, g, materialize_grads=True)]


def layout(x):
    return x.dtype, [stride for stride, extent in zip(x.stride(), x.shape, strict=True) if extent > 1]


@pytest.mark.parametrize(("info", "dtype"), INSTALLED_CASES)
def test_samples_after_install(info, dtype, installed):
    """Apart from rounding, no value is farther than PyTorch's from its value in double precision."""
    functions = [info.op]
    if info.inplace_variant:
        functions.append(lambda x, *rest, **options: info.inplace_variant(x.clone(), *rest, **options))
    needs_gradient = dtype in info.supported_backward_dtypes("cpu")
    for sample in info.sample_inputs("cpu", dtype, requires_grad=needs_gradient):
        for function in functions[: 1 if sample.broadcasts_input else 2]:
            theirs, exact = outcome(function, sample), outcome(function, sample, widen)
            with installed():
                ours = outcome(function, sample)
            assert list(map(layout, ours)) == list(map(layout, theirs))
            for actual, wanted, truth in zip(ours, theirs, exact, strict=True):
                assert_no_worse(actual, wanted, truth)
    if dtype.is_floating_point and COVERED[info.name]:
        assert COVERED[info.name] in xg.report().ran


def assert_no_worse(actual, wanted, truth):
    if not (actual.is_floating_point() or actual.is_complex()) or actual.numel() == 0:
        assert_close(actual, wanted)
        return
    # Double precision has no better reference than PyTorch, and so gets the tolerance of PyTorch's tests.
    tolerance = 1e-7 if actual.dtype == widen(actual.dtype) else 16 * torch.finfo(actual.dtype).eps
    actual, wanted, truth = map(widen, (actual, wanted, truth))
    scale = truth.abs().nan_to_num(0, 0).max().clamp(min=1)
    is_same = (actual == wanted) | (actual.isnan() & wanted.isnan())
    assert (is_same | ((actual - truth).abs() <= (wanted - truth).abs() + tolerance * scale)).all()


@pytest.mark.parametrize(
    "info", [each for each in op_db if each.name in COVERED and each.error_inputs_func]
)
def test_pytorchs_samples_of_errors_after_install(info, installed):
    with installed():
        for error in info.error_inputs("cpu"):
            sample = error.sample_input
            with pytest.raises(error.error_type, match=error.error_regex or None):
                info.op(sample.input, *sample.args, **sample.kwargs)
