"""The long runs of the graph targets. Exits 1 if one misses what docs/results.md says of it."""

import argparse
import json
import math
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
COMMAND = ROOT / "build/release/bin/kerncheck"
LEAST_SECONDS = 10  # In less, a framework that compiles slowly may not finish one graph.


class Run(NamedTuple):
    """One search. `release` names an environment in .venv/releases to run it in. It must report
    each signature of `finds`, shrunk to three ops at most, and none of `spares`."""

    target: str
    seconds: float
    release: str = ""
    finds: tuple[str, ...] = ()
    spares: tuple[str, ...] = ()
    graphs: int = 0  # If not 0: it runs this many, and must pass.


RUNS = [
    Run("jax", 3600),
    Run("torch", 600),
    Run("torch-compile", 600),
    Run("onnxruntime", 600),
    Run("onnxruntime-qdq", 120, "onnxruntime-1.24.2", ("tag-untrue:dequantize+reshape",)),
    Run("qwix", 110, "qwix-0.1.5", ("tag-lost:split", "tag-lost:gather")),
    Run(
        "qwix",
        110,
        "qwix-0.1.8",
        ("tag-lost:tile", "tag-untrue:concatenate:fixed_range"),
        ("tag-lost:split", "tag-lost:gather"),
    ),
    Run(str(ROOT / "kernels/tags/propagator.toml"), 3600, graphs=100_000),
]


def unconfirmed(out: Path, python: str) -> list[str]:
    """The findings of a run that their emitted scripts do not show."""
    missed = []
    for finding in json.loads((out / "report.json").read_text())["targets"][0]["findings"]:
        saved = out / finding["file"]
        script = saved.with_suffix(".py")
        subprocess.run(
            [COMMAND, "repro", saved, "--emit", script, "--python", python], capture_output=True
        )
        done = subprocess.run([python, script], capture_output=True, text=True)
        if done.returncode != 1 or "actual:" not in done.stdout:
            missed.append(finding["signature"])
    return missed


def check(run: Run, seed: int, scale: float) -> bool:
    name = run.release or Path(run.target).stem
    out = ROOT / "build/nightly/graphs" / name
    python = str(ROOT / ".venv/releases" / name / "bin/python") if run.release else sys.executable
    graphs = math.ceil(run.graphs * scale)
    seconds = max(run.seconds * scale, LEAST_SECONDS)
    limits = ["--time", str(seconds), *(["--runs", str(graphs)] if graphs else [])]
    shutil.rmtree(out, ignore_errors=True)
    done = subprocess.run(
        [
            COMMAND,
            "fuzz",
            run.target,
            "--seed",
            str(seed),
            "--out",
            out,
            "--python",
            python,
            *limits,
        ],
        capture_output=True,
        text=True,
    )
    file = out / "report.json"
    report = json.loads(file.read_text())["targets"][0] if file.exists() else {}
    if "graphs" not in report:
        print(f"WRONG {name}: no search ran\n{done.stdout}{done.stderr}", flush=True)
        return False
    sizes = {finding["signature"]: len(finding["ops"]) for finding in report["findings"]}
    refused = report["refused"] / max(report["graphs"], 1)
    inconclusive = report["inconclusive"] / max(report["cases"], 1)
    faults = [f"no small case of {found}" for found in run.finds if sizes.get(found, 0) > 3]
    if scale >= 1:
        faults += [f"missed {wanted}" for wanted in run.finds if wanted not in sizes]
        if refused + inconclusive >= 0.1:
            faults.append("a tenth was not judged")
    else:
        known = ", and that its known bugs are found" if run.finds else ""
        print(f"left out: for {name}, the share of graphs that are judged{known}", flush=True)
    if report["cases"] < graphs:
        faults.append(f"time ran out before {graphs} graphs")
    faults += [f"reported {spared}" for spared in run.spares if spared in sizes]
    faults += [f"no script for {signature}" for signature in unconfirmed(out, python)]
    if report["verdict"] not in (("pass",) if run.graphs else ("pass", "fail")):
        faults.append(report["verdict"])
    print(
        f"{'WRONG' if faults else 'ok':5} {name}: {report['graphs']} graphs, "
        f"{report['cases']} cases, {refused:.1%} refused, {inconclusive:.1%} inconclusive",
        *faults,
        *sizes,
        sep="\n      ",
        flush=True,
    )
    return not faults


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--scale", type=float, default=1, help="a factor on every budget")
    options = parser.parse_args()
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda run: check(run, options.seed, options.scale), RUNS))
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
