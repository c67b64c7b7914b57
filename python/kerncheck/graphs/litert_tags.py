"""The `litert` target. LiteRT's quantizer makes the tensors around an op that moves data share one
scale, and the range of that scale must hold what the op gives."""

import importlib
from typing import Any

import numpy as np

from .. import wire
from ..wire import Head
from .adapter import Adapter, Namespace, mode, refusal, tag, verdict
from .literals import assignment
from .litert_spellings import SPELLINGS
from .program import Program, Step
from .trail import tagging

_PRELUDE = """
import contextlib, flatbuffers
import numpy as np
from ai_edge_litert import interpreter, schema_py_generated as fb
from ai_edge_quantizer import quantizer, recipe

model, graph, feed = fb.ModelT(), fb.SubGraphT(), {}
model.version, model.subgraphs, model.buffers, model.operatorCodes = 3, [graph], [fb.BufferT()], []
graph.tensors, graph.operators, graph.inputs = [], [], []

def tensor(shape, dtype="float32", data=None):
    model.buffers.append(fb.BufferT(data=None if data is None else np.frombuffer(data, np.uint8)))
    graph.tensors.append(fb.TensorT(list(shape), getattr(fb.TensorType, dtype.upper()),
                                    len(model.buffers) - 1, f"v{len(graph.tensors)}"))
    return len(graph.tensors) - 1

def stored(x):
    return tensor(x.shape, x.dtype.name, x.tobytes())

def ints(values):
    return stored(np.array(values, np.int32))

def given(x):
    graph.inputs.append(tensor(x.shape))
    feed[f"v{graph.inputs[-1]}"] = x
    return graph.inputs[-1]

def op(name, shape, *inputs, kind="", parts=1, part=0, **options):
    code, results = getattr(fb.BuiltinOperator, name), [tensor(shape) for _ in range(parts)]
    model.operatorCodes.append(fb.OperatorCodeT(min(code, 127), builtinCode=code,
                                                version=2 if name == "BROADCAST_TO" else 1))
    graph.operators.append(fb.OperatorT(len(graph.operators), list(inputs), results))
    if kind:
        graph.operators[-1].builtinOptionsType = getattr(fb.BuiltinOptions, kind + "Options")
        graph.operators[-1].builtinOptions = getattr(fb, kind + "OptionsT")(**options)
    return results[part]

def both_models():  # The float model, and the one for int8 that is calibrated on `feed`.
    outputs = graph.outputs = [i for one in graph.operators for i in one.outputs]
    ends = ([fb.TensorMapT(f"v{i}", i) for i in ids] for ids in (graph.inputs, outputs))
    model.signatureDefs = [fb.SignatureDefT(*ends, "main")]
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    tool = quantizer.Quantizer(bytes(builder.Output()), recipe.static_wi8_ai8())
    with contextlib.redirect_stdout(None):
        result = tool.quantize(tool.calibrate({"main": [feed]}))
    return bytes(builder.Output()), bytes(result.quantized_model)
"""

_JOINING = ("concat", "stack", "where", "dynamic_update", "pad", "maximum")

_RUN = """
def run(content, name):
    plain = interpreter.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    call = interpreter.Interpreter(model_content=content, experimental_op_resolver_type=plain)
    call, inputs = call.get_signature_runner(), dict(feed)
    for name, about in call.get_input_details().items():
        scale, zero = about["quantization"]
        if scale:
            inputs[name] = np.clip(np.round(feed[name] / scale) + zero, -128, 127)
        inputs[name] = np.asarray(inputs[name], about["dtype"])
    y = call(**inputs)[name]
    scale, zero = call.get_output_details()[name]["quantization"]
    return ((y.astype(float) - zero) * scale if scale else y).ravel(), scale
"""


class LiteRt(Adapter):
    """Writes a graph as a LiteRT model, quantizes it for int8 with the graph's own inputs as the
    calibration, and reports the range that each tensor then has."""

    family = "tags"
    packages = ("ai_edge_quantizer", "ai_edge_litert")
    spellings = SPELLINGS
    dtypes = "f32"
    modes = [mode("static")]
    sources = ("tanh", "softmax")
    most_ops = 4
    tags = [tag("range", "range", if_untrue="values outside that range are silently clipped")]

    def __init__(self) -> None:
        importlib.import_module("ai_edge_quantizer")

    def spell(self, step: Step) -> list[str]:
        """The kernels for int8 take no empty tensor, and few take more than four axes."""
        fits = all(x.elements and x.rank <= 4 for x in (step, *step.inputs))
        return super().spell(step) if fits else []

    def _building(self, program: Program) -> list[str]:
        leaves = [
            assignment(str(x), x.values, f"np.array({{}}, '{x.type}')")
            + f"\n{x} = {'given' if x.leaf == 'input' else 'stored'}({x})"
            for x in program.steps
            if x.values is not None
        ]
        return [_PRELUDE, "\n".join([*leaves, *self.lines(program)])]

    def run(self, program: Program) -> bytes:
        namespace: Namespace = {}
        try:
            exec("\n".join(self._building(program)), namespace)
            content = namespace["both_models"]()[1]
        except Exception as error:
            return refusal(error)
        quantized = namespace["fb"].ModelT.InitFromPackedBuf(content, 0)
        tensors = {x.name.decode(): x for x in quantized.subgraphs[0].tensors}
        ranges = {step: _range(tensors[f"v{namespace[str(step)]}"]) for step in program.steps}
        found = []
        for step, own in ranges.items():
            # An op that joins tensors gives them its own result's range.
            joins = [x for x in program.ops if step in x.inputs and x.op in _JOINING]
            sharing = [x.op for x in joins if ranges[x] == own]
            blame = {"range": sharing[0]} if sharing else {}
            # An op with no kernel for int8 is documented to stay float.
            found.append(tagging({"range": own} if own else {}, blame, quantizes=not own))
        return wire.pack({"taggings": found})

    def demonstration(self, program: Program, evidence: Head, data: memoryview) -> list[str]:
        step = program.steps[evidence["step"]]
        if evidence["kind"] == "crash":
            return [*self._building(program), "both_models()"]
        compare = f"""(want, _), (got, step) = (run(it, f"v{{{step}}}") for it in both_models())
want, got = want[{evidence["position"]}], got[{evidence["position"]}]
{verdict("want", "got", "abs(got - want) > 3 * step")}"""
        return [*self._building(program), _RUN, compare]


def _range(tensor: Any) -> tuple[float, float] | None:
    about = tensor.quantization
    if not about or about.scale is None or len(about.scale) != 1:
        return None
    low, high = (np.array([-128, 127]) - int(about.zeroPoint[0])) * float(about.scale[0])
    return float(f"{low:.6g}"), float(f"{high:.6g}")
