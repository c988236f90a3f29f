"""Runs examples/architectures.py, which holds unmodified models after `install()` to plain PyTorch."""

import os
import re
import subprocess
import sys

import pytest

pytest.importorskip("transformers", reason="needs the transformers package")

EVERYWHERE = {"cross_entropy", "cross_entropy_grad", "p_norm", "softmax", "softmax_grad"}
OPS = {
    "Qwen2": EVERYWHERE,
    "DeBERTa-v2": EVERYWHERE | {"masked_fill", "masked_fill_grad"},
    "LLaVA": EVERYWHERE | {"masked_scatter", "masked_scatter_grad"},
}


def test_losses_and_gradients_match_and_crossgrad_ran(root):
    command = [sys.executable, "-u", root / "examples/architectures.py", "--length", "40", "--steps", "1"]
    variables = os.environ | {"CROSSGRAD_TRACE": "1"}
    printed = subprocess.check_output(
        command, env=variables, stderr=subprocess.STDOUT, text=True, timeout=600
    )
    pattern = r"(.*?)^(\S+): PyTorch .*? differs by (\S+), and the gradients by (\S+)"
    runs = re.findall(pattern, printed, re.DOTALL | re.MULTILINE)
    assert [name for _, name, *_ in runs] == list(OPS)
    for trace, name, loss_error, gradient_error in runs:
        assert OPS[name] <= set(re.findall(r"^crossgrad: cpu (\w+)", trace, re.MULTILINE))
        assert float(loss_error) < 1e-5
        assert float(gradient_error) < 1e-4
