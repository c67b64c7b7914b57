import sys

import pytest
from conftest import ROOT, release


@pytest.mark.nightly
def test_onnxruntime_1_24_2_changes_a_dtype_across_reshape(cli):
    python = release("onnxruntime-1.24.2")
    found = cli.search(1, "onnxruntime-qdq", 600, "--python", python)
    finding = found["by"]["tag-untrue:dequantize+reshape"]
    assert finding["ops"] in (["dequantize", "reshape"], ["fake_quantize", "reshape"])
    assert finding["mode"] == "optimised"
    assert "untrue" in {row["dtype"]["verdict"] for row in found["tags"].values()}
    script = cli.script_of(finding, python)
    assert (script(), script(sys.executable)) == (1, 0)


@pytest.mark.parametrize(
    "target, runs, bugs",
    [
        pytest.param("jax", 400, {"log1p", "layernorm"}, marks=pytest.mark.nightly),
        ("torch", 1500, {"fake_quantize", "layernorm", "fmod", "remainder"}),
        (
            "onnxruntime",
            2500,
            {"cos", "sin", "gelu", "sum", "quantize", "fake_quantize", "transpose+matmul"},
        ),
        pytest.param("torch-compile", 70, set(), marks=pytest.mark.nightly),
    ],
)
def test_a_framework_shows_only_its_known_bugs(cli, target, runs, bugs):
    found = cli.search((0, 1), target, runs)
    assert {name.partition(":")[2] for name in found["by"]} <= bugs
    assert found["refused"] <= found["graphs"] / 10 and found["inconclusive"] < runs / 10
    assert len(found["spellings"]) > (
        5 if target == "torch-compile" else found["known_spellings"] / 2
    )


@pytest.mark.nightly
@pytest.mark.parametrize(
    "target, runs",
    [
        ("torch-grad", 3000),
        ("jax-grad", 300),
        ("torch-compile-grad", 40),
        ("pt2e", 300),
        ("torchao", 900),
        ("litert", 900),
    ],
)
def test_gradients_and_quantizers_pass(cli, target, runs):
    found = cli.search(0, target, runs)
    assert found["refused"] <= found["graphs"] / 5 and found["inconclusive"] < runs / 5


def test_a_finding_can_be_tried_on_another_framework(cli):
    path = str(ROOT / "corpus/findings/onnxruntime/transpose-matmul/finding.json")
    cli(0, "repro", path, "--target", "torch", "--out", "out", says="this target's own spellings")
    cli(2, "repro", path, "--target", str(ROOT / "kernels/softmax.toml"), says="holds a graph")
    cli(2, "repro", path, "--emit", "bug.cu", says="name a .py file")


def test_the_suite_gives_each_op_of_a_framework_its_contract(cli):
    target = cli(1, "conform", "onnxruntime", "--cases", "add/f32/*", "--cases", "sin/f64/*")
    assert [finding["signature"] for finding in target["findings"]] == ["wrong-value:sin"]
    cells = {name: cell["meets"] for name, cell in target["suite"].items()}
    assert cells["add/f32/dense/aligned/normal"] == "exact"
    assert "none" in {meets for name, meets in cells.items() if name.startswith("sin")}


def test_an_unknown_target_lists_the_built_in_ones(cli):
    cli(2, "fuzz", "pytorch", says="the built-in targets are jax, torch")


def test_spellings_with_no_kernel_are_counted_and_listed(cli):
    says = "for which the framework has no kernel"
    target = cli(
        0, "conform", "onnxruntime", "--cases", "add/f32/*", "--cases", "erf/f64/*", says=says
    )
    assert target["skipped_spellings"] == {"erf/Erf": ["(f64) -> f64"]}
