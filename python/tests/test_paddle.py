"""Compares the ops with PaddlePaddle's, whose definitions they follow."""

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import crossgrad as cg
from crossgrad import _native

paddle = pytest.importorskip("paddle", reason="needs the paddlepaddle package")
paddle.set_device("cpu")

DTYPES = _native.OP_DTYPES["masked_fill"]
CASES = {
    "rows": ((50, 3), (50, 3), 0.5),
    "four axes": ((6, 8, 9, 18), (6, 8, 9, 18), 0.5),
    "x repeats along rows": ((300, 1), (300, 40), 0.5),
    "x repeats down rows": ((120,), (300, 120), 0.5),
    "empty": ((2, 1, 3), (2, 0, 3), 0.5),
    "all false": ((50, 3), (50, 3), 0),
}
random = np.random.default_rng(0)


def generate(shape, dtype):
    """Return small whole numbers, whose sums are exact in any order."""
    parts = random.integers(-1, 2, (2, *shape))
    return np.asarray(parts[0] + 1j * parts[1] if "complex" in dtype else parts[0]).astype(dtype)


def to_paddle(array):
    if array.dtype == ml_dtypes.bfloat16:
        return paddle.to_tensor(array.astype("float32"), dtype="bfloat16", stop_gradient=False)
    return paddle.to_tensor(array, stop_gradient=False)


def to_numpy(tensor):
    return tensor.numpy().view(ml_dtypes.bfloat16) if tensor.dtype == paddle.bfloat16 else tensor.numpy()


def gradients(result, result_grad, *inputs):
    return [to_numpy(each) for each in paddle.grad(result, list(inputs), to_paddle(result_grad))]


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("dtype", DTYPES)
def test_masked_fill(dtype, case):
    x_shape, mask_shape, density = CASES[case]
    x, mask, value = (
        generate(x_shape, dtype),
        random.random(mask_shape) < density,
        np.array(3).astype(dtype),
    )
    their_x, their_mask = to_paddle(x), paddle.to_tensor(mask)
    theirs = paddle.masked_fill(their_x, their_mask, to_paddle(value))
    assert_array_equal(cg.masked_fill(x, mask, value), to_numpy(theirs), strict=True)
    g = generate(theirs.shape, dtype)
    x_grad, value_grad = cg.masked_fill_grad(mask, g, x_shape, ())
    assert_array_equal(x_grad, *gradients(theirs, g, their_x), strict=True)
    # PaddlePaddle 3.3 gets the value's gradient wrong on the CPU. It is the sum of what the mask selects.
    terms = to_numpy(paddle.masked_select(to_paddle(g), their_mask))
    assert_array_equal(
        value_grad, terms.sum(dtype=float if "float" in dtype else dtype).astype(dtype), strict=True
    )


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("dtype", DTYPES)
def test_masked_select(dtype, case):
    x_shape, mask_shape, density = CASES[case]
    x, mask = generate(x_shape, dtype), random.random(mask_shape) < density
    their_x = to_paddle(x)
    theirs = paddle.masked_select(their_x, paddle.to_tensor(mask))
    assert_array_equal(cg.masked_select(x, mask), to_numpy(theirs), strict=True)
    g = generate(theirs.shape, dtype)
    assert_array_equal(cg.masked_select_grad(mask, g, x_shape), *gradients(theirs, g, their_x), strict=True)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-4), ("float64", 1e-11)])
@pytest.mark.parametrize("axis", [None, 0, -1])
def test_logcumsumexp(axis, dtype, tolerance):
    x, g = random.standard_normal((2, 10, 10, 10)).astype(dtype)
    their_x = to_paddle(x)
    theirs = paddle.logcumsumexp(their_x, axis).reshape(x.shape)
    assert_allclose(cg.logcumsumexp(x, axis), theirs.numpy(), tolerance, tolerance)
    assert_allclose(cg.logcumsumexp_grad(x, g, axis), *gradients(theirs, g, their_x), tolerance, tolerance)


def exact_norm_and_gradient(x, g, p, axis):
    x, p = x.astype(np.longdouble), np.longdouble(p)
    norm = np.sum(abs(x) ** p, axis, keepdims=True) ** (1 / p)
    return norm, g.reshape(norm.shape) * np.sign(x) * (abs(x) / norm) ** (p - 1)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("p", [np.inf, -np.inf, 0, 1, 2, 0.3, 1.5, 3.7])
@pytest.mark.parametrize("shape", [(), (1,), (100, 100), (3, 4, 5, 6, 8)])
def test_p_norm(shape, p, dtype):
    """PaddlePaddle works with 1 / p in float32, and adds 1e-12 to its gradient's divisor."""
    x = np.asarray(random.standard_normal(shape), dtype)
    for axis in [None, 0, -1] if shape else [None]:
        their_x = to_paddle(x)
        theirs = paddle.linalg.vector_norm(their_x, p, axis)
        assert_allclose(cg.p_norm(x, p, axis), theirs.numpy(), 2e-5, strict=True)
        g = np.asarray(random.standard_normal(theirs.shape), dtype)
        x_grad = cg.p_norm_grad(x, g, p, axis)
        if 0 < p < np.inf:
            norm, exact = exact_norm_and_gradient(x, g, p, axis)
            assert_allclose(x_grad, exact, 100 * np.finfo(dtype).eps)
            x_grad *= 1 / (1 + 1e-12 / norm ** (p - 1))
        assert_allclose(x_grad, *gradients(theirs, g, their_x), 2e-5, strict=True)


def test_a_paddle_tensor_gives_a_paddle_tensor():
    result = cg.softmax(paddle.ones([2, 4]))
    assert isinstance(result, paddle.Tensor)
    assert_array_equal(result.numpy(), np.full((2, 4), 0.25))
    assert cg.softmax(result, 0, out=result) is result
    assert_array_equal(result.numpy(), np.full((2, 4), 0.5))
