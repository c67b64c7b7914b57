"""Scores kerncheck and its peers on the set: python -m bench.zoo.score [--seeds N] [--peers]"""

import argparse
import functools
import sys
import time
from collections.abc import Callable

import kerncheck

from . import KERNELS, Kernel


def report_on(kernel: Kernel, seed: int) -> kerncheck.Report:
    """By the spec alone, with every setting at its default."""
    problem = kernel.problem
    try:
        return kerncheck.check(
            kernel.function,
            spec=problem.spec,
            shapes=problem.shapes,
            dims=problem.dims,
            dtype=problem.dtype,
            tensors=problem.tensors,
            arrays="numpy",
            seed=seed,
        )
    except kerncheck.CheckFailed as failure:
        return failure.report


def is_right(kernel: Kernel, seed: int) -> bool:
    """An inconclusive run counts against kerncheck either way."""
    return report_on(kernel, seed).verdict == ("fail" if kernel.fault else "pass")


def peer_is_right(accepts: Callable[[Kernel, int], bool], kernel: Kernel, seed: int) -> bool:
    return accepts(kernel, seed) == (kernel.fault is None)


def score(name: str, right: Callable[[Kernel, int], bool], seeds: int) -> list[tuple[Kernel, int]]:
    start = time.monotonic()
    wrong = [(k, seed) for seed in range(seeds) for k in KERNELS if not right(k, seed)]
    misses = sum(kernel.fault is not None for kernel, _ in wrong)
    print(
        f"{name:<14}{(len(wrong) - misses) / seeds:>6.1f} false alarms{misses / seeds:>7.1f} misses"
        f"{(time.monotonic() - start) / seeds:>7.1f} s",
        flush=True,
    )
    return wrong


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--peers", action="store_true")
    options = parser.parse_args()
    faulty = sum(kernel.fault is not None for kernel in KERNELS)
    print(f"{len(KERNELS) - faulty} correct and {faulty} faulty kernels, {options.seeds} seeds")
    wrong = score("kerncheck", is_right, options.seeds)
    for kernel, seed in wrong:
        print(
            f"{kernel.name} ({kernel.fault or 'correct'}), seed {seed}:\n{report_on(kernel, seed)}"
        )
    if options.peers:
        from .peers import PEERS

        for name, accepts in PEERS.items():
            score(name, functools.partial(peer_is_right, accepts), options.seeds)
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
