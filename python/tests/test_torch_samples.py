"""PyTorch's own sample inputs for the five ops."""

import pytest

pytest.importorskip("torch", reason="needs PyTorch")
pytest.importorskip("expecttest", reason="PyTorch's sample inputs need the expecttest package")

import torch
from torch.testing import assert_close
from torch.testing._internal.common_methods_invocations import op_db

import crossgrad.torch as xg

OURS = {
    "masked_fill": xg.masked_fill,
    "masked_select": xg.masked_select,
    "softmax": xg.softmax,
    "logcumsumexp": xg.logcumsumexp,
    "linalg.vector_norm": xg.vector_norm,
}
FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
OTHERS = [
    torch.bool,
    torch.int8,
    torch.uint8,
    torch.int16,
    torch.int32,
    torch.int64,
    torch.cfloat,
    torch.cdouble,
]
CASES = [
    pytest.param(info, dtype, id=f"{info.full_name}-{dtype}")
    for info in op_db
    if info.name in OURS
    for dtype in (FLOATS if info.name == "logcumsumexp" else FLOATS + OTHERS)
    if info.supports_dtype(dtype, "cpu")
]


def test_all_five_have_samples():
    assert {case.values[0].name for case in CASES} == set(OURS)


def widen(value):
    if isinstance(value, torch.dtype):
        return torch.promote_types(value, torch.float64)
    inexact = torch.is_tensor(value) and (value.is_floating_point() or value.is_complex())
    return value.to(widen(value.dtype)) if inexact else value


@pytest.mark.parametrize(("info", "dtype"), CASES)
def test_samples(info, dtype, backend):
    """Values are held to PyTorch's in double precision, since its narrow ones round at every step."""
    samples = list(
        info.sample_inputs("cpu", dtype, requires_grad=dtype.is_floating_point or dtype.is_complex)
    )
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
