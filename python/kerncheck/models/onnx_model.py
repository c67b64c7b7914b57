"""Traces an ONNX model as it is given, and as ONNX Runtime optimises it."""

import math
import tempfile
from collections.abc import Container, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from ..arrays import Array
from ..wire import Refusal
from . import measuring, onnx_files, onnx_inputs, onnx_saturation, stored
from .grid import floats, is_float
from .onnx_graph import GraphTracer
from .onnx_rules import infer_rules
from .trace import CannotRun, Example, Trace


def packages() -> list[str]:
    return ["onnx", "onnxruntime"]


def trace(example: Example) -> list[Trace]:
    model = onnx_files.load(example.model)
    reference = None if example.reference is None else _weights(onnx_files.load(example.reference))
    feed = _feed(model, example.inputs)
    given = GraphTracer(model, feed, Trace("as given", reference))
    infer_rules(given)
    given.trace.finish()
    if example.inputs is None:
        given.trace.has_made_up_inputs = True
        given.trace.notes.append("the inputs were made up; --inputs takes real ones")
    try:
        return [given.trace, _optimised(given, feed, reference)]
    except Exception as error:
        given.trace.doubt(f"the optimised model was not checked: {onnx_files.error_text(error)}")
        return [given.trace]


def _weights(model: Any) -> list[Array]:
    """A weight before a batch norm comes twice, since the norm may be folded in for quantizing."""
    arrays = {x.name: numpy_helper.to_array(x) for x in model.graph.initializer}
    weights = [x for x in arrays.values() if is_float(x.dtype) and x.ndim > 1]
    convs = {node.output[0]: node for node in model.graph.node if node.op_type == "Conv"}
    for norm in (node for node in model.graph.node if node.op_type == "BatchNormalization"):
        names = [convs[norm.input[0]].input[1] if norm.input[0] in convs else "", *norm.input[1::3]]
        if all(name in arrays for name in names):
            weight, gain, variance = (arrays[name] for name in names)
            epsilon = onnx_files.attributes(norm).get("epsilon", 1e-5)
            weights.append(stored.folded(weight, gain, variance, epsilon))
    return weights


def _feed(model: Any, inputs: Any) -> dict[str, Array]:
    """The first set of inputs on which the model runs."""
    graph, running, errors = model.graph, onnx_files.session(model), []
    for feed in (
        onnx_inputs.made_up(graph) if inputs is None else [onnx_inputs.given(graph, inputs)]
    ):
        try:
            running.run(None, feed)
            return feed
        except Exception as error:
            errors.append(onnx_files.error_text(error))
    if inputs is None:
        raise CannotRun(f"the model fails on made-up inputs, so give --inputs: {errors[0]}")
    raise Refusal(f"the model fails on these inputs: {errors[0]}")


def _optimised(given: GraphTracer, feed: Mapping[str, Array], reference: Any) -> Trace:
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "optimised.onnx"))
        running = onnx_files.session(given.model, path)
        names = [output.name for output in running.get_outputs()]
        outputs = dict(zip(names, running.run(None, feed), strict=True))
        del running
        model = onnx_files.load(path)
    optimised = GraphTracer(model, feed, Trace("as optimised", reference))
    trace = optimised.trace
    if any(onnx_saturation.at_risk(model.graph)):
        _note_saturation(trace, outputs, optimised.arrays)
        outputs = {name: optimised.arrays[name] for name in outputs}
    # Ranges were judged in the given model, and every op here is compared with that. What the
    # optimiser did counts only if a user's own session shows it.
    trace.roundings, trace.doubts, trace.comparisons = [], [], []
    is_changed = any(
        isinstance(x, np.ndarray) and not np.array_equal(x, given.arrays[name], x.dtype.kind == "f")
        for name, x in outputs.items()
    )
    if given.trace.contradictions or not is_changed:
        trace.contradictions = []
    if is_changed:
        _compare(given, optimised, optimised.arrays | outputs, feed)
    return trace


def _note_saturation(trace: Trace, outputs: Mapping[str, Any], exact: Mapping[str, Any]) -> None:
    errors = [
        measuring.share(measuring.distance(x, exact[name]), measuring.size_of(exact[name]))
        for name, x in outputs.items()
        if isinstance(x, np.ndarray) and is_float(x.dtype)
    ]
    if max(errors, default=0) > 0.001:
        trace.notes.append(
            "ONNX Runtime's uint8 by int8 kernel saturates on this processor, which changes the "
            f"model's output by {max(errors):.1%}; the figures here are without that, and "
            "reduce_range or uint8 weights avoid it"
        )


def _compare(
    given: GraphTracer, optimised: GraphTracer, seen: Mapping[str, Any], feed: Mapping[str, Array]
) -> None:
    """Cuts the given graph at each tensor that the optimised one has too, and feeds each piece the
    optimised run's values. So an error shows where it arises, and nowhere after."""
    shared = [
        name
        for name in given.makers
        if name in optimised.makers
        and isinstance(x := seen[name], np.ndarray)
        and x.dtype.isbuiltin == 1
        and (x.shape, x.dtype) == (given.arrays[name].shape, given.arrays[name].dtype)
    ]
    cuts = {name: f"{name} as optimised" for name in shared}
    nodes = []
    for node in given.nodes:
        nodes.append(onnx.NodeProto())
        nodes[-1].CopyFrom(node)
        nodes[-1].input[:] = [cuts.get(name, name) for name in node.input]
    given.arrays.clear()
    wanted = onnx_files.run_all(given.model, nodes, {cuts[x]: seen[x] for x in shared} | dict(feed))

    # A fused op may round otherwise at each quantization inside its piece.
    predicted = {it["result"]: it["predicted"] for it in given.trace.roundings}
    noises = _noise_in_pieces(given.trace, predicted, cuts)
    if (gained := _quantized_weights(optimised.trace) - _quantized_weights(given.trace)) > 0:
        optimised.trace.notes.append(
            f"the optimiser quantizes {gained} of the weights that the given model leaves float"
        )
        predicted = {layer.value.number: layer.predicted for layer in optimised.trace.layers}
        more = _noise_in_pieces(optimised.trace, predicted, cuts)
        noises = {name: math.hypot(noises[name], more[name]) for name in shared}
    for name in shared:
        value, got, want = given.values[name], seen[name], wanted[name]
        how = value.route()[0].quantized if got.dtype.kind in "iu" else None
        if not is_float(got.dtype) and not how:
            continue
        zero = value.carry(lambda it: it.grid.spread(it.grid.zero)) if how else 0
        got, want = floats(got) - zero, floats(want) - zero
        signal = measuring.size_of(want)
        # Sums may be reordered, and a code may then be rounded the other way.
        noise = noises[name] + 10 * measuring.float_noise(value.dtype)
        noise += measuring.share(12**-0.5, signal) if how else 0
        error = measuring.share(measuring.distance(got, want), signal)
        optimised.trace.compare(optimised.values[name], "the given model", error, noise)


def _quantized_weights(trace: Trace) -> int:
    operands = [x for layer in trace.layers for x in layer.operands]
    return sum(x.value.role == "weight" and x.how is not None for x in operands)


def _noise_in_pieces(
    trace: Trace, predicted: Mapping[int, float], cuts: Container[str]
) -> dict[str, float]:
    """For each value: the sum of the errors that are predicted since the last cuts before it."""
    inside: dict[str, set[int]] = {}
    for value in trace.values:
        before = [inside[x.name] for x in value.inputs if x.name not in cuts]
        inside[value.name] = ({value.number} & predicted.keys()).union(*before)
    return {name: math.hypot(*map(predicted.__getitem__, own)) for name, own in inside.items()}
