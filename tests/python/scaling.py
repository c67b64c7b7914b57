"""A C kernel that scales a vector, with a choice of faults. It starts at once, needing no nvcc."""

import json
import subprocess
import time

import pytest
from conftest import BINARY

TARGET = """
spec = "y = x * a"
[dims]
n = [1, 50]
[tensors]
x = { dtype = "f32", shape = ["n"] }
y = { dtype = "f32", shape = ["n"] }
a = { dtype = "f32", shape = [] }
[native]
library = "k.so"
function = "f"
signature = "void f(float *y, const float* x, float a, size_t n)"
args = ["y", "x", "a", "n"]
"""
HEAD = """#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
void f(float* y, float* x, float a, size_t n) {"""
LOOP = "for (size_t i = 0; i < n; ++i) y[i] = x[i] * a;"
FAULTS = {
    "out-of-bounds": "if (n == 7) y[n] = 0;",
    "write-to-input": "if (n == 19) x[0] = 12345;",
    "unwritten-output": "if (n == 33) return;",
    "crash": "if (n == 45) abort();",
}


def kernel(cli, *faults, before=""):
    """Writes t.toml and its library."""
    cli.library(HEAD + before + "".join(FAULTS[kind] for kind in faults) + LOOP + "}")
    cli.write("t.toml", TARGET)


def kinds(target):
    return sorted(finding["kind"] for finding in target["findings"])


def report(folder):
    return json.loads((folder / "report.json").read_text())


def contains(new, old):
    """Whether JSON holds all that older JSON did. It may have further keys."""
    if isinstance(old, dict):
        return all(key in new and contains(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(contains, new, old))
    return new == (pytest.approx(old) if isinstance(old, float) else old)


def start(cli, *args):
    return subprocess.Popen([BINARY, *args], cwd=cli.folder, stdout=subprocess.DEVNULL)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
