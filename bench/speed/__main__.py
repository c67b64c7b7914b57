"""python -m bench.speed [PART...] prints the tables of docs/performance.md."""

import argparse
import contextlib
import functools
import os
import statistics
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ..releases.release import Release
from . import own, peers
from .own import HERE, ROOT

CORES = sorted(os.sched_getaffinity(0))
SIDE, ROW = 128, 1024
MATMUL = ROOT / "kernels/matmul.toml", SIDE, SIDE, SIDE
SMALL_KERNELS = ("axpy", "softmax", "layernorm", "matmul", "swiglu", "cumsum", "transpose")
RELEASE = "994bdf8"
# Each at the largest sizes that its target file allows.
RELEASED_KERNELS = {
    "ggml/ggml_soft_max": (4, 2100),
    "ggml/ggml_rms_norm": (4, 512),
    "ggml/ggml_mmvf": (8, 1024),
    "ggml/ggml_rope_neox": (4, 3, 64),
    "ggml/ggml_gelu": (4096,),
    "triton/liger_swiglu": (4, 1040),
    "triton/liger_cross_entropy": (3, 300),
    "triton/fla_attention": (1, 170, 1, 2),
    "triton/fla_matmul": (2, 80, 80, 200),
    "triton/gems_layer_norm": (3, 600),
}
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
        aim or "",
    )


def ratios() -> None:
    table("Work", "Peer", "kerncheck, ms", "Peer, ms", "Times as fast", "Aim")
    ours = own.benchmark("execute", HERE / "add.toml", 1 << 18).seconds
    compare("Executing an add of 2^18", ours, "Oclgrind", peers.oclgrind_add(1 << 18), 100)
    ours = own.benchmark("execute", *MATMUL).seconds
    compare("Executing a 128³ matmul", ours, "Oclgrind", peers.oclgrind_matmul(SIDE), 100)
    for name, dims, faster in (("add", [256 * ROW], 100), ("softmax", [256, ROW], 80)):
        ours = own.benchmark("execute", HERE / f"triton_{name}.toml", *dims).seconds
        theirs = peers.triton_interpreter(name, 256, ROW)
        compare(f"Executing Triton's {name} of 2^18", ours, "Its interpreter", theirs, faster)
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


def _released_bench() -> Path:
    with _on_cores(len(CORES)):
        return Release(RELEASE, ROOT / "build/releases").build("kerncheck_bench")


def _beside_release(released: Path, stage: str, *case: object) -> list[own.Cost]:
    ours = functools.partial(own.benchmark, stage, *case)
    return own.in_turns(ours, functools.partial(ours, program=released))


def _beside_peers(
    work: str,
    released: Path,
    case: tuple[Path, int],
    loop: str,
    aim: float,
    pocl: Callable[[], float],
) -> own.Cost:
    execute = functools.partial(own.benchmark, "execute", *case)

    def on_two_cores() -> own.Cost:
        with _on_cores(2):
            return execute()

    ours, theirs, host, limit, two = own.in_turns(
        execute,
        functools.partial(execute, program=released),
        functools.partial(own.benchmark, loop),
        lambda: own.Cost(pocl(), 0),
        on_two_cores,
    )
    compare(work, ours.seconds, RELEASE, theirs.seconds, 4)
    compare(work, ours.seconds, "A host loop", host.seconds, round(aim, 3))
    compare(work, ours.seconds, "PoCL", limit.seconds, 0)
    compare(f"{work}, on two cores", two.seconds, "One core", ours.seconds, 1.7)
    return ours


def executor() -> None:
    released, large = _released_bench(), 1 << 24
    table("Work", "Peer", "kerncheck, ms", "Peer, ms", "Times as fast", "Aim")
    add = _beside_peers(
        "An add of 2^24",
        released,
        (HERE / "large_add.toml", large),
        "host_add",
        1 / 15,
        lambda: peers.pocl("add", (large,), (256,), [large] * 3, [large]),
    )
    _beside_peers(
        "A tiled 400³ matmul",
        released,
        (HERE / "matmul.toml", 400),
        "host_matmul",
        1 / 8,
        lambda: peers.pocl("matmul", (400, 400), (16, 16), [400**2] * 3 + [400], [400] * 3),
    )
    ours, theirs = _beside_release(released, "execute", HERE / "mma_matmul.toml", 256)
    compare("A 256³ matmul on tensor cores", ours.seconds, RELEASE, theirs.seconds, 4)
    # The inputs are the case's own, and were there before.
    bytes_each = add.bytes / large + 8
    print(f"\nThe add takes {mark(f'{bytes_each:.1f}', bytes_each <= 24)} bytes an element.")

    table("Released kernel", "kerncheck, µs", f"{RELEASE}, µs", "Times as fast")
    factors = []
    for name, dims in RELEASED_KERNELS.items():
        ours, theirs = _beside_release(released, "execute", ROOT / f"kernels/{name}.toml", *dims)
        factors.append(theirs.seconds / ours.seconds)
        times = (f"{1e6 * cost.seconds:,.0f}" for cost in (ours, theirs))
        row(f"`{Path(name).name}`", *times, f"{factors[-1]:.1f}")
    mean = statistics.geometric_mean(factors)
    row("Geometric mean", "", "", mark(f"{mean:.1f}", mean >= 3))


def release() -> None:
    released = _released_bench()
    table("Work", "Peer", "kerncheck, ms", "Peer, ms", "Times as fast", "Aim")
    for work, aim, case in (
        ("axpy of 2^16", 5, (ROOT / "kernels/axpy.toml", 1 << 16)),
        ("swiglu of 2^16", 5, (ROOT / "kernels/swiglu.toml", 16, 4 * ROW)),
        ("a 128³ matmul", 0.5, MATMUL),
        ("exp of 2^20", 0.5, (HERE / "exp.toml", ROW * ROW)),
        ("softmax of 2^20", 0.5, (HERE / "softmax.toml", ROW, ROW)),
        ("layernorm of 2^20", 0.5, (HERE / "layernorm.toml", ROW, ROW)),
    ):
        ours, theirs = _beside_release(released, "judge", *case)
        compare(f"Judging {work}", ours.seconds, RELEASE, theirs.seconds, aim)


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
    parts = {
        part.__name__: part for part in (ratios, executor, release, overheads, scaling, guidance)
    }
    parser = argparse.ArgumentParser("scripts/bench", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    names = parser.parse_args().parts or list(parts)
    for name in set(names) - set(parts):
        parser.error(f"there is no part called {name}; there are {', '.join(parts)}")
    for name in names:
        with _on_cores(1):
            parts[name]()


main()
