"""The Python in the README and the manual runs, and the manual names all that is public."""

import re

import pytest

import crossgrad

pytest.importorskip("torch", reason="needs PyTorch")

import crossgrad.torch


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/pytorch.md"])
def test_the_examples_run(page, root):
    blocks = re.findall(r"^```python\n(.*?)^```", (root / page).read_text(), re.DOTALL | re.MULTILINE)
    assert blocks
    exec("".join(blocks), {})


@pytest.mark.parametrize(("module", "page"), [(crossgrad, "python.md"), (crossgrad.torch, "pytorch.md")])
def test_every_name_is_in_the_manual(module, page, root):
    manual = (root / "docs" / page).read_text()
    for name in module.__all__:
        assert re.search(rf"`(crossgrad\.)?{name}\b", manual), name
