"""Times the tools that kerncheck is set beside. Every time is in seconds."""

import os
import subprocess
import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from . import numpy_kernels
from .own import HERE

Size = tuple[int, ...]


def _best(work: Callable[[], object], count: int = 3) -> float:
    work()
    return min(timeit.repeat(work, number=1, repeat=count))


def _normal(*shape: int) -> Any:
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def _oclgrind(name: str, grid: str, block: str, sizes: list[int], numbers: list[int]) -> float:
    lines = [str(HERE / "kernels.cl"), name, grid, block]
    lines += [f"<size={4 * size} float fill=1>" for size in sizes]
    lines += [f"<size=4 int> {number}" for number in numbers]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "run.sim").write_text("\n".join(lines) + "\n")
        command = ["oclgrind-kernel", "--data-races", "--num-threads", "1", "run.sim"]
        start = time.perf_counter()
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
        assert not done.stderr, done.stderr
        return time.perf_counter() - start


# A launch of one block is taken off each, since Oclgrind compiles as it starts.
def oclgrind_add(n: int) -> float:
    whole, start = (_oclgrind("add", f"{m} 1 1", "256 1 1", [m] * 3, [m]) for m in (n, 256))
    return whole - start


def oclgrind_matmul(n: int) -> float:
    whole, start = (
        _oclgrind("matmul", f"{m} {m} 1", "16 16 1", [m * m] * 3 + [m], [m] * 3) for m in (n, 16)
    )
    return whole - start


def pocl(name: str, grid: Size, block: Size, sizes: list[int], numbers: list[int]) -> float:
    """A kernel of kernels.cl, compiled for one core by PoCL, which checks nothing."""
    os.environ |= {"POCL_MAX_PTHREAD_COUNT": "1", "OCL_ICD_VENDORS": "/etc/OpenCL/vendors"}
    import pyopencl as cl

    [platform] = [found for found in cl.get_platforms() if "Portable" in found.name]
    context = cl.Context(platform.get_devices()[:1])
    queue = cl.CommandQueue(context)
    kernel = getattr(cl.Program(context, (HERE / "kernels.cl").read_text()).build(), name)
    buffers = [cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=_normal(n)) for n in sizes]
    return _best(lambda: kernel(queue, grid, block, *buffers, *map(np.int32, numbers)).wait())


def triton_interpreter(name: str, rows: int, cols: int) -> float:
    import torch

    os.environ["TRITON_INTERPRET"] = "1"
    try:
        from . import triton_kernels

        x, y = torch.randn(2, rows, cols)
        args = (y, x, x, rows * cols) if name == "add" else (y, x, cols)
        return _best(lambda: getattr(triton_kernels, name)[(rows,)](*args, cols), 2)
    finally:
        del os.environ["TRITON_INTERPRET"]


def float64_and_allclose(name: str, *shapes: tuple[int, ...]) -> float:
    function = getattr(numpy_kernels, name, np.exp)
    inputs = [_normal(*shape) for shape in shapes]
    got = function(*inputs)
    return _best(lambda: np.allclose(got, function(*(x.astype(np.float64) for x in inputs))), 30)


def xprof_ulp_distance(n: int) -> float:
    from xprof.xparity.ulp import compute_ulp_distance

    expected = _normal(n)
    got = np.nextafter(expected, np.float32(np.inf))
    return _best(lambda: compute_ulp_distance(got, expected, "float32"))


def hypothesis_softmax(rows: int, cols: int) -> float:
    """For each example, with no database and no shrinking to do."""
    from hypothesis import given, settings, strategies
    from hypothesis.extra.numpy import arrays

    shapes = strategies.tuples(strategies.integers(1, rows), strategies.integers(1, cols))
    examples = 0

    def agrees(x: Any) -> None:
        nonlocal examples
        examples += 1
        assert np.allclose(numpy_kernels.softmax(x), numpy_kernels.softmax(x.astype(np.float64)))

    inputs = arrays(np.float32, shapes, elements=strategies.floats(-100, 100, width=32))
    test = settings(max_examples=2000, database=None, deadline=None, derandomize=True)
    return timeit.timeit(test(given(inputs)(agrees)), number=1) / examples
