"""Faults that are planted in PyTorch, to reach each kind of verdict."""

import os
import subprocess
import sys

import pytest


@pytest.fixture
def faulty_torch(cli, monkeypatch):
    """Runs some code after each import of PyTorch, in the worker and in scripts."""

    def plant(code):
        cli.write("site/sitecustomize.py", "import os, torch\n" + code)
        monkeypatch.setenv("PYTHONPATH", str(cli.folder / "site"), prepend=os.pathsep)

    (cli.folder / "site").mkdir()
    return plant


@pytest.mark.parametrize(
    "code, signature",
    [
        pytest.param(
            "torch.Tensor.roll = lambda *_: os.kill(os.getpid(), 11)",
            "crash:roll",
            marks=pytest.mark.nightly,
        ),
        pytest.param(
            "torch.Tensor.roll = lambda x, *_: x[None]",
            "wrong-shape:roll",
            marks=pytest.mark.nightly,
        ),
        (
            "torch.Tensor.roll = lambda x, *a: "
            "torch.roll(x.as_strided(x.shape, x.stride(), 0), *a)",
            "wrong-value:roll",
        ),
    ],
)
def test_a_planted_fault_is_found_and_shrunk(cli, faulty_torch, code, signature):
    faulty_torch(code)
    finding = cli.search(1, "torch", 1500, "--fail-fast")["by"][signature]
    assert len(finding["ops"]) <= 2
    script = cli.script_of(finding)
    assert script() == 1
    faulty_torch("")
    assert script() == 0


def test_a_fault_of_some_runs_is_marked_and_never_replays_as_a_pass(cli, faulty_torch):
    faulty_torch(
        "import itertools\nturns = itertools.count(1)\n"
        "torch.Tensor.roll = lambda x, n, axis: torch.roll(x, n + (next(turns) % 3 == 0), axis)"
    )
    finding = cli.search(1, "torch", 1500, "--fail-fast")["by"]["wrong-value:roll"]
    assert finding["intermittent"]
    cli(3, "repro", "out/" + finding["file"], "--emit", "bug.py", says="only some were wrong")
    assert subprocess.run([sys.executable, "bug.py"], cwd=cli.folder).returncode == 1


def test_refusals_are_counted_and_are_neither_findings_nor_a_pass(cli, faulty_torch):
    faulty_torch("def no(*_): raise RuntimeError('not today')\ntorch.Tensor.detach = no")
    found = cli.search(3, "torch", 30, says="30  RuntimeError: not today")
    assert (found["refused"], found["findings"]) == (30, [])


def test_a_wrong_backward_pass_is_found_and_shrunk(cli, faulty_torch):
    faulty_torch(
        "class Roll(torch.autograd.Function):\n"
        "    generate_vmap_rule = True\n"
        "    forward = staticmethod(lambda x, n, axis: torch.roll(x, n, axis))\n"
        "    setup_context = staticmethod(lambda *_: None)\n"
        "    backward = staticmethod(lambda _, g: (g, None, None))\n"
        "torch.Tensor.roll = lambda *args: Roll.apply(*args)"
    )
    finding = cli.search(1, "torch-grad", 1500, "--fail-fast")["by"]["wrong-value:roll"]
    assert finding["summary"].startswith("dx0[")
    script = cli.script_of(finding)
    assert script() == 1
    faulty_torch("")
    assert script() == 0


@pytest.mark.nightly
@pytest.mark.parametrize(
    "target, code",
    [
        (
            "torchao",
            "from torchao.quantization import Int8Tensor as T\n"
            "T.roll = lambda x, *a: "
            "T(x.qdata.roll(*a), x.scale, x.block_size, x.dtype, x.zero_point)",
        ),
        (
            "pt2e",
            "from torchao.quantization.pt2e import FixedQParamsObserver as O\n"
            "O.calculate_qparams = lambda self: (2 * self.scale, self.zero_point)",
        ),
        (
            "litert",
            "from ai_edge_quantizer.quantizer import Quantizer as Q\n"
            "calibrate = Q.calibrate\n"
            "Q.calibrate = lambda *a: {name: {**it, 'max': it['max'] / 4, 'min': it['min'] / 4} "
            "for name, it in calibrate(*a).items() if it}",
        ),
    ],
)
def test_a_wrong_scale_in_a_quantizer_is_found(cli, faulty_torch, target, code):
    faulty_torch(code)
    [finding] = cli.search(1, target, 1500, "--fail-fast")["findings"]
    assert finding["kind"] == ("wrong-value" if target == "pt2e" else "tag-untrue")
    assert len(finding["ops"]) <= 2
