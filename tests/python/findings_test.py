"""The bugs of corpus/findings. scripts/nightly fuzzes their targets, and runs every reproducer."""

import json
import re
import subprocess
import sys
import tomllib

import pytest
from conftest import ROOT

CORPUS = ROOT / "corpus/findings"
BUGS = sorted(str(path.parent.relative_to(CORPUS)) for path in CORPUS.glob("*/*/finding.json"))
QUICK = {"liger/group-norm-variance", "onnxruntime/transpose-matmul", "torch/fmod-overflow"}
# These are in vector code, and so depend on the processor.
MAY_PASS = {
    "jax/cast-after-max",
    "jax/fused-max-last-element",
    "torch/compiled-uint8-sum",
    "torch/conv-bf16-nan",
}


def fuzz(cli, status, name, runs, says=""):
    target = str(ROOT / f"kernels/triton/{name}.toml")
    return cli.search(status, target, runs, "--device", "cpu", "--fail-fast", says=says)


def test_an_attention_passes(cli):
    assert fuzz(cli, 0, "fla_attention", 30)["cases"] == 30


def test_ligers_group_norm_rounds_f16_gradients_to_bf16(cli):
    fuzz(cli, 1, "liger_group_norm_backward", 300, says="wrong-value: D")


def test_the_manual_and_the_baseline_list_every_bug():
    page = (ROOT / "docs/findings.md").read_text()
    assert sorted(re.findall(r"corpus/findings/([\w-]+/[\w-]+)\)", page)) == BUGS
    for text in (page, (ROOT / "README.md").read_text()):
        assert f"{len(BUGS)} bugs in" in text
    known = tomllib.loads((CORPUS / "known.toml").read_text())["known"]
    cases = {entry["case"]: entry for entry in known if "case" in entry}
    for bug in BUGS:
        saved = json.loads((CORPUS / bug / "finding.json").read_text())
        assert cases[f"{bug}/finding.json"]["target"] == saved["target"]["name"]


@pytest.mark.parametrize(
    "bug", [pytest.param(bug, marks=() if bug in QUICK else pytest.mark.nightly) for bug in BUGS]
)
def test_a_bug_replays_and_shows_without_kerncheck(cli, bug):
    allowed = (0, 1) if bug in MAY_PASS else (1,)
    cli(allowed, "repro", str(CORPUS / bug / "finding.json"), "--device", "cpu", "--out", "out")
    assert "own spellings" not in cli.output
    (source,) = (CORPUS / bug).glob("repro.[pc][yu]")
    assert "import kerncheck" not in source.read_text()
    if source.suffix == ".cu":  # It takes a GPU to run.
        folder, command = re.search(r"\(cd (\S+) && (nvcc .*) -o ", source.read_text()).groups()
        built = [*command.split(), "-o", cli.folder / "repro"]
        subprocess.run(built, cwd=source.parent / folder, check=True)
        return
    done = subprocess.run([sys.executable, source], capture_output=True, text=True)
    assert done.returncode in allowed and "actual:" in done.stdout, done.stderr
