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
    sources = (*_SOURCES, "fake_quantize")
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

    def spell(self, step: Step, probes: bool) -> list[str]:
        # This one writes over an empty tensor, which has no tags to agree with.
        return [name for name in super().spell(step, probes) if name != "copy_"]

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

    def _evaluate(self, program: Program) -> tuple[dict[Step, Tags], dict[Step, dict[str, Call]]]:
        """Each step's tags, and by tag the call to blame if it is wrongly there or missing."""
        tags: dict[Step, Tags] = {}
        blame: dict[Step, dict[str, Call]] = {step: {} for step in program.steps}
        for step in program.steps:
            if step.leaf:
                marks: dict[str, Tags] = {
                    "input": {"activation": True},
                    "weight": {"weight": step.name},
                }
                tags[step] = marks.get(step.leaf, {})
                continue
            trail, result = self._trail(step, tags)
            for name in (known["name"] for known in self.tags):
                if call := at_fault(trail, result, name):
                    blame[step][name] = call
            quantized = {"quantized": step.name} if step.op == "fake_quantize" else {}
            tags[step] = {**result, **_SOURCES.get(step.op, {}), **quantized}
        return tags, blame

    def run(self, program: Program) -> bytes:
        try:
            tags, blame = self._evaluate(program)
        except Refusal:
            raise
        except Exception as error:
            return refusal(error)
        taggings = []
        for step, own in tags.items():
            # A composite that mixes in a constant of its own may lose tags, as any mixing may.
            mixes = any(
                name not in own and not all(call.inputs) for name, call in blame[step].items()
            )
            names = {name: call.name for name, call in blame[step].items()}
            taggings.append(tagging(own, names, quantizes=mixes and bool(self.packages)))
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
        call = self._evaluate(program)[1][program.steps[evidence["step"]]][name]
        had = next(tags[name] for tags in call.inputs if name in tags)
        got = f"got = {attribute}({call.name!r}, {call.inputs!r}).get({name!r})"
        if is_lost:
            return [first, f"{got}\n{verdict(repr(had), 'got', f'got != {had!r}')}"]
        had = call.result[name]
        return [first, f"{got}\n{verdict(repr(f'not {had}'), 'got', f'got == {had!r}')}"]
