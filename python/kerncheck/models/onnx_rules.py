"""Works out what an ONNX file's quantizer meant to do. The file does not hold its rules, and a node
that was excluded on purpose is simply float. So a float operand is a fault only where something
else in the file shows that it was to be quantized."""

from typing import Any

import numpy as np

from .onnx_graph import INTEGER_PRODUCTS, GraphTracer
from .trace import Layer, Operand


def infer_rules(graph: GraphTracer) -> None:
    for layer in graph.trace.layers:
        node = graph.makers[layer.value.name]
        for operand in layer.operands:
            if operand.is_float_weight:
                operand.unmet_rule = _for_weight(graph, layer, node, operand)
            elif not operand.how and operand.value.varies:
                operand.unmet_rule = _for_activation(graph, layer, node)
        _compare_bias(graph, layer, node)


def _family(layer: Layer) -> str:
    op = layer.value.op
    return INTEGER_PRODUCTS[op].op if op in INTEGER_PRODUCTS else op.removesuffix("NBits")


def _peers(graph: GraphTracer, layer: Layer) -> list[Layer]:
    """The layers of the same float op. The dynamic quantizer turns a Gemm into a MatMul."""
    kinds = ("MatMul", "Gemm") if _family(layer) in ("MatMul", "Gemm") else (_family(layer),)
    return [
        other
        for other in graph.trace.layers
        if _family(other) == _family(layer)
        or (other.value.op == "MatMulInteger" and "Gemm" in kinds)
    ]


def _is_static(operand: Operand) -> bool:
    return bool(operand.how and not operand.how.grid.is_dynamic)


def _integer_bias(graph: GraphTracer, node: Any) -> Any:
    """The node that dequantizes a product's bias from int32, if there is one."""
    maker = graph.makers.get(node.input[2]) if node.op_type != "Einsum" and node.input[2:] else None
    if not maker or maker.op_type != "DequantizeLinear":
        return None
    return maker if graph.arrays[maker.input[0]].dtype == np.int32 else None


def _for_weight(graph: GraphTracer, layer: Layer, node: Any, weight: Operand) -> str:
    name = weight.origin.name
    if _integer_bias(graph, node):
        return "its bias is quantized for an integer product"
    for stem in (name, name.removesuffix("_quantized")):
        if stem + "_scale" in graph.arrays and not graph.readers[stem + "_scale"]:
            return f"the file holds its unused scale {stem}_scale"
    others = [x for x in layer.operands if x is not weight]
    if any(_is_quantized_only_for(graph, node, x) for x in others):
        return "its other operand is quantized for this product alone"
    # A quantizer that takes only stored weights passes over one that is moved on its way.
    seconds = [(peer, peer.operands[1]) for peer in _peers(graph, layer) if peer.operands[1].how]
    if (
        len(weight.route) == 1
        or not seconds
        or any(x.origin.op or x.value.varies for _, x in seconds)
    ):
        return ""
    if any(x.how and x.how.source.op for _, x in seconds):
        return ""
    peer, example = seconds[0]
    if _is_static(peer.operands[0]) and not any(x.how for x in others):
        return ""
    return f"the quantizer takes stored weights of such products, as it took {example.origin.name}"


def _is_quantized_only_for(graph: GraphTracer, node: Any, operand: Operand) -> bool:
    """A quantized neighbour would explain it: one that makes the tensor, or one that reads it."""
    if not _is_static(operand) or not operand.how or len(operand.route) > 1:
        return False
    source = operand.how.source
    between = [x.name for x in (source, *operand.value.inputs[:1], operand.value)]
    is_alone = all(len(graph.readers[name]) == 1 for name in between)
    is_output = any(x.name in between for x in graph.model.graph.output)
    return is_alone and not is_output and not any(x.quantized for x in (source, *source.inputs))


def _for_activation(graph: GraphTracer, layer: Layer, node: Any) -> str:
    if _integer_bias(graph, node):
        return "its bias is quantized for an integer product"
    weight = layer.operands[1]
    readers = graph.readers[node.output[0]]
    is_result_quantized = readers and all(one.op_type == "QuantizeLinear" for one in readers)
    is_own = len(graph.readers[weight.value.name]) == 1 and len(weight.route) == 1
    if weight.value.role != "weight" or not weight.how or not is_own or not is_result_quantized:
        return ""
    for peer in _peers(graph, layer):
        theirs = peer.operands[1].how
        if _is_static(peer.operands[0]) and theirs and theirs.grid.format == weight.how.grid.format:
            return f"its weight and its result are quantized, as is all of {peer.name}"
    return ""


def _compare_bias(graph: GraphTracer, layer: Layer, node: Any) -> None:
    """An int32 bias is added to the products of codes, and so must have their scale."""
    bias, grids = _integer_bias(graph, node), [x.how.grid for x in layer.operands if x.how]
    if not bias or len(grids) != 2 or grids[0].scale.size > 1:
        return
    scale, wanted = (
        graph.arrays[bias.input[1]].ravel(),
        (grids[0].scale.item() * grids[1].scale).ravel(),
    )
    if 1 not in (scale.size, wanted.size) and scale.size != wanted.size:
        return
    scale, wanted = np.broadcast_arrays(scale, wanted)
    differs = ~np.isclose(scale, wanted, rtol=2**-7, atol=1e-7 * (scale.dtype == np.float16))
    if differs.any() and not any(a.name in ("alpha", "beta") and a.f != 1 for a in node.attribute):
        weight = layer.operands[1]
        graph.trace.contradict(
            [weight.origin, weight.value, layer.value],
            weight.origin,
            f"the scales of {layer.name}'s input and of {weight.origin.name} multiply to "
            f"{wanted[differs][0]:.4g}, but its bias was made for {scale[differs][0]:.4g}",
            may_be_symptom=True,
        )
