"""A finding of `check` on the virtual GPU replays and gives a script, whatever kind of function
was checked and whatever its test had set up."""

import shutil
import sys

import pytest
from conftest import BINARY
from programs import PROGRAMS, Ran, run

TESTS = """
import functools, os, kerncheck, pytest, torch
from launchers import Scale, scale

FIXED = False
BIAS = torch.randn(())
ROW = {"shapes": [("n",)], "device": "gpu"}


class Layer(torch.nn.Module):
    def __init__(self, is_reference):
        super().__init__()
        self.gain = torch.nn.Parameter(torch.randn(()))
        self.mistake = None if is_reference else "" if FIXED else "grid"

    def forward(self, pair, factor, shift):
        x = pair[0] * self.gain
        y = x * factor if self.mistake is None else scale(x, factor, self.mistake)
        return y + pair[1] + shift


def test_module():
    ours, theirs = Layer(False), Layer(True)
    ours.load_state_dict(theirs.state_dict())
    like = (torch.ones(40), torch.ones(40)), 3.0
    kerncheck.check(ours, theirs, like=like, kwargs={"shift": 1}, device="gpu", runs=60)


@pytest.mark.parametrize("factor", [3.0, 5.0])
@torch.no_grad()
def test_state(monkeypatch, factor):
    monkeypatch.setenv("MISTAKE", "" if FIXED else "mask")

    class Local:
        def __call__(self, x):
            mistake = "" if torch.is_grad_enabled() else os.environ.get("MISTAKE", "")
            return scale(x, factor, mistake) + BIAS

    kerncheck.check(scale, lambda x: 2 * x, runs=5, **ROW)
    kerncheck.check(Local(), lambda x: x * factor + BIAS, runs=60, **ROW)


def test_gradient():
    def backward(x, layout):
        return Scale.apply(x, layout)

    ours = functools.partial(backward, layout="" if FIXED else "layout")
    kerncheck.check(ours, lambda x: 2 * x, grad=True, runs=100, **ROW)
"""
SCRIPT = """
import sys, torch
from kerncheck import check
from launchers import scale

if __name__ == "__main__":
    check(scale, lambda x: 2 * x, shapes=[("n",)], device="gpu", runs=5)
    def short(x): return scale(x, mistake=sys.argv[1])
    check(short, lambda x: 2 * x, shapes=[("n",)], device="gpu")
    open("went_on", "w")
"""
PYTEST = [sys.executable, "-B", "-m", "pytest", "--kerncheck", "-p", "no:cacheprovider"]
nightly = pytest.mark.nightly


def kerncheck(folder, status, *words):
    return Ran(folder, status, [BINARY, *words], PYTHONDONTWRITEBYTECODE="1").output


def emitted_script(folder, status):
    """Runs bug.py where any import of the real kerncheck would fail."""
    (folder / "kerncheck.py").write_text("raise ImportError")
    return run(folder, status, sys.executable, "bug.py", PYTHONDONTWRITEBYTECODE="1")


@pytest.fixture(scope="module")
def failed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    shutil.copy(PROGRAMS / "launchers.py", folder)
    (folder / "test_ops.py").write_text(TESTS)
    return folder, Ran(folder, 1, [*PYTEST, "--junitxml=all.xml", "test_ops.py"]).targets


@pytest.mark.parametrize(
    "name, kind",
    [
        ("Local", "out-of-bounds"),
        pytest.param("Layer", "command-failed", marks=nightly),
        pytest.param("backward", "command-failed", marks=nightly),
    ],
)
def test_a_finding_replays_in_another_checkout_and_goes_with_the_fix(failed, tmp_path, name, kind):
    found = failed[1][name]["findings"][0]
    assert " repro out/findings/" in found["replay"]
    folder = shutil.copytree(failed[0], tmp_path / "moved")
    said = kerncheck(folder, 1, "repro", "out/" + found["file"], "--emit", "bug.py")
    assert found["kind"] in said and "wrote bug.py" in said
    assert (folder / "all.xml").read_text() == (failed[0] / "all.xml").read_text()
    (folder / "test_ops.py").write_text("\n\n" + TESTS.replace("FIXED = False", "FIXED = True"))
    kerncheck(folder, 0, "repro", "out/" + found["file"])
    shutil.rmtree(folder / "out")
    emitted_script(folder, 0)
    (folder / "test_ops.py").write_text(TESTS)
    assert emitted_script(folder, 1).kinds == [kind]


def test_a_second_test_with_the_same_finding_is_named(failed):
    assert any("test_state[5.0] failed with" in note for note in failed[1]["Local"]["notes"])


@pytest.mark.parametrize(
    "old, new, says",
    [
        ("def test_state", "def test_renamed", "the check was not reached"),
        pytest.param("Local", "Other", "is now one of Other", marks=nightly),
    ],
)
def test_a_replay_that_misses_its_check_is_no_pass(failed, tmp_path, old, new, says):
    folder = shutil.copytree(failed[0], tmp_path / "moved")
    (folder / "test_ops.py").write_text(TESTS.replace(old, new))
    assert says in kerncheck(folder, 3, "repro", "out/" + failed[1]["Local"]["findings"][0]["file"])


@nightly
def test_a_script_with_bounds_for_other_weights_cannot_tell(failed, tmp_path):
    folder = shutil.copytree(failed[0], tmp_path / "moved")
    file = "out/" + failed[1]["Layer"]["findings"][0]["file"]
    kerncheck(folder, 1, "repro", file, "--emit", "bug.py")
    (folder / "test_ops.py").write_text(TESTS.replace("BIAS =", "torch.randn(9)\nBIAS ="))
    assert "other weights" in emitted_script(folder, 1).output


@nightly
def test_a_script_is_replayed_only_as_far_as_its_check(tmp_path):
    shutil.copy(PROGRAMS / "launchers.py", tmp_path)
    (tmp_path / "script.py").write_text(SCRIPT)
    found = run(tmp_path, 1, sys.executable, "-B", "script.py", "grid").findings[0]
    assert "n=33" in kerncheck(tmp_path, 1, "repro", "out/" + found["file"])
    assert not (tmp_path / "went_on").exists()
