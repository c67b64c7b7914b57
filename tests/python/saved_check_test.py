"""A finding of `check` on the virtual GPU replays, reduces and gives a script, whatever kind of
function was checked."""

import shutil
import sys

import pytest
from conftest import BINARY
from programs import PROGRAMS, Ran, run

from kerncheck import saved_check

TESTS = """
import kerncheck, pytest, torch
from launchers import Scale, scale

MISTAKE = "grid"
BIAS = torch.randn(())
ROW = {"shapes": [("n",)], "device": "gpu"}


@pytest.mark.parametrize("factor", [3.0])
def test_closure(factor):
    kerncheck.check(lambda x: scale(x, factor, MISTAKE) + BIAS, lambda x: x * factor + BIAS, **ROW)


class Layer(torch.nn.Module):
    def __init__(self, times):
        super().__init__()
        self.gain, self.times = torch.nn.Parameter(torch.randn(())), times

    def forward(self, pair, factor, shift):
        return self.times(pair[0] * self.gain, factor) + pair[1] + shift


def test_module():
    ours, theirs = Layer(lambda x, factor: scale(x, factor, MISTAKE)), Layer(torch.mul)
    ours.load_state_dict(theirs.state_dict())
    like = (torch.ones(40), torch.ones(40)), 3.0
    kerncheck.check(ours, theirs, like=like, kwargs={"shift": 1}, device="gpu")


def test_gradient():
    def backward(x, layout="layout" * bool(MISTAKE)):
        return Scale.apply(x, layout if MISTAKE else "")

    kerncheck.check(backward, lambda x: 2 * x, grad=True, **ROW)


def test_local_class():
    class Local:
        def __call__(self, x):
            return scale(x, mistake="grid")

    kerncheck.check(Local(), lambda x: 2 * x, **ROW)
"""
SCRIPT = """
import kerncheck, torch
from launchers import scale

if __name__ == "__main__":
    kerncheck.check(scale, lambda x: 2 * x, shapes=[("n",)], device="gpu", runs=5)
    mistake = "grid"
    def short(x): return scale(x, mistake=mistake)
    kerncheck.check(short, lambda x: 2 * x, shapes=[("n",)], device="gpu")
    open("went_on", "w")
"""
PYTEST = [sys.executable, "-B", "-m", "pytest", "--kerncheck", "-p", "no:cacheprovider"]


def kerncheck(folder, status, *words):
    return Ran(folder, status, [BINARY, *words]).output


def emitted_script(folder):
    """Runs bug.py where any import of the real kerncheck would fail."""
    (folder / "kerncheck.py").write_text("raise ImportError")
    return run(folder, 1, sys.executable, "-B", "bug.py").output


@pytest.fixture(scope="module")
def failed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    shutil.copy(PROGRAMS / "launchers.py", folder)
    (folder / "test_ops.py").write_text(TESTS)
    return folder, Ran(folder, 1, [*PYTEST, "test_ops.py"]).targets


@pytest.mark.parametrize(
    "name",
    [
        "Layer",
        pytest.param("test_closure", marks=pytest.mark.nightly),
        pytest.param("backward", marks=pytest.mark.nightly),
    ],
)
def test_a_finding_replays_in_another_checkout_and_goes_with_the_fix(failed, tmp_path, name):
    found = failed[1][name]["findings"][0]
    assert " repro out/findings/" in found["replay"]
    folder = shutil.copytree(failed[0], tmp_path / "moved")
    said = kerncheck(folder, 1, "repro", "out/" + found["file"], "--emit", "bug.py")
    assert found["summary"] in said
    (folder / "test_ops.py").write_text("\n\n" + TESTS.replace('MISTAKE = "grid"', 'MISTAKE = ""'))
    kerncheck(folder, 0, "repro", "out/" + found["file"])
    shutil.rmtree(folder / "out")
    assert "the results are right, but a GPU may hide" in emitted_script(folder)
    (folder / "test_ops.py").write_text(TESTS)
    assert "but must be" in emitted_script(folder)


def test_a_replay_does_not_guess_among_lambdas_that_have_changed(failed, tmp_path):
    folder = shutil.copytree(failed[0], tmp_path / "moved")
    edited = TESTS.replace("(factor):\n", "(factor):\n    unused = lambda x: x * factor + BIAS\n")
    (folder / "test_ops.py").write_text(edited)
    file = "out/" + failed[1]["test_closure"]["findings"][0]["file"]
    assert "had 2 of test_closure.<locals>.<lambda> and now has 3" in kerncheck(
        folder, 2, "repro", file
    )


def test_functions_that_cannot_be_saved_keep_their_finding(failed):
    folder, targets = failed
    found = targets["Local"]["findings"][0]
    assert " run -- " in found["replay"]
    assert any("test_local_class.<locals>.Local" in note for note in targets["Local"]["notes"])
    assert "use kerncheck run" in kerncheck(folder, 3, "repro", "out/" + found["file"])


@pytest.mark.nightly
def test_a_script_is_replayed_only_as_far_as_its_check(tmp_path):
    shutil.copy(PROGRAMS / "launchers.py", tmp_path)
    (tmp_path / "script.py").write_text(SCRIPT)
    found = run(tmp_path, 1, sys.executable, "-B", "script.py").findings[0]
    assert "n=33" in kerncheck(tmp_path, 1, "reduce", "out/" + found["file"])
    assert not (tmp_path / "went_on").exists()


def test_too_much_data_is_refused():
    saved = saved_check.SavedCheck("", {"candidate": len}, ([bytes(17 << 20)], {}), 1)
    assert "more than 16 MiB" in saved.for_run()["no_replay"]
