"""Fixtures for devices. A test skips if its device is missing, and never sees the caller's variables."""

import os
from pathlib import Path

import pytest

import crossgrad

for variable in [name for name in os.environ if name.startswith("CROSSGRAD_")]:
    del os.environ[variable]


def context_or_skip(device):
    try:
        return crossgrad.Context(device)
    except crossgrad.UnavailableError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def root():
    return Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session", params=["cpu", "opencl", "cuda"])
def context(request):
    return context_or_skip(request.param)


@pytest.fixture(scope="session", params=["opencl", "cuda"])
def accelerator(request):
    return context_or_skip(request.param)


@pytest.fixture(scope="session")
def opencl():
    return context_or_skip("opencl")


@pytest.fixture(scope="session")
def cuda():
    return context_or_skip("cuda")


@pytest.fixture(params=["cpu", "opencl"])
def backend(request, monkeypatch):
    """Run the test once for each backend, with CROSSGRAD_BACKEND naming it."""
    if request.param == "opencl":
        request.getfixturevalue("opencl")
    monkeypatch.setenv("CROSSGRAD_BACKEND", request.param)
    return request.param


@pytest.fixture
def whole_graphs():
    """Let torch.compile trace ops with data-dependent shapes, which older versions do only on request."""
    with pytest.importorskip("torch._dynamo").config.patch(capture_dynamic_output_shape_ops=True):
        yield
