"""A user's own propagator, as a function from an op and its inputs' tags to the result's tags."""

import importlib
from collections.abc import Mapping
from pathlib import Path

from .. import functions, wire
from ..functions import Function
from ..wire import Head, Refusal
from . import primitives
from .adapter import Adapter, mode, refusal, tag, verdict
from .jax_movement import MOVEMENT
from .program import Program, Step
from .trail import Call, Tags, at_fault, tagging

# What a quantizer knows of these ops' results, whatever their inputs.
_SOURCES: dict[str, Tags] = {"tanh": {"range": (-1.0, 1.0)}, "softmax": {"range": (0.0, 1.0)}}
_COMPUTING = "tanh softmax fake_quantize matmul add mul neg exp relu maximum sum".split()


class Propagator(Adapter):
    family = "tags"
    dtypes = "f32 bf16"
    modes = [mode("called")]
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
        result = self._function(name, [dict(tags) for tags in inputs])
        if not isinstance(result, Mapping):
            raise Refusal(
                f"{self._name} must return a dict of tags, but gave {result!r} for {name}"
            )
        return Call(name, inputs, dict(result))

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

    def _evaluate(self, program: Program) -> tuple[dict[Step, Tags], dict[Step, list[Call]]]:
        tags: dict[Step, Tags] = {}
        trails: dict[Step, list[Call]] = {}
        for step in program.steps:
            if step.leaf:
                marks = {"input": {"activation": True}, "weight": {"weight": step.name}}
                trails[step], tags[step] = [], marks.get(step.leaf, {}) if step.is_float else {}
                continue
            trails[step], result = self._trail(step, tags)
            own = (
                {"quantized": step.name}
                if step.op == "fake_quantize"
                else _SOURCES.get(step.op, {})
            )
            tags[step] = {**result, **own}
        return tags, trails

    def run(self, program: Program) -> bytes:
        try:
            tags, trails = self._evaluate(program)
        except Refusal:
            raise
        except Exception as error:
            site = functions.site_of_error(error)
            if site:
                raise Refusal(
                    f"{self._name} raised {functions.describe_error(error)} at line {site['line']}"
                ) from error
            return refusal(error)
        taggings = []
        for step, own in tags.items():
            faults = {
                t["name"]: at_fault(trails[step], t["name"], t["name"] in own) for t in self.tags
            }
            blamed = {name: call for name, call in faults.items() if call}
            # A composite that mixes in a constant of its own may lose tags as any mixing does.
            mixes = bool(self.packages) and any(
                name not in own and not all(call.inputs) for name, call in blamed.items()
            )
            blame = {name: call.name for name, call in blamed.items()}
            taggings.append(tagging(own, blame, mixes))
        return wire.pack({"taggings": taggings})

    def demonstration(self, program: Program, evidence: Head, data: memoryview) -> list[str]:
        source, _, attribute = self._name.rpartition(":")
        top = attribute.partition(".")[0]
        first = f"from {source} import {top}"
        if source.endswith(".py"):
            folder = str(Path(source).parent)
            first = f"import runpy\nsys.path.insert(0, {folder!r})\n{top} = runpy.run_path({source!r})[{top!r}]"
        if evidence["kind"] == "crash":
            raise Refusal(f"{self._name} ends its process: {evidence['summary']}")
        name, is_lost = evidence["tag"], evidence["kind"] == "tag-lost"
        trail = self._evaluate(program)[1][program.steps[evidence["step"]]]
        call = at_fault(trail, name, not is_lost) or trail[-1]
        had = next(tags[name] for tags in call.inputs if name in tags)
        got = f"got = {attribute}({call.name!r}, {call.inputs!r}).get({name!r})"
        if is_lost:
            return [first, f"{got}\n{verdict(repr(had), 'got', f'got != {had!r}')}"]
        had = call.result[name]
        return [first, f"{got}\n{verdict(repr(f'not {had}'), 'got', f'got == {had!r}')}"]
