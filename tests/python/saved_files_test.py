"""Files that the build of commit 994bdf8 wrote still open, replay and match. saved/save.sh made
them, and says what it changed in them. They stand for users' files, so never save them again."""

import json
import shutil

import pytest
from conftest import ROOT
from scaling import contains, report

SAVED = ROOT / "tests/python/saved/994bdf8"
SIGNATURES = {
    "racy": "race:sums.cu:4",
    "unfenced": "uninitialized-read:sums.cu:17",
    "drops_tail": "wrong-value:y",
    "loses_tags": "tag-lost:unsqueeze",
}
CPU = ("--device", "cpu")


@pytest.fixture(autouse=True)
def project(cli):
    shutil.copytree(SAVED, cli.folder, dirs_exist_ok=True)


def saved_finding(folder, entry):
    """The file that a report's entry names, without the way from there to the target file."""
    finding = json.loads((folder / entry["file"]).read_text())
    del finding["target"]["file"], finding["target"]["file_from_here"]
    return finding


@pytest.mark.parametrize("command, status", [("fuzz", 1), ("conform", 1), ("verify", 0)])
def test_a_report_and_its_findings_open_whole(cli, command, status):
    cli(status, "report", command)
    out = cli.folder / "out"
    merged = {target["name"]: target for target in report(out)["targets"]}
    for old in report(SAVED / command)["targets"]:
        new = merged.pop(old["name"])
        for entry in old["findings"]:
            assert contains(saved_finding(out, entry), saved_finding(SAVED / command, entry))
            entry["replay"] = "kerncheck repro out/" + entry["file"]
        for key, value in (old | {"merged": True}).items():
            assert contains(new[key], value), key
    assert not merged


@pytest.mark.parametrize("name", SIGNATURES)
def test_a_finding_replays_with_its_signature_and_case(cli, name):
    (old,) = next(t["findings"] for t in report(SAVED / "fuzz")["targets"] if t["name"] == name)
    (new,) = cli(1, "repro", "fuzz/" + old["file"], "--out", "out", *CPU)["findings"]
    assert new["signature"] == old["signature"] == SIGNATURES[name]
    case = saved_finding(cli.folder / "out", new)["case"]
    assert contains(case, saved_finding(SAVED / "fuzz", old)["case"])
    assert case.get("schedule", 0) == (1 if name == "unfenced" else 0)


@pytest.mark.parametrize("name", SIGNATURES)
def test_the_baseline_knows_each_finding_that_its_case_shows(cli, name):
    target = cli((0, 3), "fuzz", name + ".toml", "--runs", "0", "--baseline", "known.toml", *CPU)
    found = [(f["signature"], f["status"], f["reason"]) for f in target["findings"]]
    assert found == [(SIGNATURES[name], "known", "seeded")]


def test_the_baselines_anchors_follow_a_line_that_has_moved(cli):
    cli.write("sums.cu", "\n\n" + (SAVED / "sums.cu").read_text())
    target = cli(3, "fuzz", "racy.toml", "--runs", "0", "--baseline", "known.toml", *CPU)
    assert [(f["signature"], f["status"]) for f in target["findings"]] == [
        ("race:sums.cu:6", "known")
    ]


def test_the_corpus_runs_each_of_its_cases(cli):
    flags = ("--runs", "0", "--corpus", "corpus", *CPU)
    passing = cli(0, "fuzz", "doubled.toml", *flags)
    assert (passing["cases"], passing["dims_tried"]) == (6, {"n": [1, 8]})
    failing = cli(1, "fuzz", "drops_tail.toml", *flags)
    assert (failing["cases"], failing["saved_cases"]) == (3, {"wrong-value:y": False})


def test_a_suite_of_verify_gives_the_same_inputs(cli):
    pair = ("--candidate", "functions.py:doubled", "--spec", "y = 2 * x")
    new = cli(0, "verify", *pair, "--shapes", "[(3,)]", "--dtype", "bf16", "--suite", "suite.npz")
    (old,) = report(SAVED / "verify")["targets"]
    # The signal is the sum of the squares of the exact results, and so depends on every input.
    assert old["outputs"]["y"]["ulp"]["signal"] > 0
    assert new["cases"] == 4 and contains(new["outputs"], old["outputs"])
