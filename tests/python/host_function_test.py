"""The keys of a target file that describe a whole function: `[cuda] function`, `valid` and
`from`."""

import sys

import pytest
from programs import run

SOURCE = """
__global__ void halve(float* y, const float* x, int n) {
  const int i = blockIdx.x * 64 + threadIdx.x;
  if (i < n) y[i] = x[i] * 0.5f;
}

cudaError_t quarter(float* y, float* half, const float* x, int n, cudaStream_t stream) {
  if (n > 200) return cudaErrorInvalidValue;
  halve<<<(n + 63) / 64, 64, 0, FIRST>>>(half, x, n);
  halve<<<GRID, 64, 0, stream>>>(y, half, n);
  return cudaGetLastError();
}
"""
TARGET = """
spec = "y = x / 4"
[dims]
n = [1, 250]
[tensors]
x = { dtype = "f32", shape = ["n"], finite = true }
half = { dtype = "f32", shape = ["n"], scratch = true }
y = { dtype = "f32", shape = ["n"] }
[cuda]
source = "k.cu"
function = "quarter"
flags = ["-DFIRST=%s", "-DGRID=%s"]
args = ["y", "half", "x", "n", "stream"]
"""


def test_a_host_function_runs_with_all_its_launches(cli):
    cli.write("k.cu", SOURCE)
    cli.write("t.toml", TARGET % ("stream", "(n+63)/64"))
    cli.fuzz(0, says="it returned cudaErrorInvalidValue")
    cli.write("t.toml", (TARGET % ("stream", "(n+63)/64")).replace('"x", "n"', '"n", "x"'))
    cli.fuzz(2, says="argument")
    cli.write("t.toml", TARGET % ("0", "(n+63)/64"))
    assert "k.cu:9" in str(cli.finding("race", says="n=1")["host"])
    cli.write("t.toml", TARGET % ("stream", "1"))
    found = cli.finding("unwritten-output", says="n=65")
    cli(1, "repro", "out/" + found["file"], "--emit", "bug.py")
    assert "element 64 of y is nan" in run(cli.folder, 1, sys.executable, "bug.py").output


def test_a_finding_outlives_a_function_that_exits_on_any_error(cli):
    ending = "if (cudaDeviceSynchronize() || cudaGetLastError()) exit(1);\n  return cudaSuccess;"
    source = SOURCE.replace("return cudaGetLastError();", ending).replace("i < n", "i <= n")
    cli.write("k.cu", source)
    cli.write("t.toml", TARGET % ("stream", "(n+63)/64"))
    cli.finding("out-of-bounds", says="n=1")


MASKED = """
spec = "y = sum(where(arange(stop=n) < length, x, 0))"
[dims]
n = [1, 40]
length = [1, "n"]
[tensors]
x = { dtype = "f32", shape = ["n"], finite = true, valid = "arange(stop=n) < length" }
y = { dtype = "f32", shape = [] }
[python]
function = "k.py:f"
"""


@pytest.mark.parametrize(
    "body, status",
    [("x[:length].sum()", 0), ("(x * (np.arange(len(x)) < length)).sum(dtype='f')", 1)],
)
def test_garbage_must_not_reach_a_result(cli, body, status):
    cli.write("k.py", f"import numpy as np\ndef f(x, length): return {body}")
    cli.write("t.toml", MASKED)
    cli.fuzz(status, says="held NaNs" * status)


DERIVED = """
spec = "y = (x - mean(x)[:, None]) * 2"
[dims]
m = [1, 4]
n = [1, 40]
[tensors]
x = { dtype = "f32", shape = ["m", "n"], range = [-4, 4] }
middle = { dtype = "f32", shape = ["m"], from = "%s" }
y = { dtype = "f32", shape = ["m", "n"] }
[python]
function = "k.py:f"
"""


def test_a_derived_input_follows_the_others_also_while_shrinking(cli):
    cli.write("k.py", "def f(x, middle): return (x - middle[:, None]) * 2")
    cli.write("t.toml", DERIVED % "mean(x)")
    cli.fuzz(0)
    cli.write("t.toml", DERIVED % "sum(x)")
    cli.finding("wrong-value", says="m=1, n=2")
    for wrong, says in (
        ("x", "has the shape"),
        ("middle + 1", "declared before"),
        ("sum(y)", "y is not one"),
    ):
        cli.write("t.toml", DERIVED % wrong)
        cli.fuzz(2, says=says)


@pytest.mark.nightly
def test_a_triton_module_may_use_the_gpu_as_it_is_imported(cli):
    cli.write(
        "k.py",
        """
        import torch, triton, triton.language as tl
        BLOCK = int(torch.full([1], 32, device="cuda").item())
        @triton.jit
        def copy(y, x, n, BLOCK: tl.constexpr = BLOCK):
            i = tl.arange(0, BLOCK)
            tl.store(y + i, tl.load(x + i, i < n) + (i == 6), i < n)
        """,
    )
    cli.write(
        "t.toml",
        'spec = "y = x + 0"\n[dims]\nn = [1, 32]\n[tensors]\nx = { dtype = "f32", shape = '
        '["n"] }\ny = { dtype = "f32", shape = ["n"] }\n[triton]\nfunction = "k.py:copy"\n'
        "grid = [1]\n",
    )
    found = cli(1, "fuzz", "t.toml", "--seed", "1", "--runs", "50", "--fail-fast", says="n=7")[
        "findings"
    ][0]
    cli(1, "repro", "out/" + found["file"], "--emit", "bug.py")
    assert "element 6 of y" in run(cli.folder, 1, sys.executable, "-B", "bug.py").output
