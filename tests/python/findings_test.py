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
KNOWN = tomllib.loads((CORPUS / "known.toml").read_text())["known"]
ENTRIES = {entry["case"].removesuffix("/finding.json"): entry for entry in KNOWN if "case" in entry}
QUICK = {
    "liger/group-norm-variance",
    "onnxruntime/transpose-matmul",
    "qwix/weight-name-lost",
    "torch/fmod-overflow",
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
    for bug in BUGS:
        saved = json.loads((CORPUS / bug / "finding.json").read_text())
        assert ENTRIES[bug]["target"] == saved["target"]["name"]


@pytest.mark.parametrize(
    "bug", [pytest.param(bug, marks=() if bug in QUICK else pytest.mark.nightly) for bug in BUGS]
)
def test_a_bug_replays_and_shows_without_kerncheck(cli, bug):
    allowed = (0, 1) if ENTRIES[bug].get("flaky") else (1,)
    saved = str(CORPUS / bug / "finding.json")
    assert cli(allowed, "repro", saved, "--device", "cpu", "--out", "out")["cases"] == 1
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
