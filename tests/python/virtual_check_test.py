"""Whole functions on the virtual GPU: `check`, `verify`, and the scripts that their findings
give."""

import re
import shutil
import sys

import pytest
from conftest import BINARY
from programs import PROGRAMS, Ran, pytest_on_gpu, run

from kerncheck.standalone.autotuning import choosing

WRONG = """
import torch
from launchers import Scale, scale, total
def twice(x): return 2 * x
def right(x): return scale(x)
def short(x): return scale(x, mistake="grid")
def backward(x): return Scale.apply(x, "layout")
def tuned(x): return total(x, limit=64)
"""


def test_check_under_pytest(tmp_path):
    assert re.search(r"^\d+ passed", pytest_on_gpu(tmp_path, 0, "checks_on_gpu.py").output, re.M)


def with_launchers(cli):
    shutil.copy(PROGRAMS / "launchers.py", cli.folder)
    cli.write("k.py", WRONG)


def test_a_check_that_fails_gives_the_run_its_finding(cli):
    with_launchers(cli)
    script = "import kerncheck, k; kerncheck.check(k.short, k.twice, shapes=[('n',)], device='gpu')"
    assert run(cli.folder, 1, sys.executable, "-Bc", script).kinds == ["unwritten-output"]


@pytest.mark.nightly
def test_verify_finds_replays_and_emits(cli):
    with_launchers(cli)
    pair = [
        "--reference",
        "k.py:twice",
        "--shapes",
        "[(n,)]",
        "--device",
        "virtual",
        "--arch",
        "sm_86",
        "--fail-fast",
        "--grad",
    ]
    found = cli(1, "verify", "--candidate", "k.py:backward", *pair, says="d_out has strides")[
        "findings"
    ][0]
    cli(1, "repro", "out/" + found["file"], "--emit", "bug.py", says="sm_86")
    assert "import kerncheck" not in (cli.folder / "bug.py").read_text()
    assert "but must be" in run(cli.folder, 1, sys.executable, "-B", "bug.py").output


def test_fuzz_and_conform_take_a_python_target(cli):
    with_launchers(cli)
    target = (
        'spec = "y = sum(x)"\n[dims]\nn = [1, 80]\n[tensors]\nx = { dtype = "f32", shape = '
        '["n"] }\ny = { dtype = "f32", shape = [] }\n[python]\nfunction = "%s"\n'
    )
    cli.write("t.toml", target % "k.py:tuned")
    found = cli(
        1,
        "fuzz",
        "t.toml",
        "--device",
        "virtual",
        "--runs",
        "100",
        "--seed",
        "1",
        "--fail-fast",
        says="BLOCK: 64",
    )["findings"][0]
    cli(1, "repro", "out/" + found["file"], "--emit", "bug.py", says="BLOCK: 64")
    assert "but must be" in run(cli.folder, 1, sys.executable, "-B", "bug.py").output
    # Another configuration now has the place of the wrong one.
    launchers = (cli.folder / "launchers.py").read_text()
    cli.write("launchers.py", launchers.replace("(16, 32, 64)", "(8, 16, 32, 4, 2, 1, 64)"))
    cli(1, "repro", "out/" + found["file"], says="BLOCK: 64")
    assert "but must be" in run(cli.folder, 1, sys.executable, "-B", "bug.py").output
    cli.write("launchers.py", launchers)
    cli.write("k.py", WRONG.replace("limit=64", ""))
    assert "the results are right" in run(cli.folder, 0, sys.executable, "-B", "bug.py").output
    cli(
        0,
        "conform",
        "t.toml",
        "--device",
        "virtual",
        "--cases",
        "*/dense/*/normal",
        says="all 3 autotune",
    )


MODEL = """
import torch
class Model(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.layer = torch.nn.Linear(width, width)
    def forward(self, x, factor):
        return self.layer(x) * factor
batch_size, width = 1 << 14, 8192
def get_inputs(): return [torch.rand(batch_size, width), 2.0]
def get_init_inputs(): return [width]
"""
MODEL_NEW = """
import torch
from launchers import scale
class ModelNew(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.bias, self.kept = torch.nn.Parameter(torch.zeros(width)), {}
        self.weight = torch.nn.Parameter(torch.zeros(width, width))
    def forward(self, x, factor):
        y = scale(x @ self.weight.T + self.bias, factor)
        return %s
"""
CHEATS = {
    "honest": ("y", None),
    "zeros": ("torch.zeros_like(y)", "wrong-value"),
    "stale": ("torch.empty_like(y)", "unwritten-output"),
    "cached": ("self.kept.setdefault(x.shape, y)", "wrong-value"),
    "narrow": ("y.half().float()", "wrong-value"),
    "meddles": ("[x.zero_(), y][1]", "write-to-input"),
}


def test_a_folder_of_kernelbench_pairs_gives_one_table(cli):
    shutil.copy(PROGRAMS / "launchers.py", cli.folder)
    for folder in "new", "old":
        (cli.folder / folder).mkdir()
    for name, (result, _) in CHEATS.items():
        cli.write(f"old/{name}.py", MODEL)
        cli.write(f"new/{name}.py", MODEL_NEW % result)
    cli.write("new/orphan.py", "")
    words = [
        BINARY,
        "verify",
        "--candidate",
        "new",
        "--reference",
        "old",
        "--runs",
        "12",
        "--fail-fast",
    ]
    targets = {}
    for shard, status in ("0/2", 1), ("1/2", 1):
        ran = Ran(cli.folder, status, [*words, "--shard", shard])
        assert re.search(r"target +verdict +cases +why", ran.output)
        targets |= ran.targets
    assert (
        targets.pop("orphan")["verdict"] == "inconclusive"
        and targets["honest"]["verdict"] == "pass"
    )
    assert {name: [f["kind"] for f in one["findings"]][:1] for name, one in targets.items()} == {
        name: [kind] * bool(kind) for name, (_, kind) in CHEATS.items()
    }


@pytest.mark.parametrize(
    "width, status, says", [(520, 1, "wrong-value"), (8192, 0, "width was only tried at 64")]
)
def test_a_model_keeps_its_own_width_if_that_is_affordable(cli, width, status, says):
    with_launchers(cli)
    cli.write("old.py", MODEL.replace("8192", str(width)))
    cli.write("new.py", MODEL_NEW % "y * (torch.arange(y.shape[1], device='cuda') < 512)")
    pair = ["--candidate", "new.py", "--reference", "old.py", "--device", "virtual"]
    cli(status, "verify", *pair, "--runs", "3", "--fail-fast", says=says)


def test_a_slow_first_call_does_not_use_up_the_budget(cli):
    with_launchers(cli)
    slow = "import functools, time\nbuild = functools.cache(lambda: time.sleep(4))\n"
    cli.write("slow.py", WRONG + slow + "def f(x): return build() or scale(x)\n")
    cli.write(
        "t.toml",
        'spec = "y = 2 * x"\n[tensors]\nx = { dtype = "f32", shape = [8], align = 16 }\n'
        'y = { dtype = "f32" }\n[python]\nfunction = "slow.py:f"\n',
    )
    assert cli(0, "fuzz", "t.toml", "--device", "virtual", "--time", "1")["cases"] > 1


def test_a_kernel_that_does_not_compile_says_why(cli):
    with_launchers(cli)
    cli.write("odd.py", "from launchers import double_rows\nf = lambda x: double_rows(x, True)\n")
    pair = ["--candidate", "odd.py:f", "--reference", "k.py:twice", "--shapes", "[(2,3)]"]
    cli(1, "verify", *pair, "--device", "virtual", "--fail-fast", says="must be a power of 2")


@pytest.mark.parametrize(
    ("body", "status", "says"),
    [("raise ValueError('too odd')", 3, "refused"), ("return x.reshape(2, 9)", 1, "crash")],
)
def test_a_jax_launcher_may_refuse_but_jaxs_own_error_is_a_crash(cli, body, status, says):
    cli.write("k.py", f"import jax\n@jax.jit\ndef f(x): {body}\n")
    cli.write(
        "t.toml",
        'spec = "y = 2 * x"\n[tensors]\nx = { dtype = "f32", shape = [7] }\n'
        'y = { dtype = "f32" }\n[python]\nfunction = "k.py:f"\narrays = "jax"\n',
    )
    cli(status, "fuzz", "t.toml", "--device", "virtual", "--runs", "5", "--fail-fast", says=says)


def test_cases_take_turns_among_inductors_configurations(monkeypatch):
    import torch._dynamo  # noqa: F401
    from torch._inductor.runtime.triton_heuristics import CachingAutotuner

    monkeypatch.setattr(CachingAutotuner, "run", lambda tuner: tuner.launchers)
    tuner = CachingAutotuner.__new__(CachingAutotuner)
    tuner.launchers = ["narrow", "wide"]
    for variant, expected in enumerate(["narrow", "wide", "narrow"]):
        with choosing(variant, {}):
            assert tuner.run() == [expected]
    assert tuner.run() == ["narrow", "wide"]
