"""The record of one run of a quantized model, which each framework's front end fills in. The core
reads it as oracle/models/model_trace.hpp describes."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..arrays import Array
from ..graphs.trail import tagging
from ..wire import Head
from . import measuring, probing, stored
from .grid import Grid, floats, is_code, is_float
from .value import Quantized, Value


class CannotRun(Exception):
    """The model may be sound, but nothing here can run it. The message names the cause."""


@dataclass
class Example:
    """A model as the user gave it. `reference` is the float model, or None."""

    model: Any
    inputs: Any
    reference: Any = None

    def arguments(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        if isinstance(self.inputs, Mapping):
            return (), dict(self.inputs)
        if self.inputs is None:
            return (), {}
        return (tuple(self.inputs) if isinstance(self.inputs, tuple | list) else (self.inputs,)), {}


@dataclass
class Operand:
    """One operand of a product. `quantized` is set if the product itself quantizes it, or reads
    its codes. `array` has the real numbers that were multiplied."""

    value: Value
    array: Array
    quantized: Quantized | None = None
    unmet_rule: str = ""  # Why the quantizer should have given it a format that it lacks.
    route: list[Value] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.route = self.value.route()

    @property
    def how(self) -> Quantized | None:
        return self.quantized or self.route[0].quantized

    @property
    def origin(self) -> Value:
        return (self.how.source if self.how else self.value).route()[0]

    @property
    def is_float_weight(self) -> bool:
        """Whether it is a copy of a stored float weight. What arithmetic made of one is not."""
        return not self.how and self.value.role == "weight" and not self.route[0].op

    def written(self) -> Head:
        how, role = self.how, self.value.role
        named = self.origin if role == "weight" else how.source if how else self.value
        return {
            "name": named.name,
            "role": role,
            "format": how.grid.format if how else "float",
            "granularity": how.grid.granularity(role) if how else "",
            "clipped": how.clipped if how else 0,
            "route": [x.number for x in self.route],
            "unmet_rule": self.unmet_rule,
        }


@dataclass
class Layer:
    name: str
    value: Value
    operands: list[Operand]
    error: float = 0
    predicted: float = 0
    clipped: float = 0
    is_partial: bool = False


class Trace:
    """Values are added in the order of the run. Arrays are measured as they come, and few are
    kept."""

    def __init__(self, title: str, reference: Sequence[Array] | None = None):
        self.title = title
        self.values: list[Value] = []
        self.layers: list[Layer] = []
        self.roundings: list[Head] = []
        self.contradictions: list[Head] = []
        self.comparisons: list[Head] = []
        self.doubts: list[str] = []
        self.notes: list[str] = []
        self.has_made_up_inputs = False
        # A fused relu leaves no trace in an ONNX file but the range of the result.
        self.has_fused_clips = False
        self._reference = reference
        self._unmatched: set[Value] = set()
        self._names: Counter[str] = Counter()
        self._layer_names: Counter[str] = Counter()

    def leaf(self, name: str, kind: str, shape: Sequence[int], dtype: str) -> Value:
        """`kind` is "weight", "input" or "constant"."""
        value = self.add(name, "", shape, dtype, [])
        value.varies, value.has_weight = kind == "input", kind == "weight"
        if value.has_weight:
            value.tags["weight"] = name
        return value

    def add(
        self,
        name: str,
        op: str,
        shape: Sequence[int],
        dtype: str,
        inputs: Sequence[Value],
        site: Head | None = None,
    ) -> Value:
        value = Value(
            len(self.values),
            _unique(name, self._names),
            op,
            tuple(shape),
            dtype,
            list(inputs),
            site=site or {},
            varies=any(x.varies for x in inputs),
            has_weight=any(x.has_weight for x in inputs),
        )
        self.values.append(value)
        return value

    def doubt(self, text: str) -> None:
        if text not in self.doubts:
            self.doubts.append(text)

    def contradict(
        self, path: Sequence[Value], subject: Value, reason: str, may_be_symptom: bool = False
    ) -> None:
        self.contradictions.append(
            {
                "path": [x.number for x in path],
                "subject": subject.name,
                "reason": reason,
                "may_be_symptom": may_be_symptom,
            }
        )

    def compare(self, value: Value, what: str, error: float, predicted: float) -> None:
        self.comparisons.append(
            {"value": value.number, "what": what, "error": error, "predicted": predicted}
        )

    def quantize(
        self, source: Value, result: Value, exact: Array, rounded: Array, grid: Grid
    ) -> Quantized:
        """Records that the op which made `result` rounded `source` to a grid."""
        exact, rounded = floats(exact), floats(rounded)
        if not exact.size:
            return Quantized(grid, source, exact)
        if np.isnan(exact).any():
            self.doubt(f"{source.name} holds NaN on these inputs, so its range was not checked")
            return Quantized(grid, source)
        if self.has_fused_clips and source.op and grid.scale.size == 1 and not source.carriers:
            low, high = grid.ends()
            if grid.is_natural():
                exact = np.clip(exact, low, high)
            elif low == 0:
                exact = np.maximum(exact, 0)
        measured = self._measure(source, result, exact, rounded, grid, is_stored=False)
        if layer := next((it for it in self.layers if it.value is source), None):
            layer.error = math.hypot(layer.error, measured["error"])
            layer.predicted = math.hypot(layer.predicted, measured["predicted"])
            layer.clipped = max(layer.clipped, measured["clipped"])
        loss = np.nan_to_num(exact - rounded, posinf=0, neginf=0)
        return Quantized(grid, source, loss, measured["clipped"])

    def dequantize(self, codes: Value, reader: Value, array: Array, grid: Grid) -> Quantized:
        """Records that the op which made `reader` took `array` to be codes on a grid."""
        route = codes.route()
        # If the codes were moved, the last move should have taken the scale along.
        path = route if len(route) > 1 else [*route, reader]
        if not np.isfinite(floats(grid.scale)).all():
            self.contradict(
                path,
                route[0],
                f"a scale of {route[0].name} is NaN or infinite",
                may_be_symptom=True,
            )
            return Quantized(grid, codes)
        if made := route[0].quantized:
            self._compare_grids(codes, path, made.source, grid)
            return Quantized(grid, made.source, codes.carry(lambda it: it.loss), made.clipped)
        if not codes.is_matrix:
            return Quantized(grid, codes)
        if (axis := stored.true_axis(array, grid)) is not None:
            after = f"after {codes.op}, " if len(route) > 1 else ""
            self.contradict(
                path,
                route[0],
                f"{after}{reader.op} takes the scales of {route[0].name} along axis "
                f"{grid.axes[0]}, but its codes were scaled along axis {axis}",
            )
            return Quantized(grid, codes)
        rounded = grid.decode(array) if self._reference else None
        exact = None if rounded is None else stored.original(rounded, array, self._reference or [])
        if rounded is None or exact is None:
            self._unmatched.add(route[0])
            return Quantized(grid, codes)
        measured = self._measure(route[0], reader, exact, rounded, grid, is_stored=True)
        return Quantized(grid, codes, exact - rounded, measured["clipped"])

    def _measure(
        self,
        source: Value,
        result: Value,
        exact: Array,
        rounded: Array,
        grid: Grid,
        is_stored: bool,
    ) -> Head:
        dtype = source.dtype if is_float(source.dtype) else result.dtype
        measured = measuring.rounding(exact, rounded, grid, dtype)
        ends = {"source": source.number, "result": result.number, "is_stored": is_stored}
        self.roundings.append(measured | ends)
        return measured

    def _compare_grids(self, codes: Value, path: list[Value], source: Value, grid: Grid) -> None:
        scale = codes.carry(lambda it: it.grid.spread(it.grid.scale))
        zero = codes.carry(lambda it: it.grid.spread(it.grid.zero))
        assert scale is not None and zero is not None
        for what, made, read in (("scale", scale, grid.scale), ("zero point", zero, grid.zero)):
            read = np.broadcast_to(grid.spread(read), grid.shape)
            # A fill has no scale of its own.
            differs = ~np.isclose(made, read, rtol=2**-7, atol=0) & (scale != 0)
            if differs.any():
                after = f"after {codes.op}, " if path[-1] is codes else ""
                self.contradict(
                    path,
                    source,
                    f"{after}{differs.mean():.0%} of the codes of {source.name} are read with "
                    f"another {what} than they were made with, such as {read[differs][0]:.4g} "
                    f"for {made[differs][0]:.4g}",
                )
                return

    def layer(
        self,
        name: str,
        value: Value,
        operands: list[Operand],
        apply: probing.Replay,
        actual: Array | None = None,
    ) -> Layer:
        """Records a product. `apply` computes it in float32, and `actual` is what the framework
        made of it."""
        value.is_understood = True
        layer = Layer(_unique(name, self._layer_names), value, operands)
        self.layers.append(layer)
        if any(x.how for x in operands) and 0 not in value.shape:
            losses = [_part(x, lambda it: it.loss) for x in operands]
            steps = [_part(x, lambda it, x=x: _steps(it, x)) for x in operands]
            arrays = [floats(x.array) for x in operands]
            error, predicted, residue = measuring.layer(apply, arrays, losses, steps, actual)
            layer.error, layer.predicted = error, predicted + measuring.float_noise(value.dtype)
            layer.clipped = max(x.how.clipped for x in operands if x.how)
            layer.is_partial = any(
                x.how and d is None for x, d in zip(operands, losses, strict=True)
            )
            if actual is not None:
                self.compare(
                    value, "the product of its quantized operands", residue, layer.predicted
                )
        for operand in operands:
            operand.array = np.empty(0)
            if operand.quantized:
                operand.quantized.loss = None
        return layer

    def finish(self) -> None:
        """Names what was not checked."""
        for value in self.values:
            self._audit(value)
        weights = [x for layer in self.layers for x in layer.operands if x.value.role == "weight"]
        if plain := [x.origin.name for x in weights if not x.how and not x.unmet_rule]:
            self.notes.append(f"no rule is known to ask for these float weights: {_some(plain)}")
        if unmatched := [x.origin.name for x in weights if x.origin in self._unmatched]:
            if self._reference and not any(one["is_stored"] for one in self.roundings):
                self.doubt("no weight of the reference matches the model's, so none was compared")
            cause = "the reference lacks" if self._reference else "no reference gives"
            self.notes.append(
                f"{cause} the float values of these weights, so a wrong scale on one shows only "
                f"where a later range clips: {_some(unmatched)}"
            )

    def _audit(self, value: Value) -> None:
        """An unknown op that takes a weight matrix may be a product, unless probing shows not."""
        if value.is_understood or value.dtype in ("bool", "int64"):
            return
        for x in value.inputs:
            has_codes = is_code(x.dtype)
            if not x.is_matrix or not (has_codes or (is_float(x.dtype) and value.varies)):
                continue
            if x in value.data and value.replay:
                shapes = [y.shape for y in value.data]
                if value.carriers or not (
                    has_codes or probing.mixes(value.replay, shapes, value.data.index(x))
                ):
                    continue
            self.doubt(
                f"the op {value.op} is not understood: it takes the weight {x.route()[0].name} "
                f"and gives {value.name}"
            )

    def written(self) -> Head:
        return {
            "title": self.title,
            "values": [_written(value) for value in self.values],
            "tags": [tagging(x.tags, quantizes=x.is_understood) for x in self.values],
            "roundings": self.roundings,
            "contradictions": self.contradictions,
            "comparisons": self.comparisons,
            "layers": [
                vars(layer)
                | {
                    "op": layer.value.op,
                    "value": layer.value.number,
                    "operands": [x.written() for x in layer.operands],
                }
                for layer in self.layers
            ],
            "has_made_up_inputs": self.has_made_up_inputs,
        }


def _written(value: Value) -> Head:
    return {
        "name": value.name,
        "op": value.op,
        "inputs": [x.number for x in value.inputs],
        "carriers": [x.number for x in value.known_carriers()],
        "file": value.site.get("file", ""),
        "line": value.site.get("line", 0),
        "low": measuring.finite(value.extremes[0]),
        "high": measuring.finite(value.extremes[1]),
    }


def _part(operand: Operand, part: Any) -> Array | None:
    if operand.quantized:
        return part(operand.quantized)  # type: ignore[no-any-return]
    return operand.value.carry(part) if operand.how else None


def _steps(how: Quantized, operand: Operand) -> Array:
    """The step of a small float depends on the value, which is known only if nothing moved it."""
    is_unmoved = operand.quantized or len(operand.route) == 1
    return how.grid.step(
        floats(operand.array) if is_unmoved else how.grid.decode(how.grid.most / 4)
    )


def _unique(name: str, taken: Counter[str]) -> str:
    taken[name] += 1
    return name if taken[name] == 1 else f"{name}#{taken[name]}"


def _some(names: list[str]) -> str:
    names = list(dict.fromkeys(names))
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
