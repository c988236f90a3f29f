"""Tests of the binding, on NumPy arrays. The conformance suite tests the accuracy of the kernels."""

import pickle
import tracemalloc

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import crossgrad as cg
from crossgrad import _native

FLOATS = {"float16": 2e-3, ml_dtypes.bfloat16: 2e-2, "float32": 1e-5, "float64": 1e-13}
DTYPES = _native.OP_DTYPES["masked_fill"]
LAYOUTS = {
    "dense": lambda a: a,
    "reversed": lambda a: a[::-1, :, ::-1].copy()[::-1, :, ::-1],
    "transposed": np.asfortranarray,
    "gaps": lambda a: np.repeat(a, 2, axis=-1)[..., 1::2],
    "repeated": lambda a: np.broadcast_to(a[:1], a.shape),
}
SHAPE = (3, 4, 5)


def generate(seed, dtype="float32", shape=SHAPE):
    return np.random.default_rng(seed).uniform(0 if dtype == "uint8" else -3, 3, shape).astype(dtype)


X, MASK, LABELS = generate(0), generate(1) > 0, np.arange(12).reshape(3, 4) % 5


def same(actual, wanted):
    assert type(actual) is np.ndarray
    assert (actual.dtype, actual.shape) == (wanted.dtype, wanted.shape)
    assert actual.tobytes() == wanted.tobytes()


def close(actual, wanted, dtype):
    assert (actual.dtype, actual.shape) == (np.dtype(dtype), wanted.shape)
    assert_allclose(actual.astype(float), wanted, rtol=FLOATS[dtype], atol=FLOATS[dtype])


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", DTYPES)
def test_masked_ops_move_every_dtype_in_every_layout(dtype, layout):
    x, value, mask = map(LAYOUTS[layout], (generate(0, dtype), generate(1, dtype), generate(2) > 0))
    zero = np.zeros_like(x)
    same(cg.masked_fill(x, mask, value), np.where(mask, value, x))
    x_grad, value_grad = cg.masked_fill_grad(mask, x, value_shape=SHAPE)
    same(x_grad, np.where(mask, zero, x))
    same(value_grad, np.where(mask, x, zero))
    same(cg.masked_select(x, mask), x[mask])
    same(cg.masked_select_grad(mask, x[mask]), np.where(mask, x, zero))
    same(cg.masked_scatter(x, mask, value[mask]), np.where(mask, value, x))
    x_grad, source_grad = cg.masked_scatter_grad(mask, x, source_shape=[mask.sum()])
    same(x_grad, np.where(mask, zero, x))
    same(source_grad, x[mask])


def test_masked_ops_broadcast(context):
    x, mask, value, g = (
        generate(0, shape=(3, 1, 5)),
        generate(1, shape=(4, 1)) > 0,
        generate(2, shape=5),
        generate(3),
    )
    full = np.broadcast_to(mask, SHAPE)
    same(cg.masked_fill(x, mask, value, context=context), np.where(mask, value, x))
    x_grad, value_grad = cg.masked_fill_grad(mask, g, x.shape, value.shape, context=context)
    close(x_grad, (g * ~mask).sum(1, keepdims=True), "float32")
    close(value_grad, (g * mask).sum((0, 1)), "float32")
    same(cg.masked_select(x, mask, context=context), np.broadcast_to(x, SHAPE)[full])
    x_grad = cg.masked_select_grad(mask, g[full], x.shape, context=context)
    close(x_grad, (g * mask).sum(1, keepdims=True), "float32")
    same(cg.masked_scatter(x, mask, g[full], context=context), np.where(mask, g, x))
    x_grad, source_grad = cg.masked_scatter_grad(mask, g, x.shape, context=context)
    close(x_grad, (g * ~mask).sum(1, keepdims=True), "float32")
    assert source_grad is None


@pytest.mark.parametrize(
    ("dtype", "value"),
    [
        ("float32", -np.inf),
        ("int64", 2**62 + 1),
        ("bool", True),
        ("complex64", 1j),
        ("float32", np.int8(-3)),
    ],
)
def test_a_number_as_value(dtype, value):
    same(cg.masked_fill(np.zeros(2, dtype), np.array([True, False]), value), np.array([value, 0], dtype))


@pytest.mark.parametrize("value", [-(10**20), 2**63, np.uint64(2**64 - 1), np.uint16(7)])
@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "bool"])
def test_a_value_that_no_int64_holds(dtype, value):
    wanted = np.zeros(2, dtype)
    wanted[0] = value
    assert_array_equal(
        cg.masked_fill(np.zeros(2, dtype), np.array([True, False]), value), wanted, strict=True
    )


def test_a_value_past_64_bits_is_refused_for_integers():
    with pytest.raises(cg.InvalidArgumentError, match="out of range for int64"):
        cg.masked_fill(np.zeros(1, "int64"), np.array([True]), -(10**20))


def test_masked_entries_are_refused():
    masked = np.ma.array([5.0, 999, 12], mask=[False, True, False])
    calls = [cg.p_norm, cg.array, lambda a: cg.total_norm([a]), lambda a: cg.softmax(a.data, out=a)]
    for call in calls:
        with pytest.raises(cg.UnsupportedError, match="masked entries"):
            call(masked)
    assert cg.p_norm(masked[::2]) == 13


@pytest.mark.parametrize("axes", [(0, 2), (-1, 0), (1,), (0, 1, 2), ()])
def test_p_norm_over_several_axes(axes, context):
    x = np.random.default_rng(0).normal(size=(3, 4, 6)).astype("float32")[:, :, :-1]
    wanted = np.sqrt((x * x).sum(axes, keepdims=True))
    assert_allclose(cg.p_norm(x, 2, axes, keepdims=True, context=context), wanted, rtol=1e-5, strict=True)
    assert cg.p_norm(x, 2, axes, context=context).shape == x.sum(axes).shape
    assert_allclose(
        cg.p_norm_grad(x, np.ones_like(wanted), 2, axes, context=context), x / wanted, rtol=1e-5
    )
    for bad in ((0, -3), (3, 1), (0,) * 13):
        with pytest.raises(cg.InvalidArgumentError, match="ax"):
            cg.p_norm(x, 2, bad, context=context)


def test_gradients_that_are_not_asked_for_are_none():
    mask, g = generate(0) > 0, generate(1)
    assert cg.masked_fill_grad(mask, g)[1] is None
    x_grad, value_grad = cg.masked_fill_grad(mask, g, None, ())
    assert x_grad is None
    close(value_grad, g[mask].sum(), "float32")


def test_count_makes_out_a_capacity(context):
    x, mask, count = np.arange(1.0, 5, dtype="float32"), np.array([1, 0, 1, 1], bool), np.array(-1)
    out = cg.masked_select(x, mask, out=np.ones(5, "float32"), count=count, context=context)
    assert (out.tolist(), count) == ([1, 3, 4, 0, 0], 3)
    count[...] = -1
    assert cg.masked_select_grad(mask, x[:2], count=count, context=context).tolist() == [1, 0, 2, 0]
    assert count == 3
    count[...] = -1
    assert cg.masked_scatter(-x, mask, x[:2], count=count, context=context).tolist() == [1, -2, 2, 0]
    assert count == 3
    _, source_grad = cg.masked_scatter_grad(mask, x, None, [4], count=count, context=context)
    assert source_grad.tolist() == [1, 3, 4, 0]


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("axis", [0, -1, None])
def test_softmax(axis, dtype, context):
    x, g = LAYOUTS["reversed"](generate(0, dtype)), generate(1, dtype)
    y = cg.softmax(x, axis, context=context)
    powers = np.exp(x.astype(float))
    close(y, powers / powers.sum(axis, keepdims=True), dtype)
    x_grad = cg.softmax_grad(y, g, axis, context=context)
    y, g = y.astype(float), g.astype(float)
    close(x_grad, y * (g - (y * g).sum(axis, keepdims=True)), dtype)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("axis", [0, -1, None])
def test_log_softmax(axis, dtype, context):
    x, g = LAYOUTS["reversed"](generate(0, dtype)), generate(1, dtype)
    y = cg.log_softmax(x, axis, context=context)
    x = x.astype(float)
    close(y, x - np.log(np.exp(x).sum(axis, keepdims=True)), dtype)
    x_grad = cg.log_softmax_grad(y, g, axis, context=context)
    y, g = y.astype(float), g.astype(float)
    close(x_grad, g - np.exp(y) * g.sum(axis, keepdims=True), dtype)


@pytest.mark.parametrize(("axis", "diagonal"), [(0, None), (None, None), (-1, 0), (-1, 2), (-1, -1)])
def test_masked_softmax(axis, diagonal, context):
    x, g, mask = generate(0), generate(1), generate(2, shape=(4, 5)) > 1
    options = {"scale": 0.3, "context": context}
    visible = ~mask
    if diagonal is not None:
        options |= {"causal": True, "diagonal": diagonal}
        visible = visible & np.tri(4, 5, diagonal, bool)
    y = cg.masked_softmax(x, mask, axis, **options)
    powers = np.exp(0.3 * x) * visible
    close(y, powers / np.maximum(powers.sum(axis, keepdims=True), 1e-30), "float32")
    x_grad = cg.masked_softmax_grad(y, np.where(visible, g, np.nan), axis, **options)
    close(x_grad, 0.3 * y * (g - (y * g).sum(axis, keepdims=True)), "float32")


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize(("ignore", "smoothing", "kind"), [(None, 0, "int64"), (0, 0.25, "int32")])
def test_cross_entropy(ignore, smoothing, kind, reduction, context):
    x, g, labels = generate(0), generate(1, shape=5), np.arange(15, dtype=kind).reshape(3, 5) % 4
    target = (1 - smoothing) * (np.arange(4)[:, None] == labels[:, None]) + smoothing / 4
    logs = x - np.log(np.exp(x).sum(1, keepdims=True))
    counted = labels != ignore
    weights = counted / (counted.sum() if reduction == "mean" else 1)
    losses = -(target * logs).sum(1) * weights
    wanted = losses if reduction == "none" else losses.sum()
    options = {"reduction": reduction, "ignore": ignore, "smoothing": smoothing, "context": context}
    close(cg.cross_entropy(x, labels, 1, **options), wanted, "float32")
    loss, x_grad = cg.cross_entropy_grad(x, labels, g, 1, out=(None, x), **options)
    assert x_grad is x
    close(loss, wanted, "float32")
    close(x_grad, (g * weights)[:, None] * (np.exp(logs) - target), "float32")


def test_clipping_a_list_of_mixed_dtypes_and_kinds(context):
    host = [generate(0, "float16"), generate(1, ml_dtypes.bfloat16)[::-1, ::2], generate(2, shape=7)]
    wanted = np.linalg.norm(np.concatenate([each.astype(float).ravel() for each in host]), 3)
    arrays = [cg.array(host[0], context=context), *host[1:]]
    norm = cg.total_norm(iter(arrays), 3)
    assert type(norm) is cg.Array
    close(np.asarray(norm), wanted, "float32")
    clipped = cg.clip_by_norm(arrays, norm, 2)
    assert [type(each) for each in clipped] == [type(each) for each in arrays]
    for actual, x, dtype in zip(clipped, host, FLOATS, strict=False):
        close(np.asarray(actual), x.astype(float) * 2 / wanted, dtype)
    for returned, x, copy in zip(
        cg.clip_by_norm(arrays, norm, 2, out=arrays), arrays, clipped, strict=True
    ):
        assert returned is x
        assert_array_equal(np.asarray(x), np.asarray(copy))


def test_the_dtype_of_a_total_norm():
    same(cg.total_norm([np.full(4, 60000, "float16")]), np.array(120000, "float32"))
    same(cg.total_norm([np.array(3.0), np.array([-4.0])]), np.array(5.0))
    same(cg.total_norm([]), np.array(0, "float32"))
    assert cg.clip_by_norm([], cg.total_norm([]), 1) == []


def test_scale_add(context):
    x, y = generate(0, shape=(3, 1, 5)), generate(1, shape=(4, 1))
    close(cg.scale_add(0.1, x, -2, y, context=context), 0.1 * x - 2 * y, "float32")


# Each of these gives a float32 result, for an `x` of 16 bits as for one of 32.
WIDE_CALLS = {
    "masked_fill_grad": lambda x: cg.masked_fill_grad(MASK, x, None, (5,), value_dtype="float32")[1],
    "softmax": lambda x: cg.softmax(x, dtype="float32"),
    "log_softmax": lambda x: cg.log_softmax(x, dtype=np.float32),
    "masked_softmax": lambda x: cg.masked_softmax(x, MASK, dtype="float32"),
    "p_norm": lambda x: cg.p_norm(x, dtype="float32"),
    "cross_entropy": lambda x: cg.cross_entropy(x, LABELS, dtype="float32"),
    "cross_entropy_grad": lambda x: cg.cross_entropy_grad(x, LABELS, np.float32(2), loss_dtype="float32")[
        0
    ],
    "scale_add": lambda x: cg.scale_add(0.1, x, 1, X),
}


@pytest.mark.parametrize("dtype", ["float16", ml_dtypes.bfloat16])
@pytest.mark.parametrize("name", WIDE_CALLS)
def test_wide_results_are_not_rounded_to_16_bits(name, dtype, context):
    x = generate(2, dtype)
    actual = WIDE_CALLS[name](cg.array(x, context=context))
    close(np.asarray(actual), WIDE_CALLS[name](x.astype("float32")), "float32")


def test_gradients_of_wide_results_are_narrow():
    x, result = X.astype("float16"), cg.masked_softmax(X, MASK)
    for gradient in (cg.softmax_grad, cg.log_softmax_grad, cg.masked_softmax_grad):
        close(gradient(result, X, dtype="float16"), gradient(result, X), "float16")
    x_grad = cg.p_norm_grad(x, np.float32(9), result=cg.p_norm(x, dtype="float32"))
    close(x_grad, 9 * X / np.linalg.norm(X), "float16")


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("exclusive", [False, True])
def test_logcumsumexp(exclusive, reverse, context):
    x, g = generate(0, shape=(6, 3)), generate(1, shape=(6, 3))
    included = np.tri(6, k=-exclusive).T if reverse else np.tri(6, k=-exclusive)
    sums = included @ np.exp(x)
    options = {"exclusive": exclusive, "reverse": reverse, "context": context}
    close(np.exp(cg.logcumsumexp(x, 0, **options)), sums, "float32")
    wanted = np.exp(x) * (included.T @ (g / np.where(sums, sums, 1)))
    close(cg.logcumsumexp_grad(x, g, 0, **options), wanted, "float32")


@pytest.mark.parametrize("keepdims", [False, True])
@pytest.mark.parametrize("axis", [0, -2, 2, None])
def test_p_norm(axis, keepdims, context):
    x = generate(0)
    norm = cg.p_norm(x, 3, axis, keepdims=keepdims, context=context)
    close(norm, (abs(x) ** 3).sum(axis, keepdims=keepdims) ** (1 / 3), "float32")
    wanted = 2 * x * abs(x) / (abs(x) ** 3).sum(axis, keepdims=True) ** (2 / 3)
    g = np.full_like(norm, 2)
    close(cg.p_norm_grad(x, g, 3, axis, context=context), wanted, "float32")
    close(cg.p_norm_grad(x, g, 3, axis, result=norm * 2, context=context), wanted / 4, "float32")


def test_copy_converts_and_broadcasts():
    x = generate(0)
    same(cg.copy(x, "bfloat16"), x.astype(ml_dtypes.bfloat16))
    same(cg.copy(x[0], out=np.empty(SHAPE, "int32")), np.broadcast_to(x[0], SHAPE).astype("int32"))


def test_scalars_and_empty_arrays():
    same(cg.softmax(np.float32(3)), np.array(1, "float32"))
    same(cg.p_norm(np.array(-2.0), axis=0), np.array(2.0))
    same(cg.p_norm(np.empty((2, 0)), axis=1), np.zeros(2))
    same(cg.masked_fill(np.ones((2, 1, 3)), np.empty((2, 0, 3), bool), 1), np.empty((2, 0, 3)))
    same(cg.masked_select(np.ones(3), np.False_), np.empty(0))


CALLS = {
    "copy": lambda **out: cg.copy(X, **out),
    "masked_fill": lambda **out: cg.masked_fill(X, MASK, 1, **out),
    "masked_fill_grad": lambda out=None: cg.masked_fill_grad(MASK, X, out=(out, None))[0],
    "value_grad": lambda out=None: cg.masked_fill_grad(MASK, X, None, (5,), out=(None, out))[1],
    "masked_select": lambda **out: cg.masked_select(X, MASK, **out),
    "masked_select_grad": lambda **out: cg.masked_select_grad(MASK, X[MASK], **out),
    "softmax": lambda **out: cg.softmax(X, **out),
    "softmax_grad": lambda **out: cg.softmax_grad(X, X, **out),
    "log_softmax": lambda **out: cg.log_softmax(X, **out),
    "log_softmax_grad": lambda **out: cg.log_softmax_grad(X, X, **out),
    "logcumsumexp": lambda **out: cg.logcumsumexp(X, **out),
    "logcumsumexp_grad": lambda **out: cg.logcumsumexp_grad(X, X, **out),
    "p_norm": lambda **out: cg.p_norm(X, 2, 1, **out),
    "p_norm_grad": lambda **out: cg.p_norm_grad(X, np.float32(1), **out),
    "masked_softmax": lambda **out: cg.masked_softmax(X, causal=True, **out),
    "masked_softmax_grad": lambda **out: cg.masked_softmax_grad(X, X, **out),
    "cross_entropy": lambda **out: cg.cross_entropy(X, LABELS, reduction="none", **out),
    "cross_entropy_grad": lambda out=None: cg.cross_entropy_grad(X, LABELS, out=(None, out))[1],
    "loss": lambda out=None: cg.cross_entropy_grad(X, LABELS, out=(out, None))[0],
    "masked_scatter": lambda **out: cg.masked_scatter(X, MASK, -X[MASK], **out),
    "masked_scatter_grad": lambda out=None: cg.masked_scatter_grad(MASK, X, out=(out, None))[0],
    "source_grad": lambda out=None: cg.masked_scatter_grad(MASK, X, None, [MASK.sum()], out=(None, out))[1],
    "total_norm": lambda **out: cg.total_norm([X, X], **out),
    "clip_by_norm": lambda out=None: cg.clip_by_norm([X], X.max(), 1, out=None if out is None else [out])[
        0
    ],
    "scale_add": lambda **out: cg.scale_add(2, X, 3, X, **out),
}


@pytest.mark.parametrize("op", _native.OP_DTYPES)
def test_every_op_of_the_library_has_an_exported_and_tested_wrapper(op):
    assert op in cg.__all__
    assert op in CALLS


@pytest.mark.parametrize("name", CALLS)
def test_out_is_written_and_returned_and_its_gaps_are_left(name):
    wanted = CALLS[name]()
    pairs = np.full((*wanted.shape, 2), 7, "float32")
    out = pairs[..., 0]
    assert CALLS[name](out=out) is out
    close(out, wanted, "float32")
    assert_array_equal(pairs[..., 1], 7)


@pytest.mark.parametrize("name", CALLS)
def test_a_read_only_out_is_refused(name):
    out = np.zeros_like(CALLS[name]())
    out.flags.writeable = False
    first = dict.fromkeys(["masked_fill_grad", "masked_scatter_grad", "loss", "clip_by_norm"], r"\[0\]")
    item = (first | dict.fromkeys(["value_grad", "source_grad", "cross_entropy_grad"], r"\[1\]")).get(
        name, ""
    )
    with pytest.raises(cg.InvalidArgumentError, match=f"^out{item} is read-only"):
        CALLS[name](out=out)
    assert not out.any()


def test_strided_operands_are_not_copied():
    x = np.ones((1024, 2048), "float32")[::-1, ::2].T
    tracemalloc.start()
    cg.softmax(x, out=x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 100
    assert_array_equal(x, 1 / 1024)


def swapped(dtype):
    return np.ones(3, np.dtype(dtype).newbyteorder())


REFUSALS = [
    (lambda: cg.softmax(swapped("float32")), cg.UnsupportedError, "x has dtype >f4.*native byte order"),
    (lambda: cg.softmax(np.ones(3), out=swapped("float64")), cg.UnsupportedError, "out has dtype >f8"),
    (lambda: cg.softmax_grad(swapped("float32"), X), cg.UnsupportedError, "^result has dtype"),
    (lambda: cg.masked_select(X, MASK, count=np.int64(0)), cg.InvalidArgumentError, "^count is read-only"),
    (lambda: _native.softmax(cg.Context("cpu"), X, X), TypeError, "softmax takes 4 arguments, not 3"),
    (lambda: cg.softmax(swapped(ml_dtypes.bfloat16)), cg.UnsupportedError, "native byte order"),
    (lambda: cg.softmax(np.zeros(13, "u1")[1:].view("f4")), cg.InvalidArgumentError, "x .*aligned"),
    (lambda: cg.softmax(np.zeros(3, "f4,u1")["f0"]), cg.InvalidArgumentError, "stride of 5 bytes"),
    (lambda: cg.copy(np.ones(3, "uint16")), cg.UnsupportedError, "source has dtype uint16.* bool, int8"),
    (lambda: cg.copy(np.zeros(3, "V2")), cg.UnsupportedError, "V2"),
    (lambda: cg.copy(np.ones(3, object)), cg.UnsupportedError, "object"),
    (lambda: cg.copy(np.ones(3, np.longdouble)), cg.UnsupportedError, "float128"),
    (lambda: cg.softmax(np.ones(3, int)), cg.UnsupportedError, "xg_softmax: .*real floats, not int64"),
    (lambda: cg.softmax(np.ones((1,) * 13)), cg.InvalidArgumentError, "rank 13"),
    (lambda: cg.softmax(X, 3), cg.InvalidArgumentError, "axis 3"),
    (lambda: cg.p_norm(X, 2, -4), cg.InvalidArgumentError, "axis -4"),
    (lambda: cg.softmax(X, -(2**31)), cg.InvalidArgumentError, "axis -2147483648"),
    (lambda: cg.softmax(X, 2**64), cg.InvalidArgumentError, "axis 18446744073709551616"),
    (lambda: cg.softmax(X, 1.0), TypeError, "integer"),
    (lambda: cg.softmax(X, (0, 1)), TypeError, "integer"),
    (lambda: cg.p_norm(X, np.nan), cg.InvalidArgumentError, "NaN"),
    (lambda: cg.softmax([1.0]), TypeError, "not list"),
    (lambda: cg.softmax(X, context="cpu"), TypeError, "crossgrad.Context, not 'cpu'"),
    (lambda: cg.array(X, context="cpu"), TypeError, "crossgrad.Context, not 'cpu'"),
    (lambda: cg.p_norm(X, out=np.float32(0)), cg.InvalidArgumentError, "read-only"),
    (lambda: cg.masked_fill(X, X, 0), cg.InvalidArgumentError, "mask has dtype float32"),
    (lambda: cg.masked_fill(X, MASK.T, 0), cg.InvalidArgumentError, r"xg_masked_fill: .*\[5, 4, 3\]"),
    (lambda: cg.masked_fill_grad(MASK, X, out=X[:2]), TypeError, "pair"),
    (lambda: cg.masked_select_grad(MASK, X, (5,), out=X), cg.InvalidArgumentError, r"x_shape is \(5,\)"),
    (lambda: cg.masked_select_grad(MASK, X), cg.InvalidArgumentError, "out_grad has 60"),
    (lambda: cg.copy(X[:2], out=X[1:]), cg.InvalidArgumentError, "overlaps"),
    (lambda: cg.softmax(X, dtype="float32", out=X), TypeError, "a dtype or an array in out, not both"),
    (lambda: cg.softmax(X, dtype="float64"), cg.InvalidArgumentError, "float64, but x has float32"),
    (lambda: cg.masked_softmax(X, scale=0), cg.InvalidArgumentError, "scale is 0"),
    (lambda: cg.masked_softmax(X, diagonal=1), cg.InvalidArgumentError, "needs causal=True"),
    (lambda: cg.masked_softmax(X, None, 0, causal=True), cg.InvalidArgumentError, "the last axis"),
    (lambda: cg.cross_entropy(X, LABELS + 1), cg.InvalidArgumentError, "label 5 .* 5 classes"),
    (lambda: cg.cross_entropy(X, X[..., 0]), cg.InvalidArgumentError, "must be int32 or int64"),
    (lambda: cg.cross_entropy(X, LABELS, smoothing=2), cg.InvalidArgumentError, "smoothing is 2"),
    (lambda: cg.cross_entropy(X, LABELS, reduction="max"), cg.InvalidArgumentError, "reduction is 'max'"),
    (lambda: cg.cross_entropy(X, LABELS, out=X[..., 0]), cg.InvalidArgumentError, "with reduction 'mean'"),
    (lambda: cg.cross_entropy_grad(X, LABELS, out=X), TypeError, r"pair, \(loss, x_grad\)"),
    (lambda: cg.masked_scatter(X, MASK, X), cg.InvalidArgumentError, "source has 60"),
    (lambda: cg.total_norm(X), TypeError, "not one array"),
    (lambda: cg.total_norm([X, None]), TypeError, r"x\[1\] is None"),
    (lambda: cg.total_norm([X, swapped("float32")]), cg.UnsupportedError, r"x\[1\] has dtype >f4"),
    (lambda: cg.total_norm([X, np.ones(2)]), cg.InvalidArgumentError, "float64.*entry 1 of the list"),
    (lambda: cg.clip_by_norm([X], X.max(), 0), cg.InvalidArgumentError, "limit is 0"),
    (lambda: cg.clip_by_norm([X], X.max(), 1, out=[]), cg.InvalidArgumentError, "0 entries, but x has 1"),
    (lambda: _native.total_norm(cg.Context("cpu"), 2, (X,), 2, None), ValueError, "and must have 2"),
    (lambda: cg.scale_add("1", X, 1, X), TypeError, "real number"),
]


@pytest.mark.parametrize(("call", "kind", "words"), REFUSALS, ids=[words for *_, words in REFUSALS])
def test_refusals_name_their_cause(call, kind, words):
    # This puts bfloat16 in the extension's cache of dtypes, where look-alikes such as V2 must not match.
    cg.softmax(np.ones(1, ml_dtypes.bfloat16))
    with pytest.raises(kind, match=words) as caught:
        call()
    assert type(pickle.loads(pickle.dumps(caught.value))) is caught.type
