"""Scores kerncheck, beside `assert_close`, on a set of labelled pairs.

    python -m bench.pairs tests/python/pairs/first [--only NAME...] [--show]

A pair is a candidate and its reference, labelled correct or faulty. An inconclusive run counts
against kerncheck either way.
"""

import argparse
import random
import runpy
import sys
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch

import kerncheck
from kerncheck import gradients
from kerncheck.arrays import from_numpy, numpy_dtype, to_numpy
from kerncheck.notation import least_size

Pair = dict[str, Any]

_PEER_TRIALS = 5

# Verdicts that are known to disagree with their labels. They count in the score, but do not make
# the run fail.
KNOWN_WRONG = {
    "layer_norm_library": "PyTorch's layer_norm really gives NaN for a row of one large number",
    "rms_norm_squares_in_f16": "the pair asks for `storage`, which allows squares in f16",
    "double_q_target_mask_sums_ties": "what follows from a tied argmax is left unconstrained",
}


def pairs_in(folder: Path) -> list[Pair]:
    return [
        pair for file in sorted(folder.glob("*.py")) for pair in runpy.run_path(str(file))["PAIRS"]
    ]


def report_on(pair: Pair) -> kerncheck.Report | str:
    """With every other setting at its default. A string is the reason why the pair was refused."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return kerncheck.check(
                pair["candidate"], reference=pair["reference"], **pair["options"]
            )
    except kerncheck.CheckFailed as failure:
        return failure.report
    except ValueError as refusal:
        return str(refusal)


def is_right(pair: Pair, report: kerncheck.Report | str) -> bool:
    return getattr(report, "verdict", "") == ("pass" if pair["correct"] else "fail")


def _normal_inputs(options: Pair, trial: int) -> list[Any]:
    """At the largest sizes in the first trial, and then at random ones. Indices are zero."""
    chance, generator = random.Random(trial), np.random.default_rng(trial)
    names = {
        s for shape in options["shapes"] for s in shape if isinstance(s, str) and s.isidentifier()
    }
    ranges = dict.fromkeys(sorted(names), (1, 64)) | options.get("dims", {})
    sizes = {name: chance.randint(*ends) if trial else ends[1] for name, ends in ranges.items()}
    dtypes = options.get("dtype", "f32")
    inputs = []
    for i, shape in enumerate(options["shapes"]):
        dtype = dtypes if isinstance(dtypes, str) else dtypes[i]
        values: Any = generator.normal(size=[least_size(size, sizes) for size in shape])
        values = values if "f" in dtype else values > 0 if dtype == "bool" else 0 * values
        inputs.append(from_numpy(np.array(values).astype(numpy_dtype(dtype)), options["arrays"]))
    return inputs


def _results(function: Any, inputs: list[Any]) -> list[Any]:
    returned = function(*inputs)
    return list(returned) if isinstance(returned, tuple | list) else [returned]


def assert_close_accepts(pair: Pair) -> bool:
    """torch.testing.assert_close with its default tolerances, on a few normal inputs."""
    for trial in range(_PEER_TRIALS):
        inputs = _normal_inputs(pair["options"], trial)
        functions = [pair["candidate"], pair["reference"]]
        try:
            if pair["options"].get("grad"):
                upstream = [
                    y * y - y for y in _results(functions[1], inputs) if gradients.is_floating(y)
                ]
                functions = [gradients.with_gradients(f, len(inputs)) for f in functions]
                inputs += upstream
            ours, theirs = (
                [from_numpy(to_numpy(y).copy(), "torch") for y in _results(f, inputs)]
                for f in functions
            )
            torch.testing.assert_close(ours, theirs, equal_nan=True)
        except Exception:
            return False
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", metavar="NAME", help="run only these pairs")
    parser.add_argument(
        "--show", action="store_true", help="print the report of each wrong verdict"
    )
    options = parser.parse_args()
    pairs = [p for p in pairs_in(options.folder) if not options.only or p["name"] in options.only]
    wrong: dict[str, list[Pair]] = {"kerncheck": [], "assert_close": []}
    for pair in pairs:
        start = time.monotonic()
        report = report_on(pair)
        label = "correct" if pair["correct"] else "faulty"
        mark = (
            "ok" if is_right(pair, report) else "known" if pair["name"] in KNOWN_WRONG else "WRONG"
        )
        verdict = getattr(report, "verdict", "refused")
        print(
            f"{mark:<6}{pair['name']:<40}{label:<8}{verdict:<13}{time.monotonic() - start:5.1f} s",
            flush=True,
        )
        if not is_right(pair, report):
            wrong["kerncheck"].append(pair)
            if options.show:
                print(report, flush=True)
        if assert_close_accepts(pair) != pair["correct"]:
            wrong["assert_close"].append(pair)
    correct = sum(pair["correct"] for pair in pairs)
    for judge, mistakes in wrong.items():
        alarms = sum(pair["correct"] for pair in mistakes)
        print(
            f"{judge:<14}{alarms} false alarms in {correct}, "
            f"{len(mistakes) - alarms} misses in {len(pairs) - correct}"
        )
    return 1 if any(pair["name"] not in KNOWN_WRONG for pair in wrong["kerncheck"]) else 0


if __name__ == "__main__":
    sys.exit(main())
