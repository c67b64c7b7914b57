"""Loads an ONNX model, and runs it or one of its nodes in ONNX Runtime."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.inliner
import onnxruntime as ort
from onnx import TensorProto, helper

from ..arrays import Array
from ..functions import describe_error
from ..wire import Refusal
from . import onnx_saturation
from .trace import CannotRun

_MOST_BYTES = 2**31 - 1  # Of one protocol buffer.


def load(source: Any) -> Any:
    """A model with its external data, and with its own functions inlined."""
    if isinstance(source, onnx.ModelProto):
        model, name, folder = onnx.ModelProto(), "the model", "."
        model.CopyFrom(source)
    elif isinstance(source, str | os.PathLike):
        name, folder = str(source), str(Path(source).parent)
        if not Path(source).is_file():
            raise Refusal(f"there is no file {name}")
        try:
            model = onnx.load(name, "protobuf", load_external_data=False)
        except Exception as error:
            raise Refusal(
                f"{name} is not an ONNX model, or is truncated: {describe_error(error)}"
            ) from error
    else:
        raise Refusal(f"expected an ONNX model, not {type(source).__name__}")
    if not model.graph.output or not model.opset_import:
        raise Refusal(f"{name} is not an ONNX model, or is truncated: it has no outputs or opset")
    try:
        onnx.load_external_data_for_model(model, folder)
    except Exception as error:
        raise Refusal(
            f"the external data of {name} is missing or truncated: {describe_error(error)}"
        ) from error
    if sum(tensor.ByteSize() for tensor in model.graph.initializer) > _MOST_BYTES:
        raise CannotRun(f"{name} has over 2 GiB of weights, which is more than can be traced")
    if model.functions:
        model = onnx.inliner.inline_local_functions(model)
    _sort(model.graph, name)
    return model


def subgraphs(node: Any) -> list[Any]:
    return [g for a in node.attribute for g in ([a.g] if a.HasField("g") else a.graphs)]


def reads(node: Any) -> list[str]:
    """The names that a node reads, also from inside its subgraphs."""
    inner = [name for graph in subgraphs(node) for one in graph.node for name in reads(one)]
    return [name for name in (*node.input, *inner) if name]


def _sort(graph: Any, name: str) -> None:
    """ONNX Runtime's quantizer may leave nodes out of order."""
    waiting, order = list(graph.node), []
    unmade = {output for node in waiting for output in node.output}
    while waiting:
        later = []
        for node in waiting:
            if unmade.isdisjoint(reads(node)):
                order.append(node)
                unmade.difference_update(node.output)
            else:
                later.append(node)
        if len(later) == len(waiting):
            raise Refusal(f"{name} is not a valid model: its nodes form a cycle")
        waiting = later
    del graph.node[:]
    graph.node.extend(order)


def attributes(node: Any) -> dict[str, Any]:
    return {a.name: helper.get_attribute_value(a) for a in node.attribute}


def session(model: Any, optimised_into: str = "") -> Any:
    """The optimiser is off, unless a file is named for what it makes of the model."""
    options = ort.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    options.enable_cpu_mem_arena = False
    if optimised_into:
        options.optimized_model_filepath = optimised_into
        # These two rewrites are documented to trade accuracy for speed.
        options.add_session_config_entry("session.disable_double_qdq_remover", "1")
        options.add_session_config_entry("session.qdq_matmulnbits_accuracy_level", "1")
    else:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    try:
        return ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    except Exception as error:
        text = error_text(error)
        if re.search("not a registered|No Op registered|implementation for|[Uu]nsupported", text):
            raise CannotRun(f"ONNX Runtime does not understand the model: {text}") from error
        raise Refusal(f"ONNX Runtime refuses the model: {text}") from error


def error_text(error: Exception) -> str:
    text = " ".join(str(error).split())
    return re.sub(r"^\[ONNXRuntimeError\] : \d+ : \w+ : ", "", text)[:400]


def with_nodes(model: Any, nodes: Iterable[Any], feed: Mapping[str, Array]) -> Any:
    """A model of these nodes, which takes `feed` and has no outputs yet."""
    nodes = list(nodes)
    needed = {name for node in nodes for name in reads(node)} - set(feed)
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in feed.items()
    ]
    weights = [tensor for tensor in model.graph.initializer if tensor.name in needed]
    return helper.make_model(
        helper.make_graph(nodes, "part", inputs, [], weights),
        opset_imports=model.opset_import,
        ir_version=max(model.ir_version, 4),
    )


def run_all(model: Any, nodes: Sequence[Any], feed: Mapping[str, Array]) -> dict[str, Any]:
    """Every output of these nodes, with the optimiser off."""
    part = with_nodes(model, nodes, feed)
    onnx_saturation.avoid(part.graph)
    names = [name for node in nodes for name in node.output if name]
    part.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    running = session(part)
    # NumPy has none of the narrow dtypes, so those come out through a cast.
    narrow = {
        output.name: helper.tensor_dtype_to_np_dtype(getattr(TensorProto, found[1].upper()))
        for output in running.get_outputs()
        if (found := re.fullmatch(r"tensor\((u?int[24]|float[48]\w+|bfloat16)\)", output.type))
    }
    if narrow:
        for output in (output for output in part.graph.output if output.name in narrow):
            wide = output.name + " as float"
            part.graph.node.append(
                helper.make_node("Cast", [output.name], [wide], to=TensorProto.FLOAT)
            )
            output.name = wide
        running = session(part)
    results = running.run(
        None, {name: np.array(x, order="C", copy=None) for name, x in feed.items()}
    )
    return {
        name: x.astype(narrow[name]) if name in narrow else x
        for name, x in zip(names, results, strict=True)
    }
