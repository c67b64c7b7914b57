"""Checks the public functions of functions.py, as released and with each fault of faults.py.

Usage: python -m bench.virtual_gpu.score functions|faults|usual [NAME...] [--time SECONDS]

`usual` tries the faults with a test in the packages' own style. Each check has a process of its
own under `kerncheck run`, and prints one line."""

import argparse
import collections
import importlib.util
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from .faults import FAULTS, USUAL_SIZES, Fault

_MARK = "outcome: "
# docs/results.md says what is wrong with each.
_FAULTY_AS_RELEASED = {
    "liger_kernel.liger_group_norm",
    "liger_kernel.liger_poly_norm",
    "causal_conv1d.causal_conv1d_fn",
    "flag_gems.silu_and_mul",
}
# torchao's functions use fp8, which an A100 lacks.
_ARCHITECTURES = {"torchao": "sm_89"}


def check(name: str, seconds: float) -> tuple[str, str]:
    import kerncheck

    from .functions import FUNCTIONS

    try:
        return "pass", kerncheck.check(**FUNCTIONS[name](), device="gpu", time=seconds).text
    except kerncheck.CheckFailed as failure:
        return failure.report.verdict, failure.report.text


def usual_test(name: str) -> tuple[str, str]:
    """Normal inputs at three sizes, with results and gradients compared by `assert_close`."""
    import torch

    from kerncheck.arrays import torch_dtype

    from .functions import FUNCTIONS

    case = FUNCTIONS[name]()
    dtypes = case.get("dtype", "f32")
    dtypes = [dtypes] * len(case["shapes"]) if isinstance(dtypes, str) else dtypes
    names = case["candidate"].__code__.co_varnames
    tolerance = 1e-3 if dtypes[0] == "f32" else 2e-2

    def draw(shape: list[int], dtype: str, keys: dict[str, Any], classes: int) -> Any:
        if dtype == "i64":
            return torch.randint(classes, shape)
        x = torch.randn(shape)
        if "range" in keys:
            x = torch.rand(shape) if keys["range"] == [0, 1] else x.clamp(*keys["range"])
        return x.to(torch_dtype(dtype))

    def results(function: Any, inputs: list[Any], device: str) -> list[Any]:
        wants = case.get("grad", False)
        own = [x.to(device, copy=True) for x in inputs]
        leaves = [x.requires_grad_() for x in own if wants and x.is_floating_point()]
        outputs = function(*(x.clone() for x in own))
        outputs = list(outputs) if isinstance(outputs, tuple) else [outputs]
        values = [y.detach().to("cpu", copy=True) for y in outputs]
        torch.manual_seed(1)
        if wants:
            torch.autograd.backward(outputs, [torch.randn(y.shape).to(y) for y in outputs])
        return values + [(x * 0 if x.grad is None else x.grad).detach().cpu() for x in leaves]

    for sizes in USUAL_SIZES[name]:
        torch.manual_seed(0)
        inputs = [
            draw(
                [sizes[n] for n in shape],
                dtype,
                case.get("tensors", {}).get(own, {}),
                sizes.get("n", 1),
            )
            for shape, dtype, own in zip(case["shapes"], dtypes, names, strict=False)
        ]
        wanted = results(case["reference"], inputs, "cpu")
        try:
            got = results(case["candidate"], inputs, "cuda")
            torch.testing.assert_close(got, wanted, atol=tolerance, rtol=tolerance)
        except (AssertionError, RuntimeError) as error:
            return "fail", f"at {sizes}: {error}"
    return "pass", ""


def plant(fault: Fault, folder: Path) -> None:
    """Copies the fault's package into the folder, and edits the copy."""
    package = fault.file.partition("/")[0]
    spec = importlib.util.find_spec(package)
    assert spec and spec.submodule_search_locations
    shutil.copytree(spec.submodule_search_locations[0], folder / package)
    text = (folder / fault.file).read_text()
    assert text.count(fault.old) == 1, f"{fault.name} does not fit this version of {package}"
    (folder / fault.file).write_text(text.replace(fault.old, fault.new))


def run_apart(
    name: str, fault: Fault | None, options: argparse.Namespace
) -> tuple[str, float, str]:
    with tempfile.TemporaryDirectory() as folder:
        if fault:
            plant(fault, Path(folder))
        done = subprocess.run(
            [options.kerncheck, "run", "--out", f"{folder}/out"]
            + ["--arch", _ARCHITECTURES.get(name.partition(".")[0], "sm_80")]
            + ["--kernel", "none"] * (options.part == "usual")
            + [
                "--",
                sys.executable,
                "-m",
                __spec__.name,
                options.part,
                "--time",
                str(options.time),
                "--inside",
                name,
            ],
            capture_output=True,
            text=True,
            env=os.environ
            | {"PYTHONPATH": os.pathsep.join([folder, os.environ.get("PYTHONPATH", ".")])},
        )
    line = done.stdout.partition(_MARK)[2].partition("\n")[0]
    verdict, seconds, text = json.loads(line) if line else ("error", 0, done.stderr[-2000:])
    return verdict, seconds, text


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["functions", "faults", "usual"])
    parser.add_argument("names", nargs="*")
    parser.add_argument("--time", type=float, default=60)
    parser.add_argument("--kerncheck", default="build/release/bin/kerncheck")
    parser.add_argument("--inside", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.inside:
        start = time.monotonic()
        is_usual = options.part == "usual"
        verdict, text = (
            usual_test(options.inside) if is_usual else check(options.inside, options.time)
        )
        print(_MARK + json.dumps([verdict, time.monotonic() - start, text]))
        return 0

    from .functions import FUNCTIONS

    jobs: dict[str, tuple[str, Fault | None]] = {x.name: (x.function, x) for x in FAULTS}
    if options.part == "functions":
        jobs = {name: (name, None) for name in FUNCTIONS}
    verdicts: collections.Counter[str] = collections.Counter()
    unexpected = []
    for label in options.names or jobs:
        verdict, seconds, text = run_apart(*jobs[label], options)
        verdicts[verdict] += 1
        if verdict != ("fail" if label in _FAULTY_AS_RELEASED else "pass"):
            unexpected.append(label)
        print(f"== {verdict:12} {seconds:5.1f} s  {label}\n{text}", flush=True)
    print(dict(verdicts))
    if options.part == "functions":
        return int(bool(unexpected))
    return int(
        "error" in verdicts or options.part == "faults" and verdicts["pass"] > len(jobs) // 15
    )


if __name__ == "__main__":
    sys.exit(main())
