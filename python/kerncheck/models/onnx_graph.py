"""Traces one ONNX graph, in QDQ or operator form, from the values of all its tensors."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ..arrays import Array
from . import onnx_files
from .grid import Grid, floats, is_code, is_float
from .onnx_files import attributes
from .probing import Replay
from .trace import Operand, Trace
from .value import Quantized, Value

FLOAT_PRODUCTS = "MatMul Gemm Conv ConvTranspose Einsum FusedMatMul FusedGemm FusedConv".split()


class Form(NamedTuple):
    """An op that reads codes: the float op that it stands for, and the places among its inputs of
    each operand with its scale and zero point, of the bias, and of the result's scale and zero
    point. An operand with no scale among the inputs has None there."""

    op: str
    operands: Sequence[tuple[int, int | None, int | None]]
    bias: int | None = None
    result: tuple[int, int] | None = None


_BOTH = ((0, 1, 2), (3, 4, 5))
_UNSCALED = ((0, None, 2), (1, None, 3))
INTEGER_PRODUCTS = {
    "QLinearMatMul": Form("MatMul", _BOTH, None, (6, 7)),
    "QLinearConv": Form("Conv", _BOTH, 8, (6, 7)),
    "QGemm": Form("Gemm", _BOTH, 6, (7, 8)),
    "MatMulInteger": Form("MatMul", _UNSCALED),
    "ConvInteger": Form("Conv", _UNSCALED),
    "MatMulIntegerToFloat": Form("MatMul", ((0, 2, 4), (1, 3, 5)), 6),
    "DynamicQuantizeMatMul": Form("MatMul", ((0, None, None), (1, 2, 3)), 4),
}


def _other_form(node: Any) -> Form:
    """ONNX Runtime's other ops on codes are called QLinear and the name of the float op."""
    op, count = node.op_type.removeprefix("QLinear"), len(node.input)
    if op == "Concat":
        return Form(op, [(i, i + 1, i + 2) for i in range(2, count, 3)], None, (0, 1))
    end = (count - 1) // 3 * 3
    return Form(op, [(i, i + 1, i + 2) for i in range(0, end, 3)], None, (end, end + 1))


class GraphTracer:
    """Runs a model once with every tensor as an output, and then goes through its nodes."""

    def __init__(self, model: Any, feed: Mapping[str, Array], trace: Trace):
        self.model, self.trace = model, trace
        self.nodes = list(model.graph.node)
        self.arrays = onnx_files.run_all(model, self.nodes, feed) | dict(feed)
        self.values: dict[str, Value] = {}
        self.makers = {name: node for node in self.nodes for name in node.output}
        self.readers: dict[str, list[Any]] = defaultdict(list)
        for node in self.nodes:
            for name in onnx_files.reads(node):
                self.readers[name].append(node)
        for tensor in model.graph.initializer:
            self.arrays[tensor.name] = numpy_helper.to_array(tensor)
            self._leaf(tensor.name, "weight")
        for name in feed:
            self._leaf(name, "input")
        trace.has_fused_clips = True
        for node in self.nodes:
            self._visit(node)

    def _leaf(self, name: str, kind: str) -> None:
        array = self.arrays[name]
        if kind == "weight" and not (is_float(array.dtype) or is_code(array.dtype)):
            kind = "constant"
        self.values[name] = self.trace.leaf(name, kind, array.shape, array.dtype.name)

    def _visit(self, node: Any) -> None:
        op, is_own = node.op_type, node.domain in ("", "ai.onnx") or "microsoft" in node.domain
        if op == "Constant":
            is_matrix = self.arrays[node.output[0]].ndim > 1
            return self._leaf(node.output[0], "weight" if is_matrix else "constant")
        inputs = [self.values[name] for name in onnx_files.reads(node) if name in self.values]
        for name in filter(None, node.output):
            self._add(node, name, inputs)
        value = self.values.get(node.output[0])
        if not value or not is_own:
            return None
        if op in ("QuantizeLinear", "DynamicQuantizeLinear"):
            self._quantize(node, value)
        elif op == "DequantizeLinear":
            value.is_understood, codes = True, self.arrays[node.input[0]]
            value.quantized = self._read(node.input[0], value, self._grid(node, codes))
        elif op in FLOAT_PRODUCTS and len(node.input) > 1:
            self._float_product(node, value)
        elif op == "MatMulNBits":
            self._packed_product(node, value)
        elif op in INTEGER_PRODUCTS:
            self._on_codes(node, value, INTEGER_PRODUCTS[op])
        elif op.startswith("QLinear"):
            try:
                self._on_codes(node, value, _other_form(node))
            except Exception:
                self.trace.doubt(f"the op {op} is not understood, so its ranges were not checked")
        elif inner := _quantized_or_products(node):
            self.trace.doubt(f"the op {op} is not understood: it has {inner} in a subgraph")
        return None

    def _add(self, node: Any, name: str, inputs: list[Value]) -> None:
        array = self.arrays[name]
        is_tensor = isinstance(array, np.ndarray)
        shape, dtype = (array.shape, array.dtype.name) if is_tensor else ((), "sequence")
        value = self.values[name] = self.trace.add(name, node.op_type, shape, dtype, inputs)
        if node.op_type in ("Shape", "Size"):
            value.varies = value.has_weight = False
        is_data = is_float if is_float(dtype) else is_code
        if not is_data(dtype) or onnx_files.subgraphs(node):
            return
        places = [i for i in self._data_places(node) if is_data(self.values[node.input[i]].dtype)]
        value.data = [self.values[node.input[i]] for i in places]
        value.replay = self.replay(node, places, name)

    def _data_places(self, node: Any) -> list[int]:
        """The inputs that have the result's type by definition, unlike a Resize's scales."""
        try:
            schema = onnx.defs.get_schema(node.op_type, domain=node.domain)
        except onnx.defs.SchemaError:
            return [0] if node.input and node.input[0] else []
        types = [
            schema.inputs[min(i, len(schema.inputs) - 1)].type_str for i in range(len(node.input))
        ]
        places = [i for i, type in enumerate(types) if type == schema.outputs[0].type_str]
        return [i for i in places or range(len(types))[:1] if node.input[i]]

    def replay(self, node: Any, places: Sequence[int], output: str) -> Replay:
        """Runs a node with other arrays at these places among its inputs."""

        def run(arrays: list[Array]) -> Array:
            given = dict(zip(places, arrays, strict=True))
            names = [name and f"input {i}" for i, name in enumerate(node.input)]
            feed = {}
            for i, name in enumerate(node.input):
                if name:
                    x = given[i] if i in given else self.arrays[name]
                    feed[names[i]] = floats(x) if is_float(x.dtype) else x
            alone = helper.make_node(node.op_type, names, node.output, domain=node.domain)
            alone.attribute.extend(node.attribute)
            return np.asarray(onnx_files.run_all(self.model, [alone], feed)[output])

        return run

    def _input(self, node: Any, place: int | None) -> Any:
        is_given = place is not None and place < len(node.input) and node.input[place]
        return self.arrays[node.input[place]] if is_given else None

    def _grid(self, node: Any, codes: Array) -> Grid:
        """That of a QuantizeLinear or a DequantizeLinear."""
        options = attributes(node)
        axis, block = options.get("axis", 1), options.get("block_size", 0)
        blocks = [block if i == axis % codes.ndim else 1 for i in range(codes.ndim if block else 0)]
        scale, zero = self._input(node, 1), self._input(node, 2)
        grid = Grid.of(codes.dtype.name, codes.shape, scale, zero, axis=axis, blocks=blocks)
        grid.is_dynamic = self.values[node.input[1]].varies
        return grid

    def _quantize(self, node: Any, value: Value) -> None:
        codes, source = self.arrays[node.output[0]], node.input[0]
        if node.op_type == "QuantizeLinear":
            grid = self._grid(node, codes)
        else:
            grid = _dynamic_grid(*(self.arrays[name] for name in node.output))
        for name in node.output:
            self.values[name].is_understood = True
        value.quantized = self.trace.quantize(
            self.values[source], value, self.arrays[source], grid.decode(codes), grid
        )

    def _read(self, name: str, reader: Value, grid: Grid) -> Quantized:
        return self.trace.dequantize(self.values[name], reader, self.arrays[name], grid)

    def _float_product(self, node: Any, value: Value) -> None:
        places = range(len(node.input) if node.op_type == "Einsum" else 2)
        operands = [
            Operand(self.values[x], self.arrays[x]) for x in (node.input[i] for i in places)
        ]
        apply = self.replay(node, places, node.output[0])
        self.trace.layer(node.name or value.name, value, operands, apply)

    def _packed_product(self, node: Any, value: Value) -> None:
        """The op itself unpacks its weight, when it multiplies the identity."""
        options, x, packed = attributes(node), node.input[0], self.values[node.input[1]]
        bare = helper.make_node(node.op_type, node.input[:5], node.output, domain=node.domain)
        bare.attribute.extend(a for a in node.attribute if a.name != "accuracy_level")
        weight = self.replay(bare, [0], node.output[0])([np.eye(options["K"], dtype=np.float32)])
        bits, scale = options.get("bits", 4), self._input(node, 2).reshape(options["N"], -1).T
        blocks, limits = (options["block_size"], 1), (1 - 2**bits, 2**bits - 1)
        grid = Grid.of(f"int{bits}", weight.shape, scale, blocks=blocks, limits=limits)
        codes = np.nan_to_num(weight / grid.spread(grid.scale))
        operands = [
            Operand(self.values[x], self.arrays[x]),
            Operand(packed, weight, self.trace.dequantize(packed, value, codes, grid)),
        ]
        self.trace.layer(node.name or value.name, value, operands, lambda xs: xs[0] @ xs[1])

    def _later_scales(self, node: Any) -> list[Array] | None:
        """MatMulInteger and ConvInteger have no scales. A Cast and a Mul by the product of the two
        follow them, and one of the two belongs to the op that quantized an operand."""
        casts = [one for one in self.readers[node.output[0]] if one.op_type == "Cast"]
        uses = [
            one for cast in casts for one in self.readers[cast.output[0]] if one.op_type == "Mul"
        ]
        both = [self.makers.get(name) for use in uses for name in use.input]
        for names in (list(one.input) for one in both if one and one.op_type == "Mul"):
            for which in (0, 1):
                maker = self.makers.get(self.values[node.input[which]].route()[0].name)
                for own in (
                    name for name in names if maker and name in (*maker.input, *maker.output)
                ):
                    other = names[1 - names.index(own)]
                    return [self.arrays[x] for x in ((own, other) if which == 0 else (other, own))]
        return None

    def _coded_operands(self, node: Any, value: Value, form: Form) -> list[Operand] | None:
        later = self._later_scales(node) if form.operands is _UNSCALED else []
        if later is None:
            return None
        operands = []
        for which, (place, scale_at, zero_at) in enumerate(form.operands):
            name = node.input[place]
            source, codes = self.values[name], self.arrays[name]
            if is_float(codes.dtype):
                inner = helper.make_node("DynamicQuantizeLinear", ["x"], ["y", "scale", "zero"])
                parts = onnx_files.run_all(self.model, [inner], {"x": floats(codes)})
                grid = _dynamic_grid(*parts.values())
                rounded = grid.decode(parts["y"])
                how = self.trace.quantize(source, value, codes, rounded, grid)
            else:
                is_by_row = form.op == "Conv" or attributes(node).get("transB")
                axis = (0 if is_by_row else -1) if which else -2
                scale = later[which] if later else self._input(node, scale_at)
                zero = self._input(node, zero_at)
                grid = Grid.of(codes.dtype.name, codes.shape, scale, zero, axis=axis)
                made = source.route()[0].quantized
                grid.is_dynamic = bool(made and made.grid.is_dynamic)
                rounded, how = grid.decode(codes), self._read(name, value, grid)
            operands.append(Operand(source, rounded, how))
        return operands

    def _on_codes(self, node: Any, value: Value, form: Form) -> None:
        operands = self._coded_operands(node, value, form)
        if operands is None:
            return self.trace.doubt(f"the scales of {node.op_type} ({value.name}) were not found")
        value.is_understood = True
        scales = [x.how.grid.scale.ravel() for x in operands if x.how]
        apply = self._float_twin(node, form, scales)
        exact, actual = apply([x.array for x in operands]), self.arrays[node.output[0]]
        if actual.dtype == np.int32:
            actual = floats(actual) * _by_channel(scales[0] * scales[1], form, actual.ndim)
        has_codes = is_code(actual.dtype)
        if node.op_type in INTEGER_PRODUCTS:
            name = node.name or value.name
            self.trace.layer(name, value, operands, apply, None if has_codes else actual)
        if has_codes and form.result:
            parameters = (self._input(node, place) for place in form.result)
            grid = Grid.of(actual.dtype.name, actual.shape, *parameters)
            value.quantized = self.trace.quantize(value, value, exact, grid.decode(actual), grid)
        return None

    def _float_twin(self, node: Any, form: Form, scales: list[Array]) -> Replay:
        options = attributes(node)
        is_channels_last = options.pop("channels_last", 0)
        options.pop("opset", None)
        bias = self._input(node, form.bias)
        if bias is not None and not is_float(bias.dtype):
            bias = bias * scales[0] * scales[1] * options.get("alpha", 1)

        def apply(arrays: list[Array]) -> Array:
            if is_channels_last:
                arrays = [np.moveaxis(arrays[0], -1, 1), *arrays[1:]]
            feed = {f"x{i}": floats(x) for i, x in enumerate(arrays)}
            twin = helper.make_node(form.op, list(feed), ["y"], **options)
            y = onnx_files.run_all(self.model, [twin], feed)["y"]
            if bias is not None:
                y = y + _by_channel(floats(bias), form, y.ndim)
            return floats(np.moveaxis(y, 1, -1) if is_channels_last else y)

        return apply


def _dynamic_grid(codes: Array, scale: Array, zero: Array) -> Grid:
    grid = Grid.of(codes.dtype.name, codes.shape, scale, zero)
    grid.is_dynamic = True
    return grid


def _by_channel(vector: Array, form: Form, rank: int) -> Array:
    return vector.reshape(-1, *[1] * (rank - 2)) if form.op == "Conv" else vector


def _quantized_or_products(node: Any) -> str:
    """The first op in a node's subgraphs that would have been checked outside them."""
    for inner in (one for graph in onnx_files.subgraphs(node) for one in graph.node):
        op = inner.op_type
        if op in FLOAT_PRODUCTS or op in INTEGER_PRODUCTS or "Linear" in op or "MatMul" in op:
            return str(op)
        if deeper := _quantized_or_products(inner):
            return deeper
    return ""
