"""python -m bench.speed [PART...] prints the tables of docs/performance.md."""

import argparse
import contextlib
import os
import statistics
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import own, peers
from .own import HERE, ROOT

CORES = sorted(os.sched_getaffinity(0))
SIDE, ROW = 128, 1024
MATMUL = ROOT / "kernels/matmul.toml", SIDE, SIDE, SIDE
SMALL_KERNELS = ("axpy", "softmax", "layernorm", "matmul", "swiglu", "cumsum", "transpose")
SEEDS = range(1, 6)
PATIENCE = 10  # Seconds, for one seeded fault.


@contextlib.contextmanager
def _on_cores(count: int) -> Iterator[None]:
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, CORES[:count])
    yield
    os.sched_setaffinity(0, before)


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def table(*titles: str) -> None:
    print()
    row(*titles)
    print("|---" * len(titles) + "|")


def mark(text: str, holds: bool) -> str:
    return text if holds else f"**{text}**"


def compare(work: str, ours: float, peer: str, theirs: float, aim: float) -> None:
    times = (f"{1e3 * seconds:,.{0 if seconds > 0.1 else 2}f}" for seconds in (ours, theirs))
    row(
        work,
        peer,
        *times,
        mark(f"{theirs / ours:.{1 if aim > 2 else 2}f}", theirs / ours >= aim),
        aim,
    )


def ratios() -> None:
    table("Work", "Peer", "kerncheck, ms", "Peer, ms", "Times as fast", "Aim")
    ours = own.benchmark("execute", HERE / "add.toml", 1 << 18).seconds
    compare("Executing an add of 2^18", ours, "Oclgrind", peers.oclgrind_add(1 << 18), 100)
    ours = own.benchmark("execute", *MATMUL).seconds
    compare("Executing a 128³ matmul", ours, "Oclgrind", peers.oclgrind_matmul(SIDE), 100)
    for name, dims in (("add", [256 * ROW]), ("softmax", [256, ROW])):
        ours = own.benchmark("execute", HERE / f"triton_{name}.toml", *dims).seconds
        theirs = peers.triton_interpreter(name, 256, ROW)
        compare(f"Executing Triton's {name} of 2^18", ours, "Its interpreter", theirs, 20)
    square, rows = (SIDE, SIDE), (ROW, ROW)
    for name, loop, aim, case, shapes in (
        ("matmul", "matmul", 150, MATMUL, [square, square, (SIDE,)]),
        ("exp", "exponential", 30, (HERE / "exp.toml", ROW * ROW), [rows]),
        ("softmax", "softmax", 30, (HERE / "softmax.toml", *rows), [rows]),
        ("layernorm", "layernorm", 30, (HERE / "layernorm.toml", *rows), [rows, (ROW,), (ROW,)]),
    ):
        work = "Judging a 128³ matmul" if name == "matmul" else f"Judging {name} of 2^20"
        ours = own.benchmark("judge", *case).seconds
        compare(work, ours, "MPFR", own.benchmark(f"mpfr_{loop}").seconds, aim)
        compare(work, ours, "NumPy", peers.float64_and_allclose(name, *shapes), 0.5)
    ours = own.benchmark("ulp_statistics").seconds
    compare("ULP statistics of 2^24", ours, "XProf", peers.xprof_ulp_distance(1 << 24), 15)
    theirs = peers.hypothesis_softmax(8, 32)
    for how, ours in (
        ("check", own.seconds_per_checked_softmax(8, 32)),
        ("fuzz", own.seconds_per_case(HERE / "numpy_softmax.toml")),
    ):
        compare(f"A case of a NumPy softmax, by `{how}`", ours, "Hypothesis", theirs, 10)
    with _on_cores(2):
        target = ROOT / "kernels/softmax.toml"
        runs = [[own.seconds_per_case(target, "--jobs", n) for n in (1, 2)] for _ in range(3)]
    one, two = map(min, zip(*runs, strict=True))
    compare("A case of a CUDA softmax, in two jobs", two, "One job", one, 1.8)


def overheads() -> None:
    table("In `kernels/`", "Time outside the kernel", "Start to first case, s")
    for name in SMALL_KERNELS:
        target = ROOT / f"kernels/{name}.toml"
        start = min(own.fuzz(target, "--runs", 1, "--seed", 1)[1] for _ in range(3))
        rest = 1 - own.kernel_share(target)
        row(f"`{name}`", mark(f"{rest:.0%}", rest < 1 / 3), mark(f"{start:.2f}", start < 0.3))


def scaling() -> None:
    table("Ten times the elements", "Stage", "Time, times", "Memory, MB", "Memory after, MB")
    for name, small, large in (
        ("add", [200_000], [2_000_000]),
        ("softmax", [200, ROW], [2000, ROW]),
        ("layernorm", [200, ROW], [2000, ROW]),
    ):
        for stage in ("execute", "judge"):
            target = HERE / f"{name}.toml"
            runs = [[own.benchmark(stage, target, *d) for d in (small, large)] for _ in range(3)]
            few, many = map(min, zip(*runs, strict=True))
            factor = many.seconds / few.seconds
            after = mark(f"{many.bytes / 1e6:.1f}", many.bytes <= 12 * few.bytes)
            row(name, stage, mark(f"{factor:.1f}", factor <= 12), f"{few.bytes / 1e6:.1f}", after)


def _time_to_find(target: Path, engine: str) -> str:
    def seconds(seed: int) -> float:
        flags = "--engine", engine, "--seed", seed, "--time", PATIENCE, "--fail-fast"
        entry = own.fuzz(target, *flags)[0]
        return float(entry["seconds"]) if entry["findings"] else float("inf")

    with _on_cores(2), ThreadPoolExecutor(2) as pool:
        median = statistics.median(pool.map(seconds, SEEDS))
    return f"{median:.2f}" if median < float("inf") else f"over {PATIENCE}"


def guidance() -> None:
    table("In `kernels/faults/`", "Guided, s", "Blind, s")
    for target in sorted(ROOT.glob("kernels/faults/*.toml")):
        row(f"`{target.stem}`", *(_time_to_find(target, e) for e in ("libfuzzer", "rapidcheck")))


def main() -> None:
    parts = {part.__name__: part for part in (ratios, overheads, scaling, guidance)}
    parser = argparse.ArgumentParser("scripts/bench", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    names = parser.parse_args().parts or list(parts)
    for name in set(names) - set(parts):
        parser.error(f"there is no part called {name}; there are {', '.join(parts)}")
    for name in names:
        with _on_cores(1):
            parts[name]()


main()
