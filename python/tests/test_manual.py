"""The Python in the README and the manual runs, and the manual names all that is public."""

import re

import pytest

import crossgrad

pytest.importorskip("torch", reason="needs PyTorch")

import crossgrad.torch


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_examples_run(page, root):
    blocks = re.findall(r"^```python\n(.*?)^```", (root / page).read_text(), re.DOTALL | re.MULTILINE)
    assert blocks
    exec("".join(blocks), {})


def test_every_name_is_in_the_manual(root):
    manual = (root / "docs/python.md").read_text()
    for name in crossgrad.__all__ + crossgrad.torch.__all__:
        assert re.search(rf"`(crossgrad\.)?{name}\b", manual), name
