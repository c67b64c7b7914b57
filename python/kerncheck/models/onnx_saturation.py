"""On an x86 processor without VNNI, ONNX Runtime multiplies uint8 by int8 with sums that saturate
at 16 bits. That is documented, and no fault of a model. Its uint8 by uint8 kernels are exact, so a
traced run gives them the same weights, shifted by 128."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

# By op: the places among its inputs of the weight, of its zero point and of the activation's.
_PLACES = {
    "QLinearMatMul": (3, 5, 2),
    "QLinearConv": (3, 5, 2),
    "QGemm": (3, 5, 2),
    "MatMulInteger": (1, 3, 2),
    "MatMulIntegerToFloat": (1, 5, 4),
    "DynamicQuantizeMatMul": (1, 3, None),
    "QAttention": (1, 7, 6),
}


def _input(node: Any, place: int | None) -> str:
    return str(node.input[place]) if place is not None and place < len(node.input) else ""


def at_risk(graph: Any) -> Iterable[Any]:
    """The nodes that multiply uint8 by a stored int8."""
    signed = {x.name for x in graph.initializer if x.data_type == TensorProto.INT8}
    for node in (node for node in graph.node if node.op_type in _PLACES):
        weight, zero, other = (_input(node, place) for place in _PLACES[node.op_type])
        if weight in signed and (not zero or zero in signed) and other not in signed:
            yield node


def avoid(graph: Any) -> None:
    stored: dict[str, onnx.TensorProto] = {x.name: x for x in graph.initializer}
    for node in list(at_risk(graph)):
        for place in _PLACES[node.op_type][:2]:
            name = _input(node, place)
            shifted = f"{name} plus 128"
            if shifted not in stored:
                codes = numpy_helper.to_array(stored[name]) if name else np.zeros((), np.int8)
                codes = np.asarray(codes.astype(np.int16) + 128, np.uint8)
                stored[shifted] = numpy_helper.from_array(codes, shifted)
                graph.initializer.append(stored[shifted])
            node.input.extend([""] * (place + 1 - len(node.input)))
            node.input[place] = shifted
