"""Times kerncheck. Every time is in seconds."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import kerncheck

from . import numpy_kernels

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
PROGRAMS = ROOT / "build/release/bin"
BENCH = PROGRAMS / "kerncheck_bench"
ROUNDS = 3


class Cost(NamedTuple):
    seconds: float
    bytes: float


def _bench(*words: object, program: Path = BENCH) -> Any:
    command = [program, *words, "--benchmark_format=json"]
    # A release's checkout has no environment of its own.
    environment = os.environ | {"KERNCHECK_PYTHON": sys.executable}
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, env=environment)
    if done.returncode != 0:
        raise RuntimeError(f"{program} failed: {done.stderr}")
    return json.loads(done.stdout)


def benchmark(name: str, *words: object, program: Path = BENCH) -> Cost:
    """The best of three runs of one Google Benchmark."""
    flags = f"filter=^{name}$", "repetitions=3", "min_time=0.3"
    output = _bench(*words, *(f"--benchmark_{flag}" for flag in flags), program=program)
    runs = output["benchmarks"][:3]
    return Cost(min(run["real_time"] for run in runs) / 1e6, runs[0].get("bytes", 0))


def in_turns(*measures: Callable[[], Cost]) -> list[Cost]:
    """The best of each, over rounds in which they take turns. A shared machine's speed drifts from
    second to second, so two times that were taken one after the other give no fair ratio."""
    rounds = [[measure() for measure in measures] for _ in range(ROUNDS)]
    return [min(costs) for costs in zip(*rounds, strict=True)]


def kernel_share(target: Path) -> float:
    return float(_bench(target)["kernel_share"])


def fuzz(target: Path, *flags: object) -> tuple[dict[str, Any], float]:
    """The target's entry in the report, and how long the whole command took."""
    with tempfile.TemporaryDirectory() as out:
        command = [PROGRAMS / "kerncheck", "fuzz", target, "--device", "cpu", "--out", out, *flags]
        start = time.perf_counter()
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
        seconds = time.perf_counter() - start
        if done.returncode == 2:
            raise RuntimeError(done.stdout + done.stderr)
        return json.loads(Path(out, "report.json").read_text())["targets"][0], seconds


def seconds_per_case(target: Path, *flags: object) -> float:
    entry = fuzz(target, "--seed", 1, "--time", 5, *flags)[0]
    assert entry["verdict"] == "pass"
    return float(entry["seconds"] / entry["cases"])


def seconds_per_checked_softmax(rows: int, cols: int) -> float:
    start = time.perf_counter()
    report = kerncheck.check(
        numpy_kernels.softmax,
        spec="y = softmax(x)",
        shapes=[("rows", "cols")],
        dims={"rows": (1, rows), "cols": (1, cols)},
        runs=20_000,
    )
    return (time.perf_counter() - start) / int(report.details["cases"])
