"""Runs examples/fine_tune.py with and without crossgrad, and on two ranks, and compares the results."""

import collections
import os
import re
import socket
import string
import subprocess
import sys
import warnings

import pytest

torch = pytest.importorskip("torch", reason="needs PyTorch")
transformers = pytest.importorskip("transformers", reason="needs the transformers package")

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
LAYERS, STEPS = 6, 4


def save_untrained(folder):
    """Save a model with MiniLM's architecture, random weights and a vocabulary of letters in `folder`."""
    letters = list(string.ascii_lowercase)
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ".", ",", *letters, *("##" + c for c in letters)]
    transformers.BertTokenizer({word: i for i, word in enumerate(words)}).save_pretrained(folder)
    config = transformers.BertConfig(
        hidden_size=384, intermediate_size=1536, num_attention_heads=12, num_hidden_layers=LAYERS
    )
    torch.manual_seed(0)
    transformers.BertModel(config).save_pretrained(folder)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    try:
        transformers.AutoTokenizer.from_pretrained(MODEL).save_pretrained(folder)
        transformers.AutoModel.from_pretrained(MODEL).save_pretrained(folder)
    except OSError as error:
        warnings.warn(f"using random weights, as {MODEL} can't be downloaded: {error}", stacklevel=1)
        save_untrained(folder)
    return folder


@pytest.fixture(scope="module")
def fine_tune(root, model, tmp_path_factory):
    """Return a function that runs the example.

    It returns what the run saved, how often the trace shows the masked gradients and the loss's on each
    backend, and what the run printed.
    """

    def run(*options, launcher=(), **variables):
        record = tmp_path_factory.mktemp("run") / "record.pt"
        script = [root / "examples/fine_tune.py", "--model", model, "--steps", str(STEPS), "--save", record]
        variables = os.environ | variables | {"CROSSGRAD_TRACE": "1"}
        command = [sys.executable, *launcher, *script, *options]
        result = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=600)
        assert result.returncode == 0, result.stderr[-4000:]
        calls = re.findall(r"crossgrad: ([a-z]+)\S* ((?:masked|cross)_\w+_grad) ", result.stderr)
        return torch.load(record), collections.Counter(calls), result.stdout

    return run


@pytest.fixture(scope="module")
def plain(fine_tune):
    record, calls, _ = fine_tune("--plain")
    assert not calls
    assert record["losses"][-1] < 0.9 * record["losses"][0]
    return record


def expected_calls(*backends):
    each = {"masked_fill_grad": LAYERS * STEPS, "masked_select_grad": STEPS, "cross_entropy_grad": STEPS}
    return {(backend, op): count for backend in backends for op, count in each.items()}


def assert_matches(record, plain):
    """Hold each gradient to 1e-4 of its largest element.

    The true gradient of a key's bias is 0, so it takes its scale from the query's bias.
    """
    assert record["losses"] == pytest.approx(plain["losses"], rel=1e-4)
    assert record["gradients"].keys() == plain["gradients"].keys()
    for name, wanted in plain["gradients"].items():
        scale = plain["gradients"][name.replace("key.bias", "query.bias")].abs().max()
        assert (record["gradients"][name] - wanted).abs().max() < 1e-4 * scale, name


def test_the_cpu_beside_pytorch(fine_tune, plain):
    record, calls, printed = fine_tune("--compare", CROSSGRAD_BACKEND="cpu")
    assert calls == expected_calls("cpu")
    assert_matches(record, plain)
    reported = re.findall(r"^(\w+) +[\d.]+ s a step, +\d+ MiB", printed, re.MULTILINE)
    assert reported == ["PyTorch", "crossgrad"]


def test_opencl(opencl, fine_tune, plain):
    record, calls, _ = fine_tune(CROSSGRAD_BACKEND="opencl")
    assert calls == expected_calls("opencl")
    assert_matches(record, plain)


def test_two_ranks_on_two_backends(opencl, fine_tune, plain):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    torchrun = f"-m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port}"
    record, calls, _ = fine_tune(
        "--backends", "cpu,opencl", launcher=torchrun.split(), GLOO_SOCKET_IFNAME="lo"
    )
    assert calls == expected_calls("cpu", "opencl")
    assert_matches(record, plain)
