"""Turns the core's graphs into framework calls, and the results back. Each adapter writes a graph
as source text, which both runs here and goes into the script for a finding."""

import importlib
from collections.abc import Callable

from .. import wire
from ..arrays import INSTALLED_ON_USE
from ..functions import Function, describe_error
from ..wire import Head, Refusal
from .adapter import Adapter
from .program import Program

# Each is imported only when it is used.
_ADAPTERS = {
    "jax": ("jax_values", "Jax"),
    "torch": ("torch_values", "Torch"),
    "torch-compile": ("torch_values", "TorchCompile"),
    "jax-grad": ("jax_gradients", "JaxGradients"),
    "torch-grad": ("torch_gradients", "TorchGradients"),
    "torch-compile-grad": ("torch_gradients", "TorchCompileGradients"),
    "litert": ("litert_tags", "LiteRt"),
    "pt2e": ("pt2e_values", "Pt2e"),
    "torchao": ("torchao_values", "Torchao"),
    "onnxruntime": ("onnx_values", "OnnxRuntime"),
    "onnxruntime-qdq": ("onnx_values", "Qdq"),
    "qwix": ("qwix_tags", "Qwix"),
    "": ("propagator", "Propagator"),
}


class Graphs:
    def __init__(self, load: Callable[[str, str], Function]):
        self._load = load
        self._adapters: dict[tuple[str, str], Adapter] = {}

    def _adapter(self, head: Head) -> Adapter:
        key = head["target"], head["function"]
        if key not in self._adapters:
            module, name = _ADAPTERS[head["target"]]
            kind = getattr(importlib.import_module(f".{module}", __name__), name)
            own = (self._load(key[1], head["folder"]), key[1], head["arrays"]) if key[1] else ()
            self._adapters[key] = kind(*own)
        return self._adapters[key]

    def handle(self, head: Head, data: memoryview) -> bytes:
        try:
            return _answer(self._adapter(head), head, data)
        except Exception as error:
            is_missing = isinstance(error, ModuleNotFoundError) and error.name in INSTALLED_ON_USE
            if is_missing or isinstance(error, Refusal):
                raise
            # Otherwise it would end the process, and pass for the framework's crash.
            raise Refusal(f"its adapter raised {describe_error(error)}") from error


def _answer(adapter: Adapter, head: Head, data: memoryview) -> bytes:
    task = head["task"]
    if task == "describe":
        return wire.pack(adapter.describe())
    if task == "confirm":
        shows, printed = adapter.confirm(head["text"])
        return wire.pack({"shows": shows, "printed": printed})
    program = Program(head, data)
    if task == "spell":
        step = program.steps[-1]
        found = adapter.spell(step)
        missing = [] if "blindly" in head else [n for n in found if not adapter.has_kernel(step, n)]
        usable = [name for name in found if name not in missing]
        return wire.pack({"spellings": usable, "no_kernel": missing})
    if task == "run":
        return adapter.run(program)
    text = adapter.script(program, head["evidence"], data)
    return wire.pack({"text": text, "listing": adapter.lines(program)})
