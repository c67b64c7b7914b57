# t1[0, 0, 0] is 0, but must be -1 bit for bit (1 of 1 elements wrong). Seen with onnx 1.24.0,
# onnxruntime 1.32.0, Python 3.11.2. Exits 1 while that is so.
import sys

import numpy as np
import onnxruntime as ort
from onnx import TensorProto as T
from onnx import helper, numpy_helper

options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
options.log_severity_level = 4
options.add_session_config_entry("session.disable_double_qdq_remover", "1")
options.add_session_config_entry("session.qdq_matmulnbits_accuracy_level", "1")
nodes, constants = [], []


def op(kind, *inputs, outputs=1, **attributes):
    inputs = list(inputs)
    for i, x in enumerate(inputs):
        if not isinstance(x, str):
            inputs[i] = f"c{len(constants)}"
            x = np.asarray(x, np.int64 if isinstance(x, (list, tuple)) else None)
            constants.append(numpy_helper.from_array(x, inputs[i]))
    results = [f"t{len(nodes)}_{i}" for i in range(outputs)]
    nodes.append(helper.make_node(kind, inputs, results, **attributes))
    return results if outputs > 1 else results[0]


def compiled(f, feed):
    del nodes[:], constants[:]
    xs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in feed.items()
    ]
    ys = [helper.make_empty_tensor_value_info(y) for y in f(*feed)]
    model = helper.make_model(
        helper.make_graph(nodes, "g", xs, ys, constants),
        opset_imports=[helper.make_opsetid("", 21)],
        ir_version=10,
    )
    return ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])


def session(f):
    made = []

    def run(*xs):
        feed = {f"x{i}": x for i, x in enumerate(xs)}
        made[:] = made or [compiled(f, feed)]
        return made[0].run(None, feed)

    return run


x0 = np.array(-1.0, "float32")
c3 = np.array(1.0, "float32")


@session
def f(x0):
    t1 = op("Reshape", x0, (1, 1, 1))
    t2 = op("Transpose", t1, perm=(1, 0, 2))
    t4 = op("DequantizeLinear", op("QuantizeLinear", t2, c3, output_dtype=T.UINT16), c3)
    return [t1, t4]


got = f(x0)[0][0, 0, 0].item()
print("expected:", -1.0)
print("actual:  ", got)
sys.exit(bool(not (got == -1.0)))
