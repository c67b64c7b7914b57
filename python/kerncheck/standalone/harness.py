"""The end of a script from `repro --emit`: it places a case's tensors, makes the call, and checks
the results.

The case names what to call in one of three ways: `function`, a Python function; `kernel`, a Triton
kernel with its `grid` and `values`; or `cuda`, the text of a library with a host function. If it
has a `caller`, the function is the candidate of that `kerncheck.check`."""

import copy
import functools
import importlib
import inspect
import json  # noqa: F401 (the script's last line needs it)
import math
import os
import re
import shutil
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Callable
from typing import Any, NoReturn

import torch

from .autotuning import choosing
from .calls import FLAT_SUFFIX, HostFunction, HostValue, flattened, leaves_of, taking_tensors
from .kernelbench import load_model
from .reentry import NotReached, reenter, weights_checksum

_SCRIPT = os.path.abspath(sys.argv[0])
_IS_BARE = "--bare" in sys.argv  # This is the second run, in which only a tool checks anything.
_IS_VIRTUAL = "KERNCHECK_VIRTUAL_GPU" in os.environ
_GIVEN: dict[str, Any] = {}  # Functions that have no file to be loaded from.
_GUARD_BYTES = 256
_POOL = 251
_TORCH_NAMES = {
    "bool": "bool",
    "bf16": "bfloat16",
    "f8e4m3fn": "float8_e4m3fn",
    "f8e5m2": "float8_e5m2",
}
# What compute-sanitizer needs in order to see a bug that leaves the results right.
_TOOLS = {
    "out-of-bounds": "memcheck",
    "misaligned": "memcheck",
    "race": "racecheck",
    "async-hazard": "racecheck",
    "uninitialized-read": "initcheck",
    "barrier-divergence": "synccheck",
}


def leave(status: int, text: str) -> NoReturn:
    print(text)
    sys.exit(status)


class Placed:
    """A tensor as a view of a buffer whose other bytes are all 0xff, which is a NaN."""

    def __init__(self, label: str, item: dict[str, Any], device: str):
        name, shape = item["dtype"], item["shape"]
        dtype = getattr(
            torch,
            _TORCH_NAMES.get(name) or {"f": "float", "i": "int", "u": "uint"}[name[0]] + name[1:],
        )
        width, guard = dtype.itemsize, _GUARD_BYTES
        span = 1 + sum(
            max(size - 1, 0) * stride for size, stride in zip(shape, item["strides"], strict=True)
        )
        # Under compute-sanitizer the buffer ends with the tensor, so that a load past it shows.
        size = guard + (item["start"] + span) * width + (0 if _IS_BARE else guard)
        self.places = (
            torch.arange(size)
            .as_strided(
                [*shape, width],
                [*(s * width for s in item["strides"]), 1],
                guard + item["start"] * width,
            )
            .flatten()
        )
        self.before = torch.full([size], 255, dtype=torch.uint8)
        self.before[self.places] = (
            torch.tensor(list(bytes.fromhex(item["hex"])), dtype=torch.uint8)
            if "hex" in item
            else 255
        )
        self.buffer = self.before.to(device, copy=True)
        self.view = self.buffer.view(dtype).as_strided(
            shape, item["strides"], guard // width + item["start"]
        )
        if _IS_BARE and _IS_VIRTUAL:
            control = importlib.import_module("kerncheck_guest.control")
            view = control.describe(self.view.data_ptr(), width, shape, item["strides"])
            control.set_view(view, label)

    def has_changed(self, inside: bool) -> bool:
        changed = self.buffer.cpu() != self.before
        return bool(
            changed[self.places].any()
            if inside
            else changed.index_fill(0, self.places, False).any()
        )


def with_gradients(
    function: Callable[..., Any], count: int, weights: list[str]
) -> Callable[..., Any]:
    def both(*args: Any) -> list[Any]:
        inputs = [x.detach().requires_grad_(x.is_floating_point()) for x in args[:count]]
        results = leaves_of(function(*inputs))
        ys, dys = [], []
        for y, dy in zip([y for y in results if y.is_floating_point()], args[count:], strict=True):
            ys.append(y)
            dys.append(
                dy if dy.shape == y.shape else dy[torch.arange(y.numel()) % _POOL].reshape(y.shape)
            )
        leaves = [x for x in inputs if x.requires_grad] + [
            inspect.unwrap(function).get_parameter(name) for name in weights
        ]
        live = [(y, dy) for y, dy in zip(ys, dys, strict=True) if y.requires_grad]
        if not live:
            return results + [torch.zeros_like(x) for x in leaves]
        return [
            *results,
            *torch.autograd.grad(
                [y for y, _ in live], leaves, [dy for _, dy in live], materialize_grads=True
            ),
        ]

    return both


def load(name: str, device: str) -> Any:
    if match := re.search(r"\[grad of (\d+)(.*)\]$", name):
        return with_gradients(load(name[: match.start()], device), int(match[1]), match[2].split())
    if match := FLAT_SUFFIX.search(name):
        return flattened(
            load(name[: match.start()], device), list(map(int, match[2].split())), False
        )
    if name in _GIVEN:
        return _GIVEN[name]
    source, _, attribute = name.rpartition(":")
    sys.path.insert(0, os.path.dirname(source))
    if "[for " in attribute:
        return load_model(name).to(device)
    found: Any = importlib.import_module(
        os.path.basename(source).removesuffix(".py") if source.endswith(".py") else source
    )
    for part in attribute.split("."):
        found = getattr(found, part[:-2])() if part.endswith("()") else getattr(found, part)
    return found.to(device) if isinstance(found, torch.nn.Module) else found


def launch_triton(case: dict[str, Any], value: Callable[[Any], Any]) -> None:
    import triton

    kernel = load(case["kernel"], "cuda")
    rules: dict[str, Any] = {}
    while not isinstance(kernel, triton.runtime.JITFunction):
        rules |= kernel.values if isinstance(kernel, triton.runtime.Heuristics) else {}
        kernel = getattr(kernel, "fn", None) or kernel.jit_function
    values = {}
    for name, item in case["values"].items():
        if isinstance(item, dict) and "name" in item:
            first, *rest = item["name"].split(".")
            values[name] = functools.reduce(
                getattr, rest, ({"tl": triton.language} | kernel.fn.__globals__)[first]
            )
        else:
            values[name] = value(item)
    defaults = {p.name: p.default for p in kernel.params if p.has_default}
    for name, rule in rules.items():
        values[name] = values[name] if name in values else rule(defaults | values)
    args = [values.pop(p.name, p.default) for p in kernel.params]
    kernel[tuple(case["grid"])](*args, **values)


def call_host_function(case: dict[str, Any], args: list[Any]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        with open(f"{folder}/call.cu", "w") as file:
            file.write(case["cuda"])
        build = [
            "nvcc",
            "-shared",
            "-Xcompiler=-fPIC",
            "-lineinfo",
            "-arch=native",
            *case["flags"],
            file.name,
            "-o",
            f"{folder}/call.so",
        ]
        if subprocess.run(build, cwd=case["folder"]).returncode != 0:
            leave(3, "nvcc cannot build the function")
        function = HostFunction(f"{folder}/call.so")
    values = [
        HostValue.of_number(x)
        if not isinstance(x, torch.Tensor)
        else HostValue.of_tensor(x.data_ptr(), x.element_size())
        if x.dim() > 0
        else HostValue.of_number(x.item(), x.data_ptr(), x.element_size())
        for x in args
    ]
    if function.stream_place >= 0:
        torch.cuda.synchronize()
        torch.cuda.set_stream(torch.cuda.Stream())
    if status := function(values, torch.cuda.current_stream().cuda_stream):
        leave(1, f"the function returned the error {status}")


def run(
    case: dict[str, Any], placed: dict[str, Placed], variant: int, configurations: dict[str, Any]
) -> dict[str, Any]:
    def value(item: Any) -> Any:
        if not isinstance(item, dict):
            return item
        return placed[item["tensor"]].view if "tensor" in item else float(item["real"])

    results = []
    if "kernel" in case:
        launch_triton(case, value)
    elif "cuda" in case:
        call_host_function(case, list(map(value, case["args"])))
    else:
        function = load(case["function"], case["device"])
        if "args" not in case:
            known = {name: {"tensor": name} for name in placed} | case["dims"]
            names = [
                p.name
                for p in inspect.signature(
                    getattr(function, "forward", function)
                ).parameters.values()
                if p.default is p.empty
            ]
            case["args"] = [
                known[name] for name in (names if set(names) <= set(known) else case["inputs"])
            ]
        with choosing(variant, configurations):
            results = leaves_of(function(*map(value, case["args"])))
    names = case["outputs"]
    returned = (
        names
        if len(results) == len(names)
        else [n for n in names if results and {"tensor": n} not in case["args"]]
    )
    outputs = {name: placed[name].view for name in names} | dict(
        zip(returned, results, strict=True)
    )
    return {name: x.detach().cpu() for name, x in outputs.items()}


def check(case: dict[str, Any], placed: dict[str, Placed], outputs: dict[str, Any]) -> None:
    for name, tensor in placed.items():
        if tensor.has_changed(inside=False):
            leave(1, f"something was stored beside {name}")
        if (
            case["kind"] == "write-to-input"
            and not case["tensors"][name]["may_change"]
            and tensor.has_changed(inside=True)
        ):
            leave(1, f"the input {name} has changed")
    for name, got in outputs.items():
        accepted = case["tensors"][name]["accepted"]
        if got.numel() != len(accepted):
            leave(1, f"{name} has {got.numel()} elements, and must have {len(accepted)}")
        for i, (value, (low, high, may_be_nan)) in enumerate(
            zip(got.double().flatten().tolist(), accepted, strict=True)
        ):
            if not (may_be_nan if value != value else float(low) <= value <= float(high)):
                leave(1, f"element {i} of {name} is {value}, but must be {low} to {high}")


def try_variant(case: dict[str, Any], variant: int, configurations: dict[str, Any]) -> None:
    placed = {name: Placed(name, item, case["device"]) for name, item in case["tensors"].items()}
    try:
        outputs = run(case, placed, variant, configurations)
    except Exception as error:
        traceback.print_exc()
        is_the_bug = case["kind"] in ("crash", "wrong-shape", "invalid-launch") or "CUDA" in str(
            error
        )
        leave(1 if is_the_bug else 3, "the call raised an exception")
    if not _IS_BARE:
        check(case, placed, outputs)


def try_case(case: dict[str, Any]) -> None:
    configurations: dict[str, Any] = {}
    try_variant(case, case["variant"], configurations)
    # The case names its autotune configuration by a place in a list, and the list may have changed.
    for variant in range(max(map(len, configurations.values()), default=0)):
        try_variant(case, variant, configurations)


def try_in_place_of_check(
    case: dict[str, Any], candidate: Any, reference: Any = None, **options: Any
) -> None:
    if not math.isclose(weights_checksum(reference), case["caller"]["weights"], rel_tol=1e-6):
        leave(3, "the reference now has other weights than those that the bounds here are for")
    if isinstance(getattr(candidate, "__self__", candidate), torch.nn.Module):
        candidate = copy.deepcopy(candidate)
        getattr(candidate, "__self__", candidate).cuda()
    _GIVEN[":candidate"] = taking_tensors(candidate, options.get("like"), options.get("kwargs"))
    try_case(case)


def main(case: dict[str, Any]) -> None:
    os.environ.update(case.get("env", {}), PYTORCH_NO_CUDA_MEMORY_CACHING="1")
    sys.path.insert(0, case["folder"])
    if case["device"] == "cuda" and not torch.cuda.is_available():
        leave(3, "this needs a GPU")
    if "caller" not in case:
        try_case(case)
    else:
        try:
            reenter(case["caller"], functools.partial(try_in_place_of_check, case))
        except NotReached as printed:
            leave(3, f"{printed}the test did not get as far as its kerncheck.check")
    if _IS_BARE:
        return
    tool = _TOOLS.get(case["kind"], "initcheck" if case["kind"] == "unwritten-output" else None)
    if tool is None or case["device"] == "cpu":
        leave(0, "the results are right")
    print(f"the results are right, but a GPU may hide this bug: {case['finding']}", flush=True)
    again = [sys.executable, _SCRIPT, "--bare"]
    if _IS_VIRTUAL:
        print("running it again for the virtual GPU's checkers", flush=True)
        sys.exit(subprocess.run(again).returncode)
    if not shutil.which("compute-sanitizer"):
        leave(3, f"to look for it, run this with compute-sanitizer on PATH, which has {tool}")
    os.execvp(
        "compute-sanitizer", ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1", *again]
    )
