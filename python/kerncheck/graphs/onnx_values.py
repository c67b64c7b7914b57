"""The `onnxruntime` and `onnxruntime-qdq` targets, which check ONNX Runtime on random graphs."""

import os
from typing import Any

import onnx

from ..arrays import Array, dtype_name
from ..wire import Head
from .adapter import QDQ_TAGS, Namespace, mode
from .literals import assignment
from .onnx_spellings import ARITHMETIC, MOVEMENT, QUANTIZATION
from .program import Program, Step
from .values import ValueAdapter

_PRELUDE = """
import ml_dtypes
import numpy as np
import onnxruntime as ort
from onnx import TensorProto as T, helper, numpy_helper

options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_{level}
options.log_severity_level = 4
{settings}nodes, constants = [], []

def op(kind, *inputs, outputs=1, **attributes):
    inputs = list(inputs)
    for i, x in enumerate(inputs):
        if not isinstance(x, str):
            inputs[i] = f"c{{len(constants)}}"
            x = np.asarray(x, np.int64 if isinstance(x, (list, tuple)) else None)
            constants.append(numpy_helper.from_array(x, inputs[i]))
    results = [f"t{{len(nodes)}}_{{i}}" for i in range(outputs)]
    nodes.append(helper.make_node(kind, inputs, results, **attributes))
    return results if outputs > 1 else results[0]

def compiled(f, feed):
    del nodes[:], constants[:]
    xs = [helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
          for name, x in feed.items()]
    ys = [helper.make_empty_tensor_value_info(y) for y in f(*feed)]
    model = helper.make_model(helper.make_graph(nodes, "g", xs, ys, constants),
                              opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
    return ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])

def session(f):
    made = []
    def run(*xs):
        feed = {{f"x{{i}}": x for i, x in enumerate(xs)}}
        made[:] = made or [compiled(f, feed)]
        return made[0].run(None, feed)
    return run
"""

# Two rewrites are documented to trade accuracy for speed, and so are no findings.
_EXACTLY = """options.add_session_config_entry("session.disable_double_qdq_remover", "1")
options.add_session_config_entry("session.qdq_matmulnbits_accuracy_level", "1")
"""


class OnnxRuntime(ValueAdapter):
    """Runs a graph in ONNX Runtime, with its graph optimiser either off or fully on."""

    packages = ("onnx", "onnxruntime")
    spellings = MOVEMENT | QUANTIZATION | ARITHMETIC
    # Those that its Python interface passes in and out.
    dtypes = "f32 f64 f16 i64 i32 i16 i8 u64 u32 u16 u8 bool"
    modes = [mode("plain", fuses=True), mode("optimised", 4, fuses=True)]
    no_kernel = "NOT_IMPLEMENTED|Type Error|[Uu]nsupported|not supported"
    probes_compiled = True

    def spell(self, step: Step) -> list[str]:
        is_passed = all(not x.is_narrow or x.leaf == "constant" for x in (step, *step.inputs))
        return super().spell(step) if is_passed else []

    def prelude(self, steps: list[Step], mode: str) -> str:
        if mode == "plain":
            return _PRELUDE.format(level="DISABLE_ALL", settings="")
        may_trade = any(step.op.endswith(("quantize", "qmatmul")) for step in steps)
        return _PRELUDE.format(level="ENABLE_ALL", settings=_EXACTLY if may_trade else "")

    def compiler(self, mode: str) -> str:
        return "session"

    def call(self, namespace: Namespace, inputs: list[Any]) -> Any:
        if not namespace["nodes"]:
            # Idle threads would take a core from the oracle.
            namespace["options"].add_session_config_entry("session.intra_op.allow_spinning", "0")
        return super().call(namespace, inputs)

    def tensor(self, step: Step, values: Array) -> Any:
        return values.copy()

    def literal(self, step: Step, values: Array) -> str:
        return assignment(str(step), values, f"np.array({{}}, '{step.type}')")


def _tags_in(nodes: Any, constants: Any) -> dict[str, set[object]]:
    """The constant scales, zero points, axes and dtypes of a graph's quantization nodes."""
    known = {c.name: onnx.numpy_helper.to_array(c) for c in constants}
    found: dict[str, set[object]] = {
        "dtype": set(),
        "scale": set(),
        "zero_point": set(),
        "axis": set(),
    }
    for node in nodes:
        if node.op_type not in ("QuantizeLinear", "DequantizeLinear"):
            continue
        scale, zero = (known.get(name) for name in [*node.input, ""][1:3])
        settings = {a.name: a.i for a in node.attribute}
        if scale is not None:
            found["scale"].update(scale.flatten().tolist())
            found["axis"].update([settings.get("axis", 1)] if scale.size > 1 else [])
        if zero is not None:
            found["zero_point"].update(zero.flatten().tolist())
            found["dtype"].add(dtype_name(zero.dtype))
        elif node.op_type == "QuantizeLinear" and len(node.input) < 3:
            codes = settings.get("output_dtype") or onnx.TensorProto.UINT8
            found["dtype"].add(dtype_name(onnx.helper.tensor_dtype_to_np_dtype(codes)))
    return found


class Qdq(OnnxRuntime):
    """Runs graphs of quantize, dequantize (QDQ) and data-movement ops, to check that the optimiser
    keeps each value's scale, zero point, axis and dtype."""

    family = "qdq"
    spellings = MOVEMENT | QUANTIZATION
    dtypes = "f32 i8 u8 i16 u16"
    tags = QDQ_TAGS
    sources = ("dequantize", "fake_quantize")
    most_ops = 5
    inputs_per_graph = 3

    def __init__(self) -> None:
        super().__init__()
        # A crash leaves nothing of this file behind.
        self._optimised = f"/proc/self/fd/{os.memfd_create('optimised')}"

    def call(self, namespace: Namespace, inputs: list[Any]) -> Any:
        namespace["options"].optimized_model_filepath = self._optimised
        return super().call(namespace, inputs)

    def remarks(self, program: Program, namespace: Namespace) -> Head:
        """Names the tags for which the optimised graph has a value that the given graph lacks. Such
        a change is not a fault in itself."""
        if program.mode != "optimised" or (program.stepwise and len(program.ops) > 1):
            return {}
        given = _tags_in(namespace["nodes"], namespace["constants"])
        given["dtype"].update(step.a.dtype for step in program.ops if step.op == "dequantize")
        given["zero_point"].add(0)
        graph = onnx.load(self._optimised).graph
        made = _tags_in(graph.node, graph.initializer)
        return {"changed": [name for name in made if made[name] - given[name]]}
