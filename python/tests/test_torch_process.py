"""Tests of crossgrad.torch as a guest: what its switches reach, and its threads, forks and memory."""

import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import crossgrad as cg

pytest.importorskip("torch", reason="needs PyTorch")

import torch

import crossgrad.torch as xg
from crossgrad.torch import _launch
from crossgrad.torch._routes import ROUTES


def forward():
    return torch.ones(3, requires_grad=True).softmax(0).sum()


def on_another_thread(function):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


def run_python(code):
    code = "import os, torch, crossgrad.torch as xg\n" + code
    subprocess.run([sys.executable, "-W", "error::UserWarning", "-c", code], check=True, timeout=120)


def test_install_reaches_every_thread():
    xg.install()
    on_another_thread(lambda: forward().backward())
    assert xg.report().ran == {"softmax": 1, "softmax_grad": 1}


def test_uninstall_leaves_no_trace():
    def state():
        tables = [torch._C._dispatch_dump_table(route.overload.name()) for route in ROUTES]
        return tables, torch.compiler.config.cache_key_tag

    before = state()
    xg.install()
    xg.install()
    assert state() != before
    losses = forward() + torch.ones(2, requires_grad=True).norm()
    xg.uninstall()
    xg.uninstall()
    assert state() == before
    losses.backward()
    assert xg.report().ran == {"softmax": 1, "p_norm": 1, "p_norm_grad": 1}


def test_a_block_reaches_its_thread_and_its_gradients_only():
    def step():
        with xg.enabled():
            with xg.enabled():
                on_another_thread(lambda: forward().backward())
            xg.uninstall()
            return forward()

    inside = on_another_thread(step)
    assert xg.report(reset=True).ran == {"softmax": 1}
    on_another_thread(lambda: forward().backward())
    assert xg.report().ran == {}
    on_another_thread(inside.backward)
    assert xg.report().ran == {"softmax_grad": 1}


def test_a_block_may_be_entered_again_and_ends_on_an_exception():
    block = xg.enabled()
    for _ in range(2):
        with pytest.raises(IndexError), block:
            forward().softmax(1)
        forward()
    assert xg.report().ran == {"softmax": 2}


def test_the_report(installed):
    assert re.findall(r"\w.*", str(xg.report())) == [
        "Ran in crossgrad:",
        "none",
        "Left to PyTorch:",
        "none",
    ]
    with installed():
        forward().backward()
        torch.ones(0).norm()
    report = xg.report(reset=True)
    assert report.left == {"aten::linalg_vector_norm": {"the tensor is empty": 1}}
    assert re.findall(r"\w.*", str(report)) == [
        "Ran in crossgrad:",
        "1  softmax",
        "1  softmax_grad",
        "Left to PyTorch:",
        "1  aten::linalg_vector_norm: the tensor is empty",
    ]
    assert xg.report().ran == xg.report().left == {}


def test_the_report_stays_short(installed):
    with installed():
        for rank in range(13, 63):
            torch.ones([1] * rank).softmax(0)
    assert xg.report().left["aten::_softmax"]["other reasons"] == 34


def test_a_backend_that_cannot_start_is_no_reason_to_fall_back(switch, monkeypatch):
    monkeypatch.setenv("CROSSGRAD_BACKEND", "opencl:99")
    with switch():
        for call in (forward, torch.ones(1).norm):
            with pytest.raises(cg.UnavailableError):
                call()


def test_a_misspelt_backend_is_no_reason_to_fall_back(switch, monkeypatch):
    monkeypatch.setenv("CROSSGRAD_BACKEND", "abacus")
    with switch(), pytest.raises(cg.InvalidArgumentError, match="abacus"):
        forward()


def test_a_forked_worker_leaves_the_parents_accelerator_to_it(opencl, monkeypatch):
    monkeypatch.setenv("CROSSGRAD_BACKEND", "opencl")
    run_python("""
def collate(batch):
    return torch.tensor(batch).softmax(0).tolist(), str(xg.report())

xg.install()
assert torch.ones(2).softmax(0).tolist() == [0.5, 0.5]
loader = torch.utils.data.DataLoader([1.0, 1.0], 2, num_workers=1, collate_fn=collate)
[(result, report)] = loader
assert result == [0.5, 0.5] and "fork" in report, report
""")


def test_one_threads_call_does_not_hold_up_anothers():
    """A context takes one call at a time, and the GIL is released during each."""

    def context(_):
        barrier.wait()
        used = []
        _launch.launch(lambda context: used.append(context), torch.ones(1), counts=False)
        return used[0]

    barrier = threading.Barrier(2)
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(context, range(2))
    assert first is not second


def test_no_memory_is_held_after_the_tensors_are_gone(monkeypatch):
    """Composite rules need several temporaries of the tensor's size."""
    monkeypatch.setenv("CROSSGRAD_KERNELS", "composite")
    monkeypatch.setenv("MALLOC_MMAP_THRESHOLD_", "65536")
    run_python("""
def resident_after(size):
    xg.softmax(torch.ones(size, 1024), 1)
    return int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGE_SIZE")

before = resident_after(64)
assert resident_after(4096) - before < 4 << 20
""")
