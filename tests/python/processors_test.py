"""The one binary, on an emulated processor with no AVX, must do what it does on this one."""

import json
import subprocess

import pytest
from conftest import BINARY, ROOT

OLD = ["qemu-x86_64", "-cpu", "Nehalem"]


def outcome(launcher, target, out):
    flags = ["--seed", "1", "--runs", "60", "--engine", "rapidcheck", "--device", "cpu"]
    done = subprocess.run([*launcher, BINARY, "fuzz", ROOT / target, *flags, "--out", out])
    entry = json.loads((out / "report.json").read_text())["targets"][0]
    findings = [(f["signature"], f["summary"]) for f in entry["findings"]]
    return done.returncode, entry["cases"], findings


def test_the_emulator_refuses_avx2(cli):
    cli.write("v.c", 'int main() { __asm__("vpaddd %ymm0, %ymm0, %ymm0"); }')
    subprocess.run(["gcc", "v.c", "-o", "v"], cwd=cli.folder, check=True)
    assert subprocess.run([*OLD, "v"], cwd=cli.folder).returncode == -4


@pytest.mark.parametrize(
    ("name", "status"),
    [
        ("softmax", 0),
        ("matmul", 0),
        ("layernorm", 0),
        ("faults/half_partials", 1),
        ("faults/unshifted_softmax", 1),
        ("faults/missing_syncwarp", 1),
    ],
)
def test_the_verdicts_are_the_same(name, status, tmp_path):
    here = outcome([], f"kernels/{name}.toml", tmp_path / "here")
    assert here[0] == status
    assert outcome(OLD, f"kernels/{name}.toml", tmp_path / "old") == here
