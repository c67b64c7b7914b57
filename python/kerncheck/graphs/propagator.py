"""A user's own propagator, as a function from an op and its inputs' tags to the result's tags."""

import importlib
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from .. import functions, wire
from ..functions import Function
from ..wire import Head, Refusal
from . import primitives
from .adapter import Adapter, mode, refusal, tag, verdict
from .jax_arithmetic import ARITHMETIC
from .jax_movement import MOVEMENT
from .program import Program, Step
from .trail import Call, Tags, at_fault, tagging

_NO_FLOATS = ("arg", "arange", "dequantize", "equal", "greater", "less", "logical", "not_", "q")
_COMPUTING = [op for op in ARITHMETIC if not op.startswith(_NO_FLOATS)]


def _own_tags(step: Step) -> Tags:
    """What a quantizer knows of a value, whatever the tags before it."""
    known: dict[str, Tags] = {
        "input": {"activation": True},
        "weight": {"weight": step.name},
        "tanh": {"range": (-1.0, 1.0)},
        "softmax": {"range": (0.0, 1.0)},
        "fake_quantize": {"quantized": step.name},
    }
    return known.get(step.leaf or step.op, {})


class _Seen(NamedTuple):
    """What the user's propagator made of one step: the tags of its result, and whom to blame."""

    tags: Tags
    blame: dict[str, Call]  # By tag: the call at fault, should it be wrongly there or missing.
    is_free: bool  # It may add and drop tags, as a quantization point does.


class Propagator(Adapter):
    """The target for a `[tags]` file. It passes tags through a graph by calling the user's function
    for each op, or for each primitive that JAX or PyTorch runs for that op."""

    family = "tags"
    dtypes = "f32 bf16"
    modes = [mode("called")]
    sources = ("tanh", "softmax", "fake_quantize")
    most_ops = 6
    tags = [
        tag("weight", "name", "the weight stays float", "other values get that weight's scale"),
        tag("activation", "intent", "the value is taken for a constant"),
        tag("range", "range", "the range must be calibrated", "values outside it are clipped"),
        tag("quantized", "quantized", if_untrue="values pass for quantized that are not"),
    ]

    def __init__(self, function: Function, name: str, arrays: str):
        self._function, self._name, self._arrays = function, name, arrays
        self.spellings = {op: {op: f"{op}({{all}})"} for op in [*MOVEMENT, *_COMPUTING]}
        if arrays in ("jax", "torch"):
            self.packages = (arrays,)
            known = {
                **importlib.import_module(f".{arrays}_movement", __package__).MOVEMENT,
                **importlib.import_module(f".{arrays}_arithmetic", __package__).ARITHMETIC,
            }
            self.spellings = {op: known[op] for op in self.spellings if op != "fake_quantize"}

    def _call(self, name: str, inputs: list[Tags]) -> Call:
        try:
            result = self._function(name, [dict(tags) for tags in inputs])
        except Exception as error:
            line = functions.site_of_error(error).get("line", "?")
            raise Refusal(
                f"{self._name} raised {functions.describe_error(error)} at line {line}, "
                f"for {name!r} and {inputs}"
            ) from error
        if not isinstance(result, Mapping):
            raise Refusal(
                f"{self._name} must return a dict of tags, but gave {result!r} for {name}"
            )
        tags = {
            key: tuple(value) if isinstance(value, list) else value for key, value in result.items()
        }
        return Call(name, inputs, tags)

    def _trail(self, step: Step, tags: dict[Step, Tags]) -> tuple[list[Call], Tags]:
        if not self.packages:
            call = self._call(step.op, [tags[x] for x in step.inputs if x.is_float])
            return [call], call.result
        trail: list[Call] = []

        def apply(name: str, inputs: list[Tags]) -> Tags:
            trail.append(self._call(name, inputs))
            return trail[-1].result

        follow = primitives.in_jax if self._arrays == "jax" else primitives.in_torch
        return trail, follow(step, self.plain(step), tags, apply)

    def _evaluate(self, program: Program) -> dict[Step, _Seen]:
        tags: dict[Step, Tags] = {}
        seen = {}
        for step in program.steps:
            if step.leaf:
                tags[step] = _own_tags(step)
                seen[step] = _Seen(tags[step], {}, False)
                continue
            trail, result = self._trail(step, tags)
            faults = {known["name"]: at_fault(trail, result, known["name"]) for known in self.tags}
            blame = {name: call for name, call in faults.items() if call}
            tags[step] = {**result, **_own_tags(step)}
            # A composite may lose tags where it mixes in a constant, or writes into a new tensor.
            mixes = any(name not in result and not all(call.inputs) for name, call in blame.items())
            writes = any(call.name == "copy_" for call in trail)
            is_free = step.op == "fake_quantize" or (bool(self.packages) and (mixes or writes))
            seen[step] = _Seen(tags[step], blame, is_free)
        return seen

    def run(self, program: Program) -> bytes:
        try:
            seen = self._evaluate(program)
        except Refusal:
            raise
        except Exception as error:
            return refusal(error)
        taggings = [
            tagging(tags, {name: call.name for name, call in blame.items()}, is_free)
            for tags, blame, is_free in seen.values()
        ]
        return wire.pack({"taggings": taggings})

    def demonstration(self, program: Program, evidence: Head, data: memoryview) -> list[str]:
        source, _, attribute = self._name.rpartition(":")
        top = attribute.partition(".")[0]
        first = f"from {source} import {top}"
        if source.endswith(".py"):
            folder = str(Path(source).parent)
            first = f"import runpy\nsys.path.insert(0, {folder!r})\n"
            first += f"{top} = runpy.run_path({source!r})[{top!r}]"
        if evidence["kind"] == "crash":
            raise Refusal(f"{self._name} ends its process: {evidence['summary']}")
        name, is_lost = evidence["tag"], evidence["kind"] == "tag-lost"
        call = self._evaluate(program)[program.steps[evidence["step"]]].blame[name]
        got = f"got = {attribute}({call.name!r}, {call.inputs!r}).get({name!r})"
        if is_lost:
            had = next(tags[name] for tags in call.inputs if name in tags)
            return [first, f"{got}\n{verdict(repr(had), 'got', f'got != {had!r}')}"]
        had = call.result[name]
        forms = [had, list(had)] if isinstance(had, tuple) else [had]
        return [first, f"{got}\n{verdict(repr(f'not {had}'), 'got', f'got in {forms}')}"]
