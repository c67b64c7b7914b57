import numpy as np
import pytest

FUNCTIONS = """
import functools
import numpy as np
def good(a, b): return a @ b
def exact(a, b): return (a.astype(float) @ b.astype(float)).astype(a.dtype)
def lossy(a, b): return a.astype(np.float16).astype(np.float32) @ b
def opaque(a, b): return np.asarray(lossy(a, b))
def narrow(a, b): return (a @ b).astype(np.float16)
def inert(a, b, precision=None): return a @ b
def swallows(a, b, **options): return a @ b
def heeds(a, b, precision="default"): return exact(a, b) if precision == "highest" else a @ b
pinned = functools.partial(inert, precision="highest")
def moments(a, b): return (a * a).mean(-1) - a.mean(-1) ** 2
def eager(a, b): return a * b * a + b
def fused(a, b): return eager(a.astype(np.float32), b.astype(np.float32)).astype(a.dtype)
"""


@pytest.fixture
def verify(cli):
    cli.write("k.py", FUNCTIONS)

    def run(status, candidate, reference, *more, shapes="[(4,16),(16,3)]", dtype="f32", says=""):
        names = ("--candidate", f"k.py:{candidate}", "--reference", f"k:{reference}")
        return cli(status, "verify", *names, "--shapes", shapes, "--dtype", dtype, *more, says=says)

    return run


def kinds(target):
    return [finding["kind"] for finding in target["findings"]]


def test_a_pass_answers_the_three_questions_for_each_regime(verify):
    target = verify(0, "good", "exact", says="the candidate is further from exact")
    ours, theirs = target["outputs"]["out"], target["reference"]["out"]
    assert theirs["regimes"]["normal"]["max"] <= 0.5 < ours["regimes"]["normal"]["max"]
    assert target["parity"]["out"]["max"] >= 1
    assert target["max_ulp"] == ours["ulp"]["max"]
    assert len(ours["regimes"]) > 20
    assert sum(count for _, count in ours["ulp"]["histogram"]) == ours["ulp"]["measured"]
    assert 120 < ours["regimes"]["normal"]["sqnr_db"] < 160


@pytest.mark.parametrize(
    "name, more", [("lossy", []), ("moments", []), ("opaque", ["--spec", "y = matmul(a, b)"])]
)
def test_two_that_agree_and_are_wrong(cli, verify, name, more):
    target = verify(1, name, name, *more, says="agrees, and is wrong too")
    assert kinds(target) == ["wrong-value"]
    cli(1, "repro", "out/" + target["findings"][0]["file"], says="also   lossy-reference")


def test_each_side_is_blamed_for_its_own_loss(verify):
    assert kinds(verify(1, "good", "lossy", says="is right")) == ["lossy-reference"]
    assert kinds(verify(1, "lossy", "good")) == ["wrong-value"]
    assert kinds(verify(1, "narrow", "good", says="has the dtype f16")) == ["wrong-shape"]


def test_a_stated_cast_is_no_loss(verify):
    verify(0, "lossy", "lossy", "--spec", "y = cast(a, to='f16') @ b")


def test_eager_half_precision_is_a_note_on_a_reference_and_a_contract_on_a_candidate(verify):
    halves = {"shapes": "[(8,), (8,)]", "dtype": "float16"}
    assert "narrow output" in str(
        verify(0, "fused", "eager", says="keeps only `storage`", **halves)
    )
    assert verify(1, "eager", "fused", **halves)["findings"][0]["meets"] == "storage"
    verify(0, "eager", "fused", "--contract", "storage", says="looser than standard", **halves)


@pytest.mark.parametrize(
    "name, inert", [("inert", 1), ("pinned", 1), ("swallows", 1), ("heeds", 0), ("good", 0)]
)
def test_pin_inert(verify, name, inert):
    assert str(verify(0, "good", name, "--tier", "quick")["notes"]).count("pin-inert") == inert


def test_tiers_regimes_and_named_sizes(verify):
    assert (
        verify(0, "good", "good", "--tier", "quick")["cases"] < verify(0, "good", "good")["cases"]
    )
    target = verify(
        0,
        "good",
        "good",
        "--regimes",
        "ramp,ties",
        "--dim",
        "k=2..9",
        "--runs",
        "200",
        shapes="[(3,k),(k,2)]",
    )
    assert set(target["outputs"]["out"]["regimes"]) == {"ramp", "ties"}
    assert target["dims_tried"] == {"k": [2, 9]}
    verify(3, "good", "good", "--runs", "0")


def test_a_saved_suite_runs_again(cli, verify):
    saved = verify(0, "exact", "exact", "--tier", "quick", "--save-suite", "s.npz", dtype="bf16")
    again = verify(0, "exact", "exact", "--suite", "s.npz", "--seed", "5", dtype="bf16")
    assert saved["outputs"] == again["outputs"]
    np.savez(cli.folder / "own.npz", a=np.full((4, 16), 0.1, "f4"), b=np.ones((16, 3), "f4"))
    assert verify(1, "lossy", "good", "--suite", "own.npz")["cases"] == 1


@pytest.mark.parametrize(
    "more, options, cause",
    [
        (["--regimes", "nromal"], {}, "unknown regime 'nromal'"),
        (["--memory", "lots"], {}, "--memory takes a size"),
        (["--spec", "y = a @ b + c"], {}, "the spec reads a, b, c"),
        (["--python", "/no/python"], {}, "cannot start a worker"),
        ([], {"shapes": "[(4,16)"}, "--shapes takes a list"),
        ([], {"shapes": "[(4,16),(5,3)]"}, "the reference raises"),
        ([], {"shapes": "[(99999,99999),(99999,3)]"}, "more than the limit"),
        ([], {"dtype": "f31"}, "unknown dtype"),
    ],
)
def test_bad_usage_is_named(verify, more, options, cause):
    verify(2, "good", "good", *more, says=cause, **options)
