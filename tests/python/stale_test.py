"""A pass must be about the code as it is now, and about all that was asked for."""

import json
import os
import shutil
import signal
import subprocess
import time

import pytest
from conftest import BINARY
from small_targets import CUDA, NATIVE, PYTHON, TRITON, write_python_target

KERNEL = """
#include "scale.h"
__global__ void k(float* y, const float* x, int n) {
  if (threadIdx.x < n) y[threadIdx.x] = SCALE * x[threadIdx.x];
}
"""


@pytest.fixture(autouse=True)
def own_caches(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / ".cache"))
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / ".cache/triton"))
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)


def verdict(cli):
    return json.loads((cli.folder / "out/report.json").read_text())["verdict"]


def fingerprint(cli):
    return cli.fuzz((0, 1), 1)["fingerprint"]


def test_a_header_that_takes_precedence_is_seen(cli):
    cli.write("t.toml", CUDA + 'flags = ["-Idefaults"]')
    cli.write("k.cu", KERNEL)
    (cli.folder / "defaults").mkdir()
    cli.write("defaults/scale.h", "#define SCALE 2")
    before = cli.fuzz(0, 30)["fingerprint"]
    assert fingerprint(cli) == before
    cli.write("scale.h", "#define SCALE 3")
    assert cli.fuzz(1, 30)["fingerprint"] != before


def test_a_file_saved_while_nvcc_runs_is_compiled_again(cli, monkeypatch):
    cli.write("t.toml", CUDA)
    cli.write("k.cu", KERNEL)
    cli.write("scale.h", "#define SCALE 2")
    (cli.folder / "toolkit/bin").mkdir(parents=True)
    saves = 'case "$*" in *" -ptx "*) echo "#define SCALE 3" > scale.h;; esac'
    cli.write("toolkit/bin/nvcc", f'#!/bin/sh\n{shutil.which("nvcc")} "$@" || exit\n{saves}\n')
    (cli.folder / "toolkit/bin/nvcc").chmod(0o755)
    monkeypatch.setenv("PATH", str(cli.folder / "toolkit/bin"), prepend=os.pathsep)
    cli.fuzz(1, 30)
    cli.fuzz(1, 30)


def test_triton_sees_a_constant_of_another_module_and_needs_no_cache(cli, monkeypatch):
    cli.write("t.toml", TRITON)
    cli.write(
        "k.py",
        """
        import scale, triton, triton.language as tl
        @triton.jit
        def k(y, x, n):
            i = tl.arange(0, 128)
            tl.store(y + i, tl.load(x + i, i < n) * scale.BY, i < n)
        """,
    )
    for factor, status in ((2, 0), (3, 1)):
        cli.write("scale.py", f"import triton.language as tl\nBY = tl.constexpr({factor})")
        cli.fuzz(status, 12)
    monkeypatch.setenv("TRITON_CACHE_DIR", str(cli.folder / "k.py/cache"))
    cli.fuzz(1, 12)


def test_nvcc_needs_no_cache(cli, monkeypatch):
    cli.write("t.toml", CUDA)
    cli.write("k.cu", KERNEL.replace('#include "scale.h"', "#define SCALE 2"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(cli.folder / "k.cu"))
    cli.fuzz(0, 30)


def test_python_sees_an_edit_that_keeps_the_size_and_the_time(cli):
    cli.write("t.toml", PYTHON)
    cli.write("k.py", "import scale\ndef f(x): return scale.BY * x")
    for factor, status in ((2, 0), (3, 1)):
        cli.write("scale.py", f"BY = {factor}")
        os.utime(cli.folder / "scale.py", (1e9, 1e9))
        cli.fuzz(status, 30)
    assert not (cli.folder / "__pycache__").exists()


def test_a_fingerprint_covers_late_imports_and_data_but_no_other_file(cli):
    cli.write("t.toml", PYTHON)
    cli.write(
        "k.py",
        "BY = int(open('by.txt').read())\ndef f(x):\n  from late import part\n  return BY * x",
    )
    (cli.folder / "late").mkdir()
    for name, text in {"by.txt": "2", "late/part.py": "", "other.py": ""}.items():
        cli.write(name, text)
    seen = [fingerprint(cli)]
    for name, text in (("other.py", "A = 1"), ("late/part.py", "A = 1"), ("by.txt", "3")):
        cli.write(name, text)
        seen.append(fingerprint(cli))
    assert seen[0] == seen[1] and len(set(seen)) == 3


@pytest.mark.parametrize(
    "command",
    [
        "fuzz missing.toml",
        "fuzz t.toml --runs many",
        "fuzz t.toml --unknown",
        "fuzz t.toml --baseline none.toml",
        "report nowhere",
    ],
)
def test_an_error_leaves_no_pass_and_loses_nothing(cli, command):
    write_python_target(cli, 2)
    cli.fuzz(0, 30)
    cli(2, *command.split())
    report = json.loads((cli.folder / "out/report.json").read_text())
    assert report["verdict"] == "inconclusive" and report["targets"][0]["cases"] == 30
    assert "PASS" not in (cli.folder / "out/summary.md").read_text()


def test_a_target_or_a_pattern_that_is_left_out_is_no_pass(cli):
    write_python_target(cli, 2)
    cli.write("u.toml", PYTHON)
    cells = "--cases=t/*/dense/aligned/normal"
    cli(0, "conform", "t.toml", cells)
    cli(3, "conform", "t.toml", "u.toml", cells, says="INCONCLUSIVE  u")
    cli(3, "conform", "t.toml", cells, "--cases=typo/*", says="no cell has a name that matches")


def test_a_known_crash_in_every_case_is_no_pass(cli):
    cli.write("t.toml", NATIVE)
    cli.library("void f(float* y, const float* x, int n) { __builtin_abort(); }")
    cli.write("known.toml", "[[known]]\ntarget = 't'\nsignature = 'crash'")
    cli(
        3, "fuzz", "t.toml", "--runs", "20", "--baseline", "known.toml", says="no output was judged"
    )


def test_report_reads_nested_runs_and_does_not_replace_one(cli):
    write_python_target(cli, 3)
    cli.fuzz(1, 20)
    write_python_target(cli, 2)
    cli(0, "fuzz", "t.toml", "--runs", "20", "--out", "out/later")
    cli(2, "report", "out", says="would replace the run in out")
    assert verdict(cli) == "fail"
    cli(1, "report", "out", "--out", "merged", says="PASS")


def test_a_moved_finding_replays_against_the_checkout_around_it(cli):
    top = cli.folder
    for checkout in ("old", "new"):
        cli.folder = top / checkout
        cli.folder.mkdir()
        write_python_target(cli, 3)
    cli.folder = top / "old"
    found = [
        cli.fuzz(1, 20),
        cli(1, "verify", "--candidate=k.py:f", "--spec=y = 2 * x", "--shapes=[(4,)]"),
    ]
    write_python_target(cli, 2)
    shutil.copytree(cli.folder / "out", top / "new/artifacts/nightly")
    cli.folder = top / "new"
    for target in found:
        file = "artifacts/nightly/" + target["findings"][0]["file"]
        cli(1, "repro", file, "--out", "out", says=".toml, with k.py")


def test_a_hang_that_is_not_yet_confirmed_is_mentioned(cli):
    cli.write("t.toml", NATIVE)
    cli.library("void f(float* y, const float* x, int n) { for (;;); }")
    run = subprocess.Popen(
        [BINARY, "fuzz", "t.toml"], cwd=cli.folder, stdout=subprocess.PIPE, text=True
    )
    report = cli.folder / "out/report.json"
    while run.poll() is None and not (report.exists() and "may hang" in report.read_text()):
        time.sleep(0.05)
    run.send_signal(signal.SIGTERM)
    assert "n=1 may hang" in run.communicate()[0] and run.returncode == 3
