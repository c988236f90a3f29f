"""Tests of how crossgrad.torch shares CUDA streams and memory, with the driver in PyTorch's place."""

import ctypes
from ctypes import byref, c_size_t, c_void_p

import numpy as np
import pytest
from numpy.testing import assert_allclose

import crossgrad as cg
from crossgrad import _native
from crossgrad._streams import stream_context

# The norm of so many elements needs scratch memory for its partial sums.
X = np.full(1 << 16, 0.5, np.float32)
NORM = 128
NON_BLOCKING, GLOBAL_CAPTURE = 1, 0


class Pool:
    """As PyTorch's allocator does, this one serves a capture without calling the driver."""

    def __init__(self, address):
        self.free, self.streams = [address + (i << 18) for i in range(4)], []

    def allocate(self, size, stream):
        assert size <= 1 << 18
        self.streams.append(stream)
        return self.free.pop()

    def release(self, address):
        self.free.append(address)


class App:
    def __init__(self, context):
        self.driver = ctypes.CDLL("libcuda.so.1")
        primary, memory = c_void_p(), c_void_p()
        self.call("cuDevicePrimaryCtxRetain", byref(primary), 0)
        self.call("cuCtxPushCurrent_v2", primary)
        self.call("cuMemAlloc_v2", byref(memory), c_size_t(1 << 20))
        self.pool = Pool(memory.value)
        self.context, self.x = context, cg.array(X, context=context)

    def call(self, name, *arguments):
        assert getattr(self.driver, name)(*arguments) == 0

    def stream(self):
        stream = c_void_p()
        self.call("cuStreamCreate", byref(stream), NON_BLOCKING)
        return stream

    def result(self):
        out = cg.array(np.float32(0), context=self.context)
        self.context.synchronize()
        return out

    def context_of(self, stream):
        return stream_context(self.context.device, stream.value, self.pool)

    def norm(self, stream, out):
        _native.p_norm(self.context_of(stream), self.x, 2, None, out)

    def finish(self, stream, out):
        self.call("cuStreamSynchronize", stream)
        return np.asarray(out)


@pytest.fixture
def app(cuda):
    app = App(cuda)
    yield app
    app.call("cuCtxPopCurrent_v2", byref(c_void_p()))


def test_cuda_streams_have_their_own_contexts(app):
    first, second = app.stream(), app.stream()
    used = [app.context_of(stream) for stream in (first, second, first)]
    assert used[0] is used[2] is not used[1]
    assert [context._stream() for context in used] == [first.value, second.value, first.value]


def test_cuda_calls_go_on_after_a_stream_is_destroyed(app):
    streams = app.stream(), app.stream()
    for stream in streams:
        out = app.result()
        app.norm(stream, out)
        assert_allclose(app.finish(stream, out), NORM)
        app.call("cuStreamDestroy_v2", stream)
    assert set(app.pool.streams) == {stream.value for stream in streams}
    assert len(app.pool.free) == 4


def test_cuda_allocator_raises_its_own_error(app):
    stream, out, free = app.stream(), app.result(), app.pool.free
    app.pool.free = []
    with pytest.raises(IndexError, match="empty list"):
        app.norm(stream, out)
    app.pool.free = free
    app.norm(stream, out)
    assert_allclose(app.finish(stream, out), NORM)


def test_cuda_capture_on_a_new_stream(app):
    stream, out, graph, runnable = app.stream(), app.result(), c_void_p(), c_void_p()
    app.call("cuStreamBeginCapture_v2", stream, GLOBAL_CAPTURE)
    app.norm(stream, out)
    app.call("cuStreamEndCapture", stream, byref(graph))
    assert len(app.pool.free) == 4
    assert app.finish(stream, out) == 0
    app.call("cuGraphInstantiateWithFlags", byref(runnable), graph, ctypes.c_ulonglong(0))
    app.call("cuGraphLaunch", runnable, stream)
    assert_allclose(app.finish(stream, out), NORM)


def test_cuda_result_outlives_a_read_on_another_stream(cuda, monkeypatch):
    monkeypatch.setenv("FAKE_CUDA_FREE", "waits")
    producer, consumer = cg.Context(cuda.device), cg.Context(cuda.device)
    target = cg.empty(X.shape, X.dtype, context=consumer)
    result = cg.array(X, context=producer)
    _native.copy(consumer, result.__dlpack__(stream=consumer._stream()), target)
    del result
    cg.array(-X, context=producer)
    producer.synchronize()
    assert_allclose(np.asarray(target), X)
