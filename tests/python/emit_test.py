"""Emitted CUDA programs, built by nvcc and run on a stand-in for the runtime."""

import os
import shlex
import subprocess
from pathlib import Path

from conftest import BINARY, ROOT

FAKE = Path(BINARY).parents[1] / "fake_cuda"

TARGET = """
spec = "{spec}"
[dims]
n = [2, 32]
[tensors]
x = {{ dtype = "f32", shape = ["n"], strides = "any", max_span = 1000, range = [-9, 9] }}
y = {{ dtype = "{dtype}", shape = ["n"] }}
[cuda]
source = "my kernel.cu"
kernel = "mine::k<2>"
flags = ["-DWHO='x'"]
grid = [1]
block = [32]
args = ["y", ["x", "x.stride[0]"], "n"]
"""
SOURCE = """
#include <cuda_fp16.h>
struct Row { const float* at; int step; };
namespace mine {
template <int Two, class T = %s> __global__ void k(T* y, Row x, int n) {
  const int i = threadIdx.x;
  %s
}
}
int main() { return WHO; }
"""
RIGHT = "if (i < n) y[i] = Two * x.at[i * x.step];"
RANK = """if (i >= n) return; int r = 0; const float v = x.at[i * x.step];
  for (int j = 0; j < n; ++j) r += x.at[j * x.step] < v || (x.at[j * x.step] == v && j < i);"""


def emit(cli, body, kind, spec="y = 2 * x", dtype="f32", ctype="float"):
    """Returns what runs the program on a body, by the command in its own comment."""
    cli.write("t.toml", TARGET.format(spec=spec, dtype=dtype))
    cli.write("my kernel.cu", SOURCE % (ctype, body))
    cli(1, "repro", "out/" + cli.finding(kind)["file"], "--emit", "bugs/bug.cu", says="wrote")
    lines = (cli.folder / "bugs/bug.cu").read_text().splitlines()
    command = next(line[2:] for line in lines if "nvcc" in line)
    fake = f"--no-compress -cudart none -L{shlex.quote(str(FAKE))} -lcuda"

    def run(body, flags=fake, path=""):
        cli.write("my kernel.cu", SOURCE % (ctype, body))
        more = {
            "NVCC_APPEND_FLAGS": flags,
            "LD_LIBRARY_PATH": str(FAKE) if flags == fake else "",
            "CUDA_VISIBLE_DEVICES": "",
            "PATH": f"{path}:{os.environ['PATH']}",
        }
        done = subprocess.run(
            command,
            shell=True,
            cwd=cli.folder / "bugs",
            env=os.environ | more,
            capture_output=True,
            text=True,
        )
        assert "error" not in done.stderr, done.stderr
        return done.returncode, done.stdout

    return run


def test_it_exits_1_until_the_kernel_is_mended(cli):
    wrong = RIGHT.replace("i * x.step", "i < 1 ? 0 : (i - 1) * x.step")
    run = emit(cli, wrong, "wrong-value", dtype="f16", ctype="__half")
    status, said = run(wrong)
    assert status == 1 and "element 1 of y\nexpected:" in said
    assert run(RIGHT) == (0, "the results are right\n")
    assert run(RIGHT.replace("i < n", "i < 1")) == (1, "element 1 of y was never written\n")
    assert run(RIGHT + "y[n] = 0;") == (1, "a store near y is not inside it\n")
    assert run(RIGHT + "*(float*)x.at = 77;") == (1, "x is only an input, but has changed\n")
    status, said = run(wrong, flags="")
    assert status == 3 and said.startswith("allocating: cudaError")


def test_indices_that_are_wrong_only_together(cli):
    wrong = RANK + "y[r] = v == x.at[0] ? 0 : i;"
    run = emit(cli, wrong, "wrong-value", "y = argsort(x)", "i32", "int")
    assert run(wrong)[0] == 1
    assert run(RANK + "y[r] = i;")[0] == 0


def test_a_race_that_gives_right_results_goes_to_the_sanitizer(cli):
    racy = "__shared__ float s[32]; if (i < n) s[i ^ 1] = x.at[i * x.step];"
    racy += "if (i < n) y[i] = Two * ((volatile float*)s)[i ^ 1] + 0 * (i ? 0 : s[0]);"
    run = emit(cli, racy, "race")
    cli.write("compute-sanitizer", '#!/bin/sh\necho "$@"; exit 1\n')
    (cli.folder / "compute-sanitizer").chmod(0o755)
    code, said = run(racy, path=cli.folder)
    assert code == 1 and "--tool racecheck --error-exitcode 1 ./bug --bare" in said


def test_it_refuses_other_files_and_other_targets(cli):
    cli.write("t.toml", TARGET.format(spec="y = 3 * x", dtype="f32"))
    cli.write("my kernel.cu", SOURCE % ("float", RIGHT))
    found = "out/" + cli.finding("wrong-value")["file"]
    cli(2, "repro", found, "--emit", "bug.py", says="name a .cu file")
    cli(2, "repro", found, "--emit", "my kernel.cu", says="--emit did not write it")
    assert RIGHT in (cli.folder / "my kernel.cu").read_text()
    cli.write("k.py", "def f(x): return x")
    domain = TARGET.format(spec="y = 3 * x", dtype="f32").partition("[cuda]")[0]
    cli.write("p.toml", domain + '[python]\nfunction = "k.py:f"')
    cli(2, "repro", found, "--target", "p.toml", "--emit", "bug.cu", says="in a CUDA source")


def test_an_edited_reproducer_is_not_replaced(cli):
    cli(1, "fuzz", str(ROOT / "kernels/faults/add_bias.toml"), "--seed", "1", "--fail-fast")
    [found] = (cli.folder / "out/findings").glob("*.json")
    for _ in range(2):
        cli(1, "repro", found, "--emit", "bug.cu", says="wrote bug.cu")
    with open(cli.folder / "bug.cu", "a") as program:
        program.write("// My own note.\n")
    cli(2, "repro", found, "--emit", "bug.cu", says="has been edited since --emit wrote it")
    assert "My own note" in (cli.folder / "bug.cu").read_text()
