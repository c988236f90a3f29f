"""Tests of the `Array` class, and of import and export through DLPack."""

import gc
import sys
import weakref

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import crossgrad as cg

X = np.arange(12, dtype="float32").reshape(3, 4)
MASK = X % 3 == 0


class Foreign:
    """This stands for an array of another library, and offers nothing but DLPack."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


class Unversioned(Foreign):
    """This one speaks only the DLPack from before version 1.0."""

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__(stream=stream)


# crossgrad converts a result with the `from_dlpack` of the module that defines the operand's class.
from_dlpack = Foreign


@pytest.mark.parametrize("dtype", ["float32", "bool", "complex64", ml_dtypes.bfloat16])
def test_a_round_trip_keeps_every_byte(dtype, context):
    source = X.astype(dtype).T
    array = cg.array(source, context=context)
    assert (array.shape, array.dtype, array.device) == ((4, 3), source.dtype, context.device)
    assert array.context is context
    assert np.asarray(array).tobytes() == source.tobytes()


def test_results_stay_on_the_device(accelerator, monkeypatch, capfd):
    monkeypatch.setenv("CROSSGRAD_TRACE", "1")
    context = cg.Context(accelerator.device)
    x, mask = cg.array(X, context=context), cg.array(MASK, context=context)
    capfd.readouterr()
    y = cg.softmax(cg.masked_fill(x, mask, -np.inf))
    x_grad, _ = cg.masked_fill_grad(mask, cg.softmax_grad(y, x))
    lines = capfd.readouterr().err.splitlines()
    assert len(lines) == 4
    assert all(
        line.startswith(f"crossgrad: {context.device} ") and line.endswith("staged=0") for line in lines
    )
    assert (type(x_grad), x_grad.context) == (cg.Array, context)
    wanted = cg.softmax_grad(cg.softmax(np.where(MASK, -np.inf, X)), X)
    assert_allclose(np.asarray(x_grad), wanted, atol=1e-5)


def test_host_and_device_operands_mix(context):
    selected = cg.masked_select(cg.array(X, context=context), MASK)
    assert (selected.device, np.asarray(selected).tolist()) == (context.device, [0, 3, 6, 9])
    assert_array_equal(cg.masked_select(X, cg.array(MASK, context=context)), X[MASK], strict=True)


def test_a_wrong_length_is_raised_once(accelerator):
    x, mask = cg.array(X, context=accelerator), cg.array(MASK, context=accelerator)
    cg.masked_select(x, Foreign(mask), out=cg.empty([5], "float32", context=accelerator))
    with pytest.raises(cg.InvalidArgumentError, match="selects 4 elements, but out has 5"):
        accelerator.synchronize()
    accelerator.synchronize()


def test_two_contexts_of_one_device_keep_their_order(accelerator):
    other = cg.Context(accelerator.device)
    x = cg.masked_fill(cg.array(X, context=accelerator), cg.array(MASK, context=accelerator), 1)
    assert cg.masked_fill(x, cg.array(~MASK, context=other), 2, out=x, context=other) is x
    assert_array_equal(np.asarray(x), 2 - MASK)


def test_memory_of_another_device_is_refused(accelerator):
    x, host = cg.array(X, context=accelerator), cg.Context("cpu")
    with pytest.raises(cg.InvalidArgumentError, match=accelerator.device):
        cg.softmax(x, context=host)
    with pytest.raises(cg.InvalidArgumentError, match=accelerator.device):
        cg.from_dlpack(x, context=host)


def test_dropped_arrays_give_their_memory_back(context):
    small = cg.Context(context.device, memory_limit=8 << 20)
    for _ in range(20):
        array = cg.empty([1 << 20], "int8", context=small)
        cg.from_dlpack(Foreign(array), context=small)
        array.__dlpack__()
        array.__dlpack__(max_version=(1, 0))
    with pytest.raises(cg.OutOfMemoryError):
        _ = [cg.empty([1 << 20], "int8", context=small) for _ in range(20)]
    small.trim()


@pytest.mark.parametrize("kind", [Foreign, Unversioned])
def test_a_foreign_array_gives_a_result_of_its_own_kind(kind, context):
    for source in (X[::-1], cg.array(X[::-1], context=context)):
        result = cg.masked_fill(kind(source), kind(MASK), 7, context=context)
        assert type(result) is Foreign
        assert result.__dlpack_device__() == source.__dlpack_device__()
        assert_array_equal(np.asarray(result.array), np.where(MASK, 7, X[::-1]))


def test_a_foreign_array_chooses_its_device_and_takes_out(context):
    x = cg.array(X, context=context)
    out = Foreign(x)
    assert cg.masked_fill(out, cg.from_dlpack(Foreign(cg.array(MASK, context=context))), 7, out=out) is out
    assert_array_equal(np.asarray(x), np.where(MASK, 7, X))
    assert cg.softmax(out).array.device == context.device


def test_without_a_library_the_result_is_an_array(context):
    orphan = type("Orphan", (), {**vars(Foreign), "__module__": "no_such_library"})
    result = cg.copy(orphan(X), context=context)
    assert (type(result), result.device) == (cg.Array, "cpu")
    assert_array_equal(np.from_dlpack(result, copy=True), X)


@pytest.mark.parametrize(("inward", "outward"), [(Foreign, Unversioned), (Unversioned, Foreign)])
def test_sharing_goes_both_ways_and_keeps_the_owner_alive(inward, outward):
    source = X.copy()[:, ::-2]
    alive, address = weakref.ref(source), source.ctypes.data
    shared = np.from_dlpack(outward(cg.from_dlpack(inward(source))))
    del source
    gc.collect()
    assert alive() is not None
    assert shared.ctypes.data == address
    assert_array_equal(shared, X[:, ::-2])
    del shared
    assert alive() is None


def test_read_only_memory_stays_so():
    source = np.broadcast_to(X, X.shape)
    array = cg.from_dlpack(Foreign(source))
    for out in (array, Foreign(source), Unversioned(X.copy())):
        with pytest.raises(cg.InvalidArgumentError, match="out is read-only"):
            cg.softmax(X, out=out)
    assert not np.from_dlpack(array).flags.writeable
    with pytest.raises(BufferError, match="read-only"):
        array.__dlpack__()


def test_export_copies_when_asked(context):
    array = cg.array(X, context=context)
    copy = np.from_dlpack(array, device="cpu", copy=True)
    copy += 1
    assert_array_equal(np.asarray(array), copy - 1)
    with pytest.raises(BufferError, match="device"):
        array.__dlpack__(dl_device=(7, 0))


def test_export_to_the_host_needs_a_copy(accelerator):
    with pytest.raises(BufferError, match="without a copy"):
        np.from_dlpack(cg.array(X, context=accelerator), device="cpu", copy=False)


def test_refusals():
    with pytest.raises(cg.UnsupportedError, match="16 bits"):
        cg.copy(Foreign(np.ones(1, "uint16")))
    with pytest.raises(cg.InvalidArgumentError, match="-1"):
        cg.empty([-1], "int8")
    with pytest.raises(cg.InvalidArgumentError, match="rank"):
        cg.empty([1] * 13, "int8")
    with pytest.raises(cg.InvalidArgumentError, match="-1"):
        cg.masked_select_grad(MASK, Foreign(X), [-1])
    with pytest.raises(TypeError):
        cg.Array()


def test_calls_leak_no_references():
    context, foreign = cg.Context("cpu"), Foreign(X)
    watched = (X, X.dtype, MASK, context, foreign, cg.Array, cg.InvalidArgumentError)
    before = [sys.getrefcount(each) for each in watched]
    for _ in range(10):
        cg.masked_fill(foreign, MASK, cg.array(X, context=context), context=context)
        with pytest.raises(cg.InvalidArgumentError):
            cg.softmax(foreign, 5, context=context)
    gc.collect()
    assert [sys.getrefcount(each) for each in watched] == before


def test_truth_comparisons_and_numbers_are_numpys(context):
    zero, x = cg.array(np.float32(0), context=context), cg.array(X, context=context)
    assert not zero and zero == 0 and zero != 1 and zero < 1 and not zero > 0
    assert (float(cg.p_norm(x, 1)), int(cg.p_norm(x, 0)), complex(zero)) == (66, 11, 0)
    assert_array_equal((x >= 3) & (x <= 5) & (x == x), (X >= 3) & (X <= 5), strict=True)
    with pytest.raises(ValueError, match="ambiguous"):
        bool(x)
    assert {x: 1, zero: 2}[x] == 1
