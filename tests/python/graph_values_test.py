import os
import subprocess
import sys

import pytest
from conftest import ROOT, release

SAVED = ROOT / "corpus/graphs"


def test_onnxruntime_1_24_2_changes_a_dtype_across_reshape(cli):
    python = release("onnxruntime-1.24.2")
    found = cli.search(1, "onnxruntime-qdq", 600, "--python", python)
    finding = found["by"]["tag-untrue:dequantize+reshape"]
    assert finding["ops"] == ["dequantize", "reshape"] and finding["mode"] == "optimised"
    assert "untrue" in {row["dtype"]["verdict"] for row in found["tags"].values()}
    script = cli.script_of(finding, python)
    assert (script(), script(sys.executable)) == (1, 0)


@pytest.mark.parametrize(
    "target, runs, bugs",
    [
        ("jax", 400, {"log1p", "layernorm"}),
        ("torch", 2500, {"fake_quantize", "layernorm", "fmod", "remainder"}),
        (
            "onnxruntime",
            2500,
            {"cos", "sin", "gelu", "quantize", "fake_quantize", "transpose+matmul"},
        ),
        ("torch-compile", 100, set()),
    ],
)
def test_a_framework_shows_only_its_known_bugs(cli, target, runs, bugs):
    found = cli.search((0, 1), target, runs)
    assert {name.partition(":")[2] for name in found["by"]} <= bugs
    assert found["refused"] <= found["graphs"] / 10 and found["inconclusive"] < runs / 10
    assert len(found["spellings"]) > (
        5 if target == "torch-compile" else found["known_spellings"] / 2
    )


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
        ("torch.Tensor.roll = lambda *_: os.kill(os.getpid(), 11)", "crash:roll"),
        ("torch.Tensor.tile = lambda x, _: x[None]", "wrong-shape:tile"),
        (
            "torch.Tensor.roll = lambda x, *a: "
            "torch.roll(x.as_strided(x.shape, x.stride(), 0), *a)",
            "wrong-value:roll",
        ),
    ],
)
def test_a_planted_fault_is_found_and_shrunk(cli, faulty_torch, code, signature):
    faulty_torch(code)
    finding = cli.search(1, "torch", 1500)["by"][signature]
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
    finding = cli.search(1, "torch", 1500)["by"]["wrong-value:roll"]
    assert finding["intermittent"]
    cli(3, "repro", "out/" + finding["file"], "--emit", "bug.py", says="only some were wrong")
    assert subprocess.run([sys.executable, "bug.py"], cwd=cli.folder).returncode == 1


def test_refusals_are_counted_and_are_neither_findings_nor_a_pass(cli, faulty_torch):
    faulty_torch("def no(*_): raise RuntimeError('not today')\ntorch.Tensor.detach = no")
    found = cli.search(3, "torch", 30, says="30  RuntimeError: not today")
    assert (found["refused"], found["findings"]) == (30, [])


@pytest.mark.parametrize("path", sorted(SAVED.glob("*.json")), ids=lambda path: path.stem)
def test_a_saved_finding_replays_as_it_was_written(cli, path):
    # The other bugs are in vector code, and so depend on the processor.
    status = 1 if path.stem.startswith(("qwix", "onnxruntime")) else (0, 1)
    assert cli(status, "repro", str(path), "--out", "out")["cases"] == 1
    assert "own spellings" not in cli.output


def test_a_finding_can_be_tried_on_another_framework(cli):
    path = str(SAVED / "onnxruntime-transpose-matmul.json")
    cli(0, "repro", path, "--target", "torch", "--out", "out", says="this target's own spellings")
    cli(2, "repro", path, "--target", str(ROOT / "kernels/softmax.toml"), says="holds a graph")
    cli(2, "repro", path, "--emit", "bug.cu", says="name a .py file")


def test_an_unknown_target_lists_the_built_in_ones(cli):
    cli(2, "fuzz", "pytorch", says="the built-in targets are jax, torch")
