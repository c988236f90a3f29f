"""Tests of the choice of device, and of threads, forks, plugins and the command."""

import os
import subprocess
import sys
import sysconfig
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest

import crossgrad as cg


def run_python(code, **variables):
    command = [sys.executable, "-c", "import numpy as np, crossgrad as cg\n" + code]
    result = subprocess.run(
        command, env=os.environ | variables, capture_output=True, text=True, timeout=120
    )
    assert result.returncode == 0, result.stderr
    return result


def build_plugin(root, folder):
    plugin = folder / "example.so"
    sources = sorted((root / "examples/plugin").glob("*.c"))
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-I", root / "include", *sources, "-lm", "-o", plugin], check=True
    )
    return str(plugin)


def test_the_environment_chooses_the_device(backend):
    assert cg.array(np.ones(1)).device.startswith(backend)
    assert cg.array(np.ones(1), context=cg.Context("cpu")).device == "cpu"


def test_a_bad_variable_is_named(monkeypatch):
    monkeypatch.setenv("CROSSGRAD_BACKEND", "abacus")
    with pytest.raises(cg.InvalidArgumentError, match='CROSSGRAD_BACKEND is "abacus"'):
        cg.softmax(np.ones(1))


def test_options():
    assert repr(cg.Context("CPU", threads=3)) == "crossgrad.Context('cpu', threads=3)"
    for options in ({"threads": -1}, {"memory_limit": -1}):
        with pytest.raises(cg.InvalidArgumentError, match=next(iter(options))):
            cg.Context("cpu", **options)


def test_statuses_are_also_the_builtin_exceptions():
    with pytest.raises(ValueError, match="abacus"):
        cg.Context("abacus")
    with pytest.raises(RuntimeError, match="opencl") as missing:
        cg.Context("opencl:99")
    with pytest.raises(MemoryError, match="limit") as full:
        cg.empty([1 << 30], "float32", context=cg.Context("cpu", memory_limit=1 << 20))
    assert (missing.type, full.type) == (cg.UnavailableError, cg.OutOfMemoryError)


def test_other_threads_run_during_a_call():
    """The switch interval is so long that the other thread can run only if the op releases the GIL."""
    x, context = np.ones(1 << 20), cg.Context("cpu", threads=1)
    go, ran = threading.Event(), []
    other = threading.Thread(target=lambda: (go.wait(), ran.append(True)))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        other.start()
        go.set()
        ran_meanwhile = any(cg.softmax(x, out=x, context=context) is x and ran for _ in range(500))
    finally:
        sys.setswitchinterval(interval)
        other.join()
    assert ran_meanwhile


def test_threads_share_a_context_and_keep_their_own_errors(context):
    def work(length):
        x = cg.array(np.ones(length, "float32"), context=context)
        with pytest.raises(cg.InvalidArgumentError, match=f"axis {length} "):
            cg.softmax(x, length)
        return float(np.asarray(cg.p_norm(x, 1)))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(1, 100))) == list(range(1, 100))


def test_a_forked_child_can_run_ops():
    code = """
import os
x = np.ones(1 << 22)
cg.p_norm(x)
if not os.fork():
    os._exit(0 if cg.p_norm(x) == 1 << 11 else 1)
assert os.wait()[1] == 0
"""
    run_python(code, CROSSGRAD_BACKEND="cpu", CROSSGRAD_THREADS="2")


def test_auto_chooses_again_in_a_forked_child(root, tmp_path):
    code = """
import os
assert cg.array(np.ones(1)).device == "example:0"
if not os.fork():
    os._exit(0 if cg.p_norm(np.ones(4, "float32")) == 2 and cg.array(np.ones(1)).device == "cpu" else 1)
assert os.wait()[1] == 0
"""
    run_python(code, CROSSGRAD_PLUGINS=build_plugin(root, tmp_path))


def test_only_numpy_is_imported():
    code = "import sys; cg.softmax(np.ones(1)); assert not {'torch', 'ml_dtypes'} & set(sys.modules)"
    assert run_python(code).stderr == ""


def test_exit_with_arrays_still_shared(context):
    code = "a = cg.softmax(cg.array(np.ones(9, 'f'))); b = cg.from_dlpack(a); c = a.__dlpack__()"
    assert run_python(code, CROSSGRAD_BACKEND=context.device).stderr == ""


def test_a_plugin(root, tmp_path):
    code = """
y = cg.softmax(cg.array(np.ones(4, "float32")))
print(y.device, np.asarray(y)[0], np.from_dlpack(y, device="cpu")[0])
"""
    assert (
        run_python(code, CROSSGRAD_PLUGINS=build_plugin(root, tmp_path)).stdout == "example:0 0.25 0.25\n"
    )


def test_the_command_comes_with_the_package():
    command = Path(sysconfig.get_path("scripts"), "crossgrad")
    assert cg.__version__ == metadata.version("crossgrad")
    assert subprocess.check_output([command, "--version"], text=True) == f"crossgrad {cg.__version__}\n"
    assert subprocess.run([command, "--no-such-option"], capture_output=True).returncode == 2
