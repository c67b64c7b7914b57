"""Answers the C++ core's requests: it runs, traces and inspects users' functions."""

import contextlib
import functools
import importlib
import importlib.metadata
import importlib.util
import platform
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from kerncheck_guest import control

from . import files, functions, gradients, notation, pairs, sources, wire
from .arrays import FRAMEWORKS, INSTALLED_ON_USE, Array, dtype_name, is_supported, to_numpy
from .functions import Function
from .graphs import Graphs
from .pallas import remarks
from .standalone import calls
from .views import View
from .wire import Head, Refusal


class Server:
    """Carries out the C++ core's requests on users' functions, in the worker or in the caller's own
    process. A request whose action is "run" goes to the method `_run`, and so on. Each such method
    takes the request's JSON head and tensor bytes, and returns the packed reply."""

    def __init__(self, known: Mapping[str, Function] | None = None, caller: Head | None = None):
        """`caller` is the place to name for a function that has no source of the user's."""
        self._caller = caller or {}
        self._functions = dict(known or {})
        self._graphs = Graphs(self.function)

    def handle(self, request: bytes) -> bytes:
        head, data = wire.unpack(request)
        if control.is_active():
            # Whatever the GPU meets outside a case is dropped, and is no reason to stop.
            control.reset()
        try:
            reply: bytes = getattr(self, "_" + head["action"])(head, data)
        except Refusal as error:
            return wire.pack({"error": str(error)})
        except ModuleNotFoundError as error:
            if error.name not in INSTALLED_ON_USE:
                raise
            return wire.pack(
                {
                    "error": f"{error.name} is not installed for {sys.executable}",
                    "missing": error.name,
                }
            )
        return reply

    def function(self, name: str, folder: str = ".") -> Function:
        if name not in self._functions:
            self._functions[name] = self._build(name, folder)
        return self._functions[name]

    def _build(self, name: str, folder: str) -> Function:
        plain, count, weights = gradients.split_name(name)
        if count is not None:
            return gradients.with_gradients(self.function(plain, folder), count, weights)
        if match := calls.FLAT_SUFFIX.search(name):
            places = list(map(int, match[2].split()))
            return calls.flattened(
                self.function(name[: match.start()], folder), places, copies=bool(match[1])
            )
        return functions.load(name, folder)

    def _survey(self, head: Head, data: memoryview) -> bytes:
        present = [name for name in FRAMEWORKS if importlib.util.find_spec(name)]
        versions = ", ".join(f"{name} {importlib.metadata.version(name)}" for name in present)
        return wire.pack({"text": f"{platform.python_version()} with {versions}"})

    def _load(self, head: Head, data: memoryview) -> bytes:
        if head["arrays"]:
            importlib.import_module(head["arrays"])
        sources.add_package_of(head["function"])
        load = functools.partial(self.function, head["function"], head["folder"])
        if "arch" in head:
            from .absent_gpu import imported

            imported(load, head["function"], head["arch"], head["env"])
        function = load()
        return wire.pack(
            {
                "parameters": functions.parameters(function),
                "takes_gradients": gradients.split_name(head["function"])[1] is not None,
            }
            | (functions.site_of(function) or self._caller)
        )

    def _inputs(self, head: Head, data: memoryview) -> bytes:
        return wire.pack({"hashes": sources.hashes()})

    def _settle(self, head: Head, data: memoryview) -> bytes:
        function = self.function(head["function"], head["folder"])
        if (
            control.is_active()
            and head["device"] != "cpu"
            and (reply := self._settle_on_virtual_gpu(head, data))
        ):
            return wire.pack(reply)
        choices = (
            [head["arrays"]]
            if head["arrays"]
            else functions.likely_frameworks(function, [head["partner"]])
        )
        arrays = choices[0]
        for choice in choices if len(choices) > 1 and not head.get("blindly") else []:
            device = _device(choice, head["device"]) or "cpu"
            trial = head | {"arrays": choice, "device": device, "outputs": None, "wide": False}
            if self._attempt(trial, data, 0)[0].get("defect") != "crash":
                arrays = choice
                break
        found = _device(arrays, head["device"])
        if found is None:
            advice = (
                "; for a virtual one, use --device virtual, `kerncheck run` or `pytest --kerncheck`"
            )
            return wire.pack(
                {
                    "unsupported": f"no GPU to run on: {arrays} has none"
                    + advice * (arrays == "torch")
                }
            )
        version = importlib.import_module(arrays).__version__
        text = f"Python {platform.python_version()} with {arrays} {version}"
        return wire.pack({"arrays": arrays, "device": found, "text": text})

    def _settle_on_virtual_gpu(self, head: Head, data: memoryview) -> Head | None:
        """Nothing for a function that is to be settled as if there were no virtual GPU."""
        reply = {
            "arrays": head["arrays"] or "torch",
            "device": "virtual",
            "arch": control.arch(),
            "text": "a host function",
        }
        if head["arrays"] == "ctypes":
            return reply
        if head["is_reference"]:
            # It is quicker on the CPU, if it runs there.
            on_cpu = head | {"device": "cpu"}
            found = wire.unpack(self._settle(on_cpu, data))[0]
            trial = on_cpu | {"arrays": found["arrays"], "outputs": None, "wide": False}
            needs_gpu = found["arrays"] == "torch" and self._attempt(trial, data, 0)[0]
            return found | {"device": "gpu"} if needs_gpu else found
        function = self.function(head["function"], head["folder"])
        if (
            head["device"] == "auto"
            and (head["arrays"] or functions.likely_frameworks(function, [head["partner"]])[0])
            != "torch"
        ):
            return None
        if reply["arrays"] == "jax":
            version = importlib.import_module("jax").__version__
            return reply | {"text": f"Python {platform.python_version()} with jax {version}"}
        if reply["arrays"] != "torch":
            return {
                "unsupported": (
                    f"the virtual GPU takes PyTorch's or JAX's arrays, and not {head['arrays']}'s"
                )
            }
        torch = importlib.import_module("torch")
        if not torch.cuda.is_available():
            return {
                "unsupported": (
                    f"PyTorch {torch.__version__} was built without CUDA; install PyPI's own "
                    "build, which needs no GPU here"
                )
            }
        return reply | {
            "text": f"Python {platform.python_version()} with torch {torch.__version__}"
        }

    def _run(self, head: Head, data: memoryview) -> bytes:
        if "virtual" in head:
            from .virtual import case, giant

            if head["arrays"] == "jax":
                return case.run_with_jax(
                    lambda: self._attempt(head | {"device": "cpu"}, data, 0)[:2], head
                )
            run = giant.run if head["virtual"]["is_giant"] else case.run
            return run(self.function(head["function"], head["folder"]), head, data)
        defect, outputs, untouched = self._attempt(head, data, 0)
        if not defect and any(blank.any() for blank in untouched.values()):
            # A result may equal one pattern by chance, but not both.
            for name, blank in self._attempt(head, data, 1)[2].items():
                for place in np.argwhere(blank & untouched[name])[:1]:
                    summary = f"{name}{place.tolist() or ''} was never written"
                    defect = {"defect": "unwritten-output", "summary": summary, "tensor": name}
        notes = remarks.take_notes()
        return wire.pack(defect | ({"notes": notes} if notes else {}), None if defect else outputs)

    def _attempt(
        self, head: Head, data: memoryview, attempt: int
    ) -> tuple[Head, dict[str, Array], dict[str, Array]]:
        """The defect if any, the outputs, and which elements of passed outputs were not written."""
        function = self.function(head["function"], head["folder"])
        with functions.calling(head["arrays"], head["wide"]):
            args, views = _arguments(head, data, attempt)
            try:
                with _widening(head):
                    returned = function(*args)
                results = _results(returned, head["outputs"] or [])
            except remarks.Deadlock as deadlock:
                return {"defect": "hang", "summary": str(deadlock)}, {}, {}
            except (Exception, SystemExit) as error:
                crash = {
                    "defect": "crash",
                    "summary": f"it raised {functions.describe_error(error)}",
                }
                if "virtual" in head:
                    from .virtual.refusals import describe_refusal

                    crash["refusal"] = describe_refusal(error, lambda: function(*args)) or ""
                return crash | functions.site_of_error(error), {}, {}
        if head["outputs"] is None:
            return {}, {}, {}
        for view in views.values():
            if damage := view.damage():
                return damage, {}, {}
        names = head["outputs"]
        if len(results) != len(names):
            names = [name for name in names if name not in views]
        if len(results) != len(names) or not all(is_supported(r.dtype) for r in results):
            found = ", ".join(dtype_name(result.dtype) for result in results) or "nothing"
            summary = (
                f"it returns {found}, but must return an array for each of: {', '.join(names)}"
            )
            return {"defect": "wrong-shape", "summary": summary}, {}, {}
        passed = [views[name] for name in head["outputs"] if name in views]
        outputs = {view.name: view.result() for view in passed} | dict(
            zip(names, results, strict=True)
        )
        return {}, outputs, {v.name: v.untouched() for v in passed if head["arrays"] != "jax"}

    def _trace(self, head: Head, data: memoryview) -> bytes:
        from . import tracing

        args = [
            tracing.Input(a["name"], tuple(a["shape"]), a["dtype"])
            if isinstance(a, dict)
            else _number(a)
            for a in head["args"]
        ]
        function = self.function(head["function"], head["folder"])
        try:
            with functions.calling(head["arrays"], False):
                found = tracing.trace(
                    function,
                    head["arrays"],
                    args,
                    head["outputs"],
                    "f64" if head["strictly"] else None,
                )
        except tracing.Untraceable as reason:
            return wire.pack({"untraceable": str(reason).partition("\n")[0][:300]})
        except ValueError as error:
            raise Refusal(str(error)) from error
        return wire.pack({"spec": found.spec, "dropped": found.dropped_casts}, found.constants)

    def _precision(self, head: Head, data: memoryview) -> bytes:
        function = self.function(head["function"], head["folder"])
        args = _arguments(head, data, 0)[0]
        return wire.pack({"ignored": functions.ignores_precision(function, head["arrays"], args)})

    def _describe(self, head: Head, data: memoryview) -> bytes:
        def named(name: str) -> pairs.Named | None:
            source, _, attribute = name.rpartition(":")
            whole = f"{Path(source).resolve()}:{attribute}" if source.endswith(".py") else name
            return (whole, self.function(name)) if name else None

        if not head["shapes"]:
            from . import model_pairs

            pair = model_pairs.describe(
                Path(head["candidate"]), Path(head["reference"]), head["device"], self.function
            )
            pair.grad, pair.strides = head["grad"], head["strides"]
            return wire.pack({"text": pair.target_file(tries_candidate=not head.get("blindly"))})
        candidate = named(head["candidate"])
        assert candidate
        pair = pairs.Pair(
            candidate,
            named(head["reference"]),
            head["spec"],
            notation.parse_shapes(head["shapes"]),
            head["dtypes"] or ["f32"],
            notation.parse_dims(head["dims"]),
            head["arrays"],
            head["strides"],
            device=head["device"],
            grad=head["grad"],
        )
        return wire.pack({"text": pair.target_file(tries_candidate=not head.get("blindly"))})

    def _graph(self, head: Head, data: memoryview) -> bytes:
        return self._graphs.handle(head, data)

    def _model(self, head: Head, data: memoryview) -> bytes:
        from . import models

        return models.handle(head, self.function)

    def _triton(self, head: Head, data: memoryview) -> bytes:
        from . import triton_kernels

        return triton_kernels.handle(self.function(head["function"], head["folder"]), head)

    def _draft(self, head: Head, data: memoryview) -> bytes:
        from . import drafts

        texts = drafts.draft(Path(head["file"]), head["kernel"], Path(head["into"]))
        return wire.pack({"drafts": texts})

    def _read(self, head: Head, data: memoryview) -> bytes:
        return wire.pack({}, files.read(Path(head["file"])))

    def _write(self, head: Head, data: memoryview) -> bytes:
        arrays = {name: wire.contents(item, data) for name, item in head["tensors"].items()}
        files.write(Path(head["file"]), {n: a for n, a in arrays.items() if a is not None})
        return wire.pack({})


def _widening(head: Head) -> contextlib.AbstractContextManager[Any]:
    if not (head["wide"] and head["arrays"] == "torch" and head.get("is_reference")):
        return contextlib.nullcontext()
    from .float64 import WideningWeights

    return WideningWeights()


def _number(item: int | str) -> int | float:
    return float(item) if isinstance(item, str) else item


def _arguments(head: Head, data: memoryview, attempt: int) -> tuple[list[Any], dict[str, View]]:
    try:
        views = {
            item["name"]: View(
                item, wire.contents(item, data), head["arrays"], head["device"], attempt
            )
            for item in head["args"]
            if isinstance(item, dict)
        }
    except (AttributeError, RuntimeError, TypeError) as error:
        raise Refusal(f"cannot pass these tensors to {head['arrays']}: {error}") from error
    args = [views[a["name"]].array if isinstance(a, dict) else _number(a) for a in head["args"]]
    return args, views


def _results(returned: Any, names: Sequence[str]) -> list[Array]:
    if isinstance(returned, Mapping):
        returned = [returned[name] for name in names if name in returned]
    parts = returned if isinstance(returned, tuple | list) else [returned]
    return [to_numpy(part) for part in parts if part is not None]


def _device(arrays: str, wanted: str) -> str | None:
    """None if a GPU is wanted and the framework has none."""
    if wanted != "cpu" and arrays != "numpy":
        package = importlib.import_module(arrays)
        if package.cuda.is_available() if arrays == "torch" else package.default_backend() == "gpu":
            return "gpu"
    return None if wanted == "gpu" else "cpu"
