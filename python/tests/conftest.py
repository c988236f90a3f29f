"""Fixtures for devices and for crossgrad.torch's switches. A test never sees the caller's variables.

A test skips if its device is missing, unless CROSSGRAD_TEST_DEVICES lists that device.
"""

import contextlib
import os
import sys
from pathlib import Path

import pytest

import crossgrad

REQUIRED_DEVICES = os.environ.get("CROSSGRAD_TEST_DEVICES", "").replace(",", " ").split()

for variable in [name for name in os.environ if name.startswith("CROSSGRAD_")]:
    del os.environ[variable]


def context_or_skip(device):
    try:
        return crossgrad.Context(device)
    except crossgrad.UnavailableError as error:
        if device in REQUIRED_DEVICES:
            raise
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


@pytest.fixture(autouse=True)
def _plain_pytorch():
    """Each test starts with PyTorch's own kernels, and an empty report."""
    yield
    if integration := sys.modules.get("crossgrad.torch"):
        integration.uninstall()
        integration.report(reset=True)


@pytest.fixture
def installed():
    """Return a context manager for the time between `install()` and `uninstall()`."""
    integration = pytest.importorskip("crossgrad.torch", reason="needs PyTorch")

    @contextlib.contextmanager
    def block():
        integration.install()
        yield
        integration.uninstall()

    return block


@pytest.fixture(params=["install", "enabled"])
def switch(request, installed):
    """Run the test once with each way to turn the routes on."""
    return installed if request.param == "install" else sys.modules["crossgrad.torch"].enabled
