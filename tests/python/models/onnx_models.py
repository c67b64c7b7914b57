"""ONNX models for the tests of `kerncheck tags`, quantized by ONNX Runtime's own tools."""

import numpy as np
import onnx
import onnxruntime as ort
from onnx import TensorProto, helper, numpy_helper
from onnxruntime import quantization

node = helper.make_node


def small(path, transposed=False):
    """Two convolutions with a skip, and two matmuls. The last may take its weight transposed."""
    random = np.random.default_rng(0)
    shapes = {
        "k1": (16, 3, 3, 3),
        "b1": (16,),
        "k2": (16, 16, 3, 3),
        "w1": (16, 32),
        "w2": (32, 32),
    }
    weights = [
        numpy_helper.from_array(random.normal(0, 0.2, shape).astype(np.float32), name)
        for name, shape in shapes.items()
    ]
    nodes = [
        node("Conv", ["x", "k1", "b1"], ["c1"], "conv1", pads=[1] * 4),
        node("Relu", ["c1"], ["r1"], "relu1"),
        node("Conv", ["r1", "k2"], ["c2"], "conv2", pads=[1] * 4),
        node("Add", ["c2", "r1"], ["sum"], "add"),
        node("Transpose", ["sum"], ["last"], "to_last", perm=[0, 2, 3, 1]),
        node("MatMul", ["last", "w1"], ["h"], "dense1"),
        node("Tanh", ["h"], ["t"], "tanh"),
        *([node("Transpose", ["w2"], ["w2t"], "flip")] if transposed else []),
        node("MatMul", ["t", "w2t" if transposed else "w2"], ["y"], "dense2"),
    ]
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT, ["n", 3, 12, 12])
    y = helper.make_tensor_value_info("y", TensorProto.FLOAT, ["n", 12, 12, 32])
    graph = helper.make_graph(nodes, "small", [x], [y], weights)
    opsets = [helper.make_opsetid("", 21)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), path)
    return path


def noise(seed):
    return {"x": np.random.default_rng(seed).normal(size=(2, 3, 12, 12)).astype(np.float32)}


def static(source, path, feeds=None, **options):
    class Reader(quantization.CalibrationDataReader):
        rest = iter(feeds or map(noise, range(8)))

        def get_next(self):
            return next(self.rest, None)

    quantization.quantize_static(source, path, Reader(), **options)
    return path


def dynamic(source, path, **options):
    quantization.quantize_dynamic(source, path, **options)
    return path


def run(path, feed):
    return ort.InferenceSession(path).run(None, feed)[0]


def edit(source, path, change):
    model = onnx.load(source)
    change(model.graph)
    onnx.save(model, path)
    return path


def named(items, name):
    return next(item for item in items if item.name == name)


def rescale(name, factor):
    def change(graph):
        tensor = named(graph.initializer, name)
        scale = numpy_helper.to_array(tensor) * np.float32(factor)
        tensor.CopyFrom(numpy_helper.from_array(np.asarray(scale), name))

    return change


def store_transposed(weight):
    """The float model then computes the same, with a Transpose between a weight and its product."""

    def change(graph):
        tensor = named(graph.initializer, weight)
        tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).T, "stored"))
        graph.node.insert(0, node("Transpose", ["stored"], [weight], "planted"))

    return change


def unquantize(layer):
    """Gives a product of a QDQ model the float values of its weight."""

    def change(graph):
        product = named(graph.node, layer)
        reader = next(one for one in graph.node if product.input[1] in one.output)
        codes, scale = (
            numpy_helper.to_array(named(graph.initializer, x)) for x in reader.input[:2]
        )
        axis = next((a.i for a in reader.attribute if a.name == "axis"), 0)
        weight = np.moveaxis(np.moveaxis(codes, axis, -1) * scale, -1, axis)
        graph.initializer.append(numpy_helper.from_array(weight, "float_weight"))
        graph.node.remove(reader)
        product.input[1] = "float_weight"

    return change
