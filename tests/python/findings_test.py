"""The bugs of corpus/findings. scripts/nightly fuzzes their targets, and runs every reproducer."""

import json
import re
import subprocess
import sys
import tomllib

import pytest
from conftest import ROOT

from bench.hunt import confirm
from bench.hunt.packages import python_of

CORPUS = ROOT / "corpus/findings"
SAVED = {
    str(path.parent.relative_to(CORPUS)): json.loads(path.read_text())
    for path in sorted(CORPUS.glob("*/*/finding.json"))
}
# The others were found on the virtual GPU, and bench/hunt/confirm.py shows them.
BUGS = [bug for bug, saved in SAVED.items() if saved["device"] == "cpu"]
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


def test_the_manual_lists_and_counts_every_bug():
    def links_in(text):
        return re.findall(r"corpus/findings/([\w-]+/[\w-]+)\)", text)

    page = (ROOT / "docs/findings.md").read_text()
    not_counted = links_in((ROOT / "docs/hunting.md").read_text())
    assert sorted(links_in(page) + not_counted) == sorted(SAVED)
    for text in (page, (ROOT / "README.md").read_text()):
        assert f"{len(links_in(page))} bugs in" in text
    stated = re.findall(r"^\| \[[^]]*\]\(#.* (\d+) \|$", page, re.M)
    assert list(map(int, stated)) == [len(links_in(part)) for part in page.split("\n## ")[1:]]
    fixed = [links_in(line)[0] for line in page.splitlines() if "| Fix |" in line]
    assert sorted(fixed) == sorted(bug for bug in SAVED if (CORPUS / bug / "fix.toml").exists())
    assert f"*Fix* ({len(fixed)})" in page


def test_each_bug_has_a_report_a_reproducer_a_target_and_an_entry_in_a_baseline():
    for bug, saved in SAVED.items():
        folder = CORPUS / bug
        assert "**Likely fix.**" in (folder / "report.md").read_text(), bug
        (source,) = folder.glob("repro.[pc][yu]")
        assert "import kerncheck" not in source.read_text()
        if bug in BUGS:
            assert ENTRIES[bug]["target"] == saved["target"]["name"]
        elif saved["target"]["file"]:
            assert (ROOT / saved["target"]["file"]).exists(), bug
            known = tomllib.loads((folder.parent / "known.toml").read_text())["known"]
            (entry,) = [one for one in known if one.get("case") == f"{folder.name}/finding.json"]
            assert entry["target"] == saved["target"]["name"], bug
            assert entry["signature"] == saved["signature"], bug


@pytest.mark.nightly
def test_a_race_in_an_expanded_gradient_is_not_blamed_on_a_barrier(cli):
    saved = str(CORPUS / "flash-attn/rotary-backward-in-place/finding.json")
    python = str(python_of("flash-attn"))
    cli(1, "repro", saved, "--python", python, "--out", "out", says="d_out has a stride of 0")


def test_a_bug_in_a_package_shows_as_released_and_goes_with_its_fix():
    steps = list(confirm.steps("liger/cross-entropy-strided-gradient"))
    assert [is_right for _, is_right, _ in steps] == [True] * 4, steps


@pytest.mark.parametrize(
    "bug", [pytest.param(bug, marks=() if bug in QUICK else pytest.mark.nightly) for bug in BUGS]
)
def test_a_bug_replays_and_shows_without_kerncheck(cli, bug):
    allowed = (0, 1) if ENTRIES[bug].get("flaky") else (1,)
    saved = str(CORPUS / bug / "finding.json")
    assert cli(allowed, "repro", saved, "--device", "cpu", "--out", "out")["cases"] == 1
    assert "own spellings" not in cli.output
    (source,) = (CORPUS / bug).glob("repro.[pc][yu]")
    if source.suffix == ".cu":  # It takes a GPU to run.
        folder, command = re.search(r"\(cd (\S+) && (nvcc .*) -o ", source.read_text()).groups()
        built = [*command.split(), "-o", cli.folder / "repro"]
        subprocess.run(built, cwd=source.parent / folder, check=True)
        return
    done = subprocess.run([sys.executable, source], capture_output=True, text=True)
    assert done.returncode in allowed and "actual:" in done.stdout, done.stderr
