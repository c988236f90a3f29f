"""Compares the functions of crossgrad.torch with PyTorch's, and with finite differences."""

import re
import subprocess
import sys

import pytest

import crossgrad as cg
from crossgrad import _native

pytest.importorskip("torch", reason="needs PyTorch")

import torch
from torch.autograd import forward_ad, grad, gradcheck, gradgradcheck
from torch.testing import assert_close

import crossgrad.torch as xg

MASK = torch.tensor([[True, False, True, True], [False, False, True, False], [True, False, False, False]])
LABELS = torch.tensor([[2, 0, -100, 1], [1, 1, 2, 0]])


def generate(*shape, dtype=torch.float64, seed=0):
    generator = torch.Generator().manual_seed(seed + sum(shape))
    return torch.randn(shape, dtype=dtype, generator=generator).requires_grad_()


def rows(x, mask):
    with xg.enabled():
        return x[mask]


def norm_case(shape, *arguments):
    return lambda x: xg.vector_norm(x, *arguments), [shape]


FUNCTIONS = {
    "fill with a number": (lambda x: xg.masked_fill(x, MASK, 2), [(2, 3, 4)]),
    "fill with a scalar": (lambda x, value: xg.masked_fill(x, MASK, value), [(3, 4), ()]),
    "fill, all broadcast": (lambda x, value: xg.masked_fill(x, MASK, value), [(2, 1, 1), (4,)]),
    "fill, value alone": (lambda value: xg.masked_fill(MASK.to(value.dtype), MASK, value), [(2, 3, 1)]),
    "select": (lambda x: xg.masked_select(x, MASK), [(2, 3, 4)]),
    "select, x broadcast": (lambda x: xg.masked_select(x, MASK), [(3, 1)]),
    "select rows": (lambda x: rows(x, MASK), [(3, 4, 2)]),
    "scatter, x broadcast": (lambda x, source: xg.masked_scatter(x, MASK, source), [(4,), (2, 3)]),
    "scatter, x alone": (lambda x: xg.masked_scatter(x, MASK, x.new_ones(5)), [(3, 4)]),
    "scatter, source alone": (
        lambda source: xg.masked_scatter(MASK.to(source.dtype), MASK, source),
        [(5,)],
    ),
    "masked softmax": (lambda x: xg.masked_softmax(x, MASK, 0, scale=0.5), [(3, 4)]),
    "causal softmax": (lambda x: xg.masked_softmax(x, causal=True, diagonal=-1), [(4, 3)]),
    "mean loss": (lambda x: xg.cross_entropy(x, LABELS, label_smoothing=0.2), [(2, 3, 4)]),
    "each loss": (lambda x: xg.cross_entropy(x, LABELS[0], reduction="none"), [(4, 3)]),
    "weighted loss": (
        lambda x: xg.cross_entropy(x, LABELS[0], 1.0 + MASK[:, 0], label_smoothing=0.2),
        [(4, 3)],
    ),
    "softmax": (lambda x: xg.softmax(x, 0), [(3, 4)]),
    "softmax of a scalar": (lambda x: xg.softmax(x, -1), [()]),
    "log_softmax": (lambda x: xg.log_softmax(x, 0), [(3, 4)]),
    "log_softmax of a scalar": (lambda x: xg.log_softmax(x, -1), [()]),
    "logcumsumexp": (lambda x: xg.logcumsumexp(x, 0), [(7, 2)]),
    "logcumsumexp of a scalar": (lambda x: xg.logcumsumexp(x, 0), [()]),
    **{f"norm {p}": norm_case((3, 4), p, 1) for p in (0, 1, 2, 3, 0.3, -1.5, torch.inf, -torch.inf)},
    "norm of a scalar": norm_case((), 3, 0),
    "norm of everything": norm_case((3, 2), 3, None, True),
    "norm of axes together": norm_case((2, 3, 2), 3, (1, 2)),
    "norm of axes apart": norm_case((2, 3, 2, 2), 3, (-1, 1), True),
}


def case(name, dtype=torch.float64):
    function, shapes = FUNCTIONS[name]
    return function, [generate(*shape, dtype=dtype) for shape in shapes]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_first_and_second_gradients(name, backend):
    function, inputs = case(name)
    assert gradcheck(function, inputs, check_batched_grad=True)
    assert gradgradcheck(function, inputs)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_third_and_fourth_gradients(name):
    function, inputs = case(name)

    def second(*inputs):
        results = [function(*inputs)]
        for _ in range(2):
            results = grad(sum(each.sin().sum() for each in results), inputs, create_graph=True)
        return results

    assert gradcheck(second, inputs, fast_mode=True)
    assert gradgradcheck(second, inputs, fast_mode=True)


@pytest.mark.parametrize("name", ["fill, all broadcast", "select, x broadcast", "norm of axes apart"])
def test_complex_gradients(name):
    assert gradcheck(*case(name, torch.complex128))
    assert gradgradcheck(*case(name, torch.complex128), fast_mode=True)


def second_gradient(function, x, direction):
    (first,) = grad(function(x).sum(), x, create_graph=True)
    return grad(first, x, direction)[0]


def test_second_gradient_of_logcumsumexp_far_from_zero():
    """Only the last output is curved. Its Hessian in the last two inputs is [[1, -1], [-1, 1]] / 4."""
    x = torch.tensor([-torch.inf, -3e38, 1e8, 1e8], requires_grad=True)
    actual = second_gradient(lambda x: xg.logcumsumexp(x, 0), x, torch.tensor([5.0, 7, 1, 0]))
    assert_close(actual, torch.tensor([0, 0, 0.25, -0.25]))


@pytest.mark.parametrize(("p", "wanted"), [(2, [0.5, 0]), (3, [0, 0]), (1.5, [0, 0])])
def test_second_gradient_of_norms_at_zeros(p, wanted):
    x = torch.tensor([[0.0, 2], [0, 0]], requires_grad=True)
    actual = second_gradient(lambda x: xg.vector_norm(x, p, 1), x, torch.ones(2, 2))
    assert_close(actual, torch.tensor([wanted, [0.0, 0]]))


def test_the_gradient_outlives_a_float16_norm_that_overflows():
    x = torch.full((4,), 60000, dtype=torch.float16, requires_grad=True)
    xg.vector_norm(x).backward()
    assert x.grad.tolist() == [0.5] * 4


def test_lazily_conjugated_and_negated_tensors():
    z = generate(3, 4, dtype=torch.complex64).conj()
    assert_close(xg.masked_select(z, MASK), z.masked_select(MASK))
    assert_close(xg.softmax(z.imag, 0), z.imag.softmax(0))
    for call in (cg.softmax, cg.from_dlpack):
        with pytest.raises(cg.UnsupportedError, match="resolve_neg"):
            call(z.detach().imag)


def test_out():
    x, out = generate(3, 4).detach(), torch.empty(0, dtype=torch.float64)
    assert xg.masked_select(x, MASK, out=out) is out
    assert_close(out, x[MASK])
    assert_close(xg.vector_norm(x, dim=0, out=out), x.norm(dim=0))
    with pytest.raises(RuntimeError, match="gradient"):
        xg.logcumsumexp(generate(3), 0, out=out)


@pytest.mark.parametrize(
    ("call", "kind"),
    [
        (lambda lib: lib.softmax(generate(3), 1), IndexError),
        (lambda lib: lib.logcumsumexp(generate(), -2), IndexError),
        (lambda lib: lib.masked_fill(generate(3), MASK, 0), RuntimeError),
        (lambda lib: lib.masked_select(generate(3), MASK), RuntimeError),
        (lambda lib: lib.masked_scatter(generate(3, 4), MASK, generate(4)), RuntimeError),
        (lambda lib: lib.masked_fill(generate(4, dtype=torch.float16), MASK, -1e9), RuntimeError),
        (lambda lib: lib.masked_fill(generate(4), MASK, 1j), RuntimeError),
        (lambda lib: getattr(lib, "linalg", lib).vector_norm(generate(3, 4), dim=(0, -2)), RuntimeError),
        (
            lambda lib: getattr(lib, "linalg", lib).vector_norm(generate(3), dtype=torch.float32),
            RuntimeError,
        ),
    ],
)
def test_mistakes_raise_what_they_do_in_pytorch(call, kind):
    for library in (torch, xg):
        with pytest.raises(kind):
            call(library)


def test_what_is_not_covered_says_so():
    with pytest.raises(cg.UnsupportedError, match="complex128"):
        xg.logcumsumexp(generate(3, dtype=torch.complex128), 0)
    with pytest.raises(cg.UnsupportedError, match="meta"):
        xg.softmax(torch.ones(3, device="meta"), 0)
    with forward_ad.dual_level(), pytest.raises(cg.UnsupportedError, match="forward-mode"):
        xg.softmax(forward_ad.make_dual(generate(3), generate(3)), 0)


@pytest.mark.parametrize(("variable", "device"), [("", "cpu"), (" Auto", "cpu"), ("opencl", "opencl:0")])
def test_cpu_tensors_run_where_the_environment_says(variable, device, opencl, monkeypatch, capfd):
    monkeypatch.setenv("CROSSGRAD_TRACE", "1")
    # Contexts are cached by the variable's value, so the spaces force a new one, which traces.
    monkeypatch.setenv("CROSSGRAD_BACKEND", variable + "  ")
    xg.softmax(generate(3), 0).backward(generate(3))
    calls = re.findall(r"^crossgrad: (\S+) (\w+)", capfd.readouterr().err, re.MULTILINE)
    assert calls == [(device, "softmax"), (device, "softmax_grad")]


def test_no_threads_are_started_beside_pytorchs():
    if not torch.backends.openmp.is_available():
        pytest.skip("this PyTorch has no OpenMP")
    code = """
import os, torch, crossgrad.torch
torch.set_num_threads(3)
x = torch.ones(2048, 2048).exp()
before = set(os.listdir("/proc/self/task"))
assert crossgrad.torch.masked_fill(x, x > 0, 1).sum() == x.numel()
assert set(os.listdir("/proc/self/task")) == before
"""
    subprocess.run([sys.executable, "-c", code], check=True, timeout=120)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_the_core_package_takes_tensors(dtype):
    x = generate(4, 3, dtype=dtype).detach().T
    assert_close(cg.masked_fill(x, MASK, 2), x.masked_fill(MASK, 2))
    assert_close(torch.from_dlpack(cg.array(x, context=cg.Context("cpu"))), x)
    assert cg.masked_fill(x, MASK, 2, out=x) is x
    assert (x[MASK] == 2).all()


def block(library, x, value):
    x = library.softmax(library.masked_fill(x @ x.mT @ x, MASK.to(x.device), value), -1)
    norms = getattr(library, "linalg", library).vector_norm(library.logcumsumexp(x, 0), 3, (0, 2))
    return norms + library.masked_select(x, MASK.to(x.device)).sum()


def with_gradients(function, *inputs):
    result = function(*inputs)
    return result, grad(result.square().sum(), inputs)


def test_autocast():
    inputs = generate(2, 3, 4, dtype=torch.float32), generate(dtype=torch.float32)
    with torch.autocast("cpu", torch.bfloat16):
        ours, theirs = block(xg, *inputs), block(torch, *inputs)
    assert ours.dtype == torch.bfloat16
    assert_close(ours, theirs)
    assert_close(grad(ours.sum(), inputs), grad(theirs.sum(), inputs), rtol=0.05, atol=0.05)


@pytest.mark.usefixtures("whole_graphs")
def test_compile():
    compiled = torch.compile(lambda *inputs: block(xg, *inputs), fullgraph=True)
    inputs = generate(2, 3, 4), generate()
    assert_close(with_gradients(compiled, *inputs), with_gradients(lambda *a: block(torch, *a), *inputs))


@pytest.mark.usefixtures("whole_graphs")
def test_compile_with_dynamic_shapes():
    compiled = torch.compile(lambda *a: block(xg, *a), backend="aot_eager", fullgraph=True, dynamic=True)
    for length in (5, 6):
        inputs = generate(length, 3, 4), generate()
        with torch.compiler.set_stance("default" if length == 5 else "fail_on_recompile"):
            ours = with_gradients(compiled, *inputs)
        assert_close(ours, with_gradients(lambda *a: block(torch, *a), *inputs))


def constants(*shapes):
    return [generate(*shape).detach() for shape in shapes]


OPCHECK = {
    "masked_fill": lambda: (generate(2, 1, 4), MASK, generate(3, 1)),
    "masked_fill_scalar": lambda: (generate(2, 1, 4), MASK, -2.5),
    "masked_fill_grad": lambda: (MASK, generate(2, 3, 4), [3, 4], None),
    "masked_select": lambda: (generate(3, 4, 2, 5).mT, MASK, True, [0, 2, 1]),
    "masked_select_grad": lambda: (MASK, generate(5), [3, 1], False),
    "softmax": lambda: (generate(3, 4).T, 0),
    "softmax_grad": lambda: (generate(3, 4).T, generate(4, 3), 0),
    "log_softmax": lambda: (generate(3, 4).T, 0),
    "log_softmax_grad": lambda: (generate(3, 4).T, generate(4, 3), 0),
    "logcumsumexp": lambda: (generate(3, 4).T, 1),
    "logcumsumexp_grad": lambda: (generate(3, 4).T, generate(4, 3), 1),
    "vector_norm": lambda: (generate(2, 3, 4, dtype=torch.float32), 3.0, [0, 2], True, torch.float64),
    "vector_norm_grad": lambda: (generate(2, 3, 4), None, generate(3), 3.0, [0, 2], [2, 0, 1]),
    "masked_softmax": lambda: (generate(4, 3, dtype=torch.float16).T, MASK, 1, 0.5, True, 1, torch.float32),
    "masked_softmax_grad": lambda: (generate(3, 4).T, generate(4, 3), 1, 0.5, True, 1, torch.float64),
    "cross_entropy": lambda: (generate(2, 4, 3).mT, LABELS, torch.float64, False, 1, "none", -100, 0.1),
    "cross_entropy_grad": lambda: (generate(2, 4, 3).mT, LABELS, generate(), 1, "mean", -100, 0.1),
    "cross_entropy_grad_": lambda: (*constants((2, 3, 4)), LABELS, *constants(()), 1, "sum", -100, 0.0),
    "masked_scatter": lambda: (generate(4), MASK, generate(3, 2).T),
    "masked_scatter_grad": lambda: (MASK, generate(3, 4), None, [2, 3]),
    "total_norm": lambda: (constants((3, 4), ()), 3.0),
    "clip_by_norm": lambda: (
        constants((3, 4), (2,)),
        torch.tensor(3.0).double(),
        1.0,
        constants((3, 4), (2,)),
    ),
    "scale_add": lambda: (2.0, *constants((4,)), 3.0, *constants((3, 1), (3, 4))),
}


@pytest.mark.parametrize(
    "op", [*sorted(_native.OP_DTYPES.keys() - {"copy"}), "cross_entropy_grad_", "masked_fill_scalar"]
)
def test_every_op_of_the_library_is_a_sound_torch_op(op):
    name = re.sub("^p_norm", "vector_norm", op)
    arguments = [
        each.detach().requires_grad_(each.requires_grad) if torch.is_tensor(each) else each
        for each in OPCHECK[name]()
    ]
    results = torch.library.opcheck(getattr(torch.ops.crossgrad, name).default, tuple(arguments))
    assert set(results.values()) == {"SUCCESS"}


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU, and PyTorch built for it")
def test_cuda_tensors_on_the_current_stream(cuda):
    inputs = [each.cuda() for each in (generate(2, 3, 4), generate())]
    wanted = with_gradients(lambda *a: block(torch, *a), *inputs)
    block(xg, *inputs)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        late = torch.zeros_like(inputs[0])
        torch.cuda._sleep(100_000_000)
        late.copy_(inputs[0].detach())
        assert_close(xg.softmax(late, 0), inputs[0].softmax(0))
        assert_close(with_gradients(lambda *a: block(xg, *a), *inputs), wanted)
    with torch.autocast("cuda"):
        assert xg.softmax(late.half(), 0).dtype == torch.float32


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU, and PyTorch built for it")
def test_cuda_graphs_after_install(cuda, installed):
    x, graph = torch.ones(1 << 22, device="cuda"), torch.cuda.CUDAGraph()
    with installed():
        x.softmax(0).norm()
        before = torch.cuda.memory_allocated()
        with torch.cuda.graph(graph):
            norm = x.masked_fill(x > 1, 0).softmax(0).norm()
    graph.replay()
    assert_close(norm.item(), 2.0**-11)
    assert xg.report().ran == {"masked_fill": 1, "p_norm": 2, "softmax": 2}
    del graph, norm
    assert torch.cuda.memory_allocated() - before < 1 << 12
