"""Runs one case on the virtual GPU. targets/virtual_gpu/case_log.hpp is the other end."""

import contextlib
import ctypes
import functools
import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from kerncheck_guest import control, triton_hooks

from .. import functions, gradients, wire
from ..arrays import Array, is_supported, to_numpy
from ..functions import Function
from ..pallas import remarks
from ..standalone import autotuning
from ..standalone.calls import HostFunction, HostValue, leaves_of
from ..wire import Head, Refusal
from .memory import Argument, Elements, Stopped
from .refusals import describe_refusal


@contextlib.contextmanager
def holding() -> Iterator[None]:
    """Keeps what a search meets from `kerncheck run`, and then leaves the GPU as the program had
    it."""
    control.hold(True)
    try:
        yield
    finally:
        control.reset()
        control.hold(False)
        control.set_schedule(None)
        control.count_coverage(False)


@functools.cache
def _stream_of_its_own() -> int:
    stream = ctypes.c_void_p()
    control.library().cudaStreamCreateWithFlags(ctypes.byref(stream), 1)
    return stream.value or 0


class Case:
    """The arguments of one call, and what happened in it."""

    def __init__(self, function: Function, head: Head, data: memoryview):
        self.function, self.head = function, head
        if isinstance(function, HostFunction):
            self.stream = _stream_of_its_own() if function.stream_place >= 0 else 0
        else:
            self.stream = sys.modules["torch"].cuda.current_stream().cuda_stream
        self.arguments = {
            item["name"]: self.place(item, data) for item in head["args"] if isinstance(item, dict)
        }
        self.args = [
            self.arguments[a["name"]]
            if isinstance(a, dict)
            else float(a)
            if isinstance(a, str)
            else a
            for a in head["args"]
        ]
        self.first_launch = control.launches()
        self.happened: Head = {"writers": {}, "configurations": {}}
        self.changed_in_forward: list[Argument] | None = None

    def place(self, item: Head, data: memoryview) -> Argument:
        return Argument(item, wire.contents(item, data), self.head["arrays"], self.stream)

    def changed_inputs(self) -> list[Argument]:
        return [x for x in self.arguments.values() if not x.may_change and x.has_changed()]

    def call(self) -> Any:
        def after_forward() -> None:
            self.changed_in_forward = self.changed_inputs()

        with (
            autotuning.choosing(self.head["virtual"]["variant"], self.happened["configurations"]),
            gradients.after_forward(after_forward),
        ):
            return self.function(*(x.tensor if isinstance(x, Argument) else x for x in self.args))

    def call_host(self, function: HostFunction) -> Head:
        def value(x: Any) -> HostValue:
            if not isinstance(x, Argument):
                return HostValue.of_number(x)
            if x.shape or x.values is None:
                return HostValue.of_tensor(x.address, x.dtype.itemsize)
            return HostValue.of_number(
                int(x.values) if x.dtype.kind in "iub" else float(x.values),
                x.address,
                x.dtype.itemsize,
            )

        try:
            status = function(list(map(value, self.args)), self.stream)
        except TypeError as error:
            raise Refusal(str(error)) from error
        if status == 0:
            return {}
        name = ctypes.cast(
            control.library().cudaGetErrorName, ctypes.CFUNCTYPE(ctypes.c_char_p, ctypes.c_int)
        )(status).decode()
        if control.launches() == self.first_launch and name in (
            "cudaErrorInvalidValue",
            "cudaErrorNotSupported",
        ):
            self.happened["refusal"] = f"it returned {name}"
        return {"defect": "crash", "summary": f"it returned {name}"}

    def run(self) -> tuple[Head, dict[str, Array]]:
        if isinstance(self.function, HostFunction):
            defect = self.call_host(self.function)
            return (defect, {}) if defect else self.collect([])
        try:
            returned = self.call()
        except (Exception, SystemExit) as error:
            if control.launches() == self.first_launch and (
                refusal := describe_refusal(error, self.call)
            ):
                self.happened["refusal"] = refusal
            return {
                "defect": "crash",
                "summary": f"it raised {functions.describe_error(error)}",
            } | functions.site_of_error(error), {}
        if isinstance(returned, Mapping):
            returned = [returned[name] for name in self.head["outputs"] if name in returned]
        return self.collect(leaves_of(returned))

    def judge_changes(self, results: list[Any]) -> Head:
        changed = self.changed_inputs()
        in_forward = changed if self.changed_in_forward is None else self.changed_in_forward
        returned = {x.data_ptr() for x in results if hasattr(x, "data_ptr")}
        for x in changed:
            if x not in in_forward:
                remarks.note(
                    f"its backward pass overwrites {x.name}, so nothing else may use that "
                    "afterwards"
                )
            elif x.address in returned and not hasattr(
                inspect.unwrap(self.function), "keeps_inputs"
            ):
                remarks.note(
                    f"it returns its result in place of {x.name}, which the reference "
                    "leaves as it was"
                )
            else:
                summary = f"{x.name} is only an input, but has changed"
                return {
                    "defect": "write-to-input",
                    "summary": summary,
                    "tensor": x.name,
                    "hint": "if that is meant, declare scratch = true on it",
                } | x.last_store()
        return {}

    def collect(self, results: list[Any]) -> tuple[Head, dict[str, Array]]:
        names = self.head["outputs"]
        if len(results) != len(names):
            names = [name for name in names if name not in self.arguments]
        if len(results) != len(names) or not all(
            is_supported(getattr(x, "dtype", type(x))) for x in results
        ):
            return {
                "defect": "wrong-shape",
                "summary": (
                    f"it returns {len(results)} results, but must return an array for each of: "
                    f"{', '.join(names)}"
                ),
            }, {}
        outputs = {}
        given: dict[str, Any] = {n: self.arguments.get(n) for n in self.head["outputs"]}
        for name, result in (given | dict(zip(names, results, strict=True))).items():
            elements = (
                Elements.of_tensor(result, self.stream)
                if getattr(result, "is_cuda", False) and not result.is_neg()
                else result
            )
            if not isinstance(elements, Elements):
                outputs[name] = to_numpy(result)
                continue
            outputs[name] = elements.open().copy()
            if site := elements.last_store():
                self.happened["writers"][name] = site
            if (place := elements.first_unwritten()) is not None:
                summary = (
                    f"{name}{place or ''} was never written, or is a copy of something that was not"
                )
                return {"defect": "unwritten-output", "summary": summary, "tensor": name} | site, {}
        return self.judge_changes(results), outputs


def _begin(head: Head) -> None:
    control.hold(True)
    control.set_schedule(head["virtual"]["schedule"])
    control.count_coverage(head["virtual"]["is_guided"])


def _end(head: Head, happened: Head, first_launch: int) -> Head:
    """Adds what the GPU saw to `happened`."""
    happened = happened | {
        "events": control.hold(True),
        "launches": control.launches() - first_launch,
        "coverage": control.read_coverage() if head["virtual"]["is_guided"] else None,
        "chosen": autotuning.describe_choices(
            happened["configurations"], head["virtual"]["variant"]
        ),
        "arch": control.arch(),
    }
    control.reset()
    return {"notes": remarks.take_notes(), "virtual": happened}


def run(function: Function, head: Head, data: memoryview, kind: type[Case] = Case) -> bytes:
    control.reset()
    functions.move_to_gpu(function)
    _begin(head)
    case, compiles = kind(function, head, data), triton_hooks.compiles
    control.spoil_results(head["virtual"].get("spoils", False))
    try:
        defect, outputs = case.run()
    except Stopped:
        defect, outputs = {"defect": "crash", "summary": "the GPU had a fault"}, {}
    finally:
        control.spoil_results(False)
    seen = _end(
        head, case.happened | {"compiled": triton_hooks.compiles > compiles}, case.first_launch
    )
    for argument in case.arguments.values():
        argument.free()
    return wire.pack(defect | seen, None if defect else outputs)


def run_with_jax(call: Callable[[], tuple[Head, dict[str, Array]]], head: Head) -> bytes:
    """JAX's arrays stay on the CPU, and each Mosaic GPU kernel copies those that it needs."""
    control.reset()
    _begin(head)
    first_launch = control.launches()
    control.spoil_results(head["virtual"].get("spoils", False))
    try:
        defect, outputs = call()
    finally:
        control.spoil_results(False)
    happened: Head = {"writers": {}, "configurations": {}, "compiled": False}
    if (refusal := defect.pop("refusal", "")) and control.launches() == first_launch:
        happened["refusal"] = refusal
    seen = _end(head, happened, first_launch)
    return wire.pack(defect | seen, None if defect else outputs)
