"""Runs the functions of crossgrad.torch on the sample inputs of PyTorch's own tests."""

import pytest

pytest.importorskip("torch", reason="needs PyTorch")
pytest.importorskip("expecttest", reason="PyTorch's sample inputs need the expecttest package")

import torch
from torch.testing import assert_close
from torch.testing._internal.common_methods_invocations import op_db

import crossgrad.torch as xg
from crossgrad import _native

WITHOUT_NAMESAKE = {"clip_by_norm", "enabled", "masked_softmax", "scale_add", "total_norm"}
PREFIXES = {"vector_norm": "linalg.", "cross_entropy": "nn.functional."}
OURS = {PREFIXES.get(name, "") + name: getattr(xg, name) for name in set(xg.__all__) - WITHOUT_NAMESAKE}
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
