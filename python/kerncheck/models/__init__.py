"""Runs a user's quantized model on its example inputs, and measures what the core then judges."""

import importlib
import inspect
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from .. import files, functions, wire
from ..arrays import INSTALLED_ON_USE
from ..functions import Function
from ..graphs.adapter import describe_versions
from ..wire import Head, Refusal
from .trace import CannotRun, Example


def handle(head: Head, load: Callable[[str], Function]) -> bytes:
    example = _example(head["model"], load)
    if head["inputs"]:
        if not _is_onnx(example.model):
            raise Refusal("--inputs is for an ONNX file; a function returns its own inputs")
        example.inputs = files.read(Path(head["inputs"]))
    if head["reference"]:
        example.reference = _example(head["reference"], load, needs_inputs=False).model
    front = importlib.import_module(_front_for(example.model), __name__)
    try:
        with np.errstate(all="ignore"):
            traces = front.trace(example)
    except CannotRun as reason:
        return wire.pack({"unsupported": str(reason)})
    except Exception as error:
        if isinstance(error, Refusal) or _is_missing(error):
            raise
        return wire.pack({"unsupported": f"tracing the model raised {describe_at(error)}"})
    return wire.pack(
        {
            "versions": describe_versions(front.packages()),
            "traces": [trace.written() for trace in traces],
            "doubts": [doubt for trace in traces for doubt in trace.doubts],
            "notes": [note for trace in traces for note in trace.notes],
        }
    )


def describe_at(error: BaseException) -> str:
    site = functions.site_of_error(error)
    return functions.describe_error(error) + (f" at {site['file']}:{site['line']}" if site else "")


def _is_missing(error: Exception) -> bool:
    return isinstance(error, ModuleNotFoundError) and error.name in INSTALLED_ON_USE


def _example(name: str, load: Callable[[str], Function], needs_inputs: bool = True) -> Example:
    if name.endswith(".py"):
        raise Refusal(f"name the function that builds the model, as in {name}:build")
    if ":" not in name or Path(name).is_file():
        return Example(Path(name), None)
    build = load(name)
    try:
        inspect.signature(build).bind()
    except (TypeError, ValueError) as error:
        raise Refusal(f"{name} must be a function that takes no arguments") from error
    try:
        built = build()
    except (Exception, SystemExit) as error:
        if isinstance(error, Exception) and _is_missing(error):
            raise
        raise Refusal(f"{name} raised {describe_at(error)}") from error
    if isinstance(built, tuple | list) and len(built) in (2, 3):
        return Example(*built)
    if needs_inputs:
        raise Refusal(f"{name} must return (model, example inputs), not {type(built).__name__}")
    return Example(built, None)


def _is_a(model: Any, module: str, kind: str) -> bool:
    return module in sys.modules and isinstance(model, getattr(sys.modules[module], kind))


def _is_onnx(model: Any) -> bool:
    return isinstance(model, str | os.PathLike) or _is_a(model, "onnx", "ModelProto")


def _front_for(model: Any) -> str:
    if _is_onnx(model):
        return ".onnx_model"
    if _is_a(model, "torch.nn", "Module") or _is_a(model, "torch.export", "ExportedProgram"):
        return ".torch_model"
    if _is_a(model, "flax.linen", "Module") or _is_a(model, "flax.nnx", "Module"):
        return ".qwix_model"
    raise Refusal(
        f"the model must be an ONNX file, a PyTorch module or a Flax module, not "
        f"{type(model).__name__}"
    )
