# t1 is 0.8411919857864306, but must be 0.8411919906082754 to 0.841191990608278 (1 of 1 elements
# wrong). Seen with onnx 1.24.0, onnxruntime 1.32.0, Python 3.11.2. Exits 1 while that is so.
import sys

import numpy as np
import onnxruntime as ort
from onnx import helper, numpy_helper

options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.log_severity_level = 4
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


x0 = np.array(1.0, "float64")


@session
def f(x0):
    t1 = op("Gelu", x0, approximate="tanh")
    return [t1]


got = f(x0)[0][()].item()
print("expected:", 0.8411919906082754, "to", 0.841191990608278)
print("actual:  ", got)
sys.exit(bool(not (0.8411919906082754 <= got <= 0.841191990608278)))
