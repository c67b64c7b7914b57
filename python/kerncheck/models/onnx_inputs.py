"""The inputs for an ONNX model: the user's, or else made-up ones."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from onnx import helper, numpy_helper

from ..arrays import Array, to_numpy
from ..wire import Refusal
from .grid import Grid, is_float
from .trace import CannotRun

# For an axis of any length, other than the first. An image model may need the larger ones.
_LENGTHS = (16, 64, 224)


def _declared(graph: Any) -> list[Any]:
    stored = {tensor.name for tensor in graph.initializer}
    inputs = [x for x in graph.input if x.name not in stored]
    for x in inputs:
        if not x.type.HasField("tensor_type"):
            raise CannotRun(f"the input {x.name} is no tensor, which is not understood")
    return inputs


def _dtype(declared: Any) -> np.dtype[Any]:
    dtype: np.dtype[Any] = helper.tensor_dtype_to_np_dtype(declared.type.tensor_type.elem_type)
    return dtype


def given(graph: Any, inputs: Any) -> dict[str, Array]:
    """Takes arrays by name, in order, or the only one."""
    declared = _declared(graph)
    names = [x.name for x in declared]
    if isinstance(inputs, Mapping) and list(inputs) == [""]:
        inputs = inputs[""]
    if not isinstance(inputs, Mapping):
        listed = inputs if isinstance(inputs, tuple | list) else [inputs]
        if len(listed) != len(names):
            raise Refusal(f"the model takes {', '.join(names)}, but got {len(listed)} inputs")
        inputs = dict(zip(names, listed, strict=True))
    if missing := [name for name in names if name not in inputs]:
        raise Refusal(f"the inputs lack {', '.join(missing)}; they have {', '.join(inputs)}")
    feed = {}
    for x in declared:
        array, dims = to_numpy(inputs[x.name]), x.type.tensor_type.shape.dim
        wanted = [d.dim_value or d.dim_param or "any" for d in dims]
        fits = not x.type.tensor_type.HasField("shape") or (
            len(dims) == array.ndim
            and all(d.dim_value in (n, 0, -1) for d, n in zip(dims, array.shape, strict=True))
        )
        if not fits or not np.can_cast(array.dtype, _dtype(x), "same_kind"):
            raise Refusal(
                f"the input {x.name} must be {_dtype(x)}{wanted}, not {array.dtype}"
                f"{list(array.shape)}"
            )
        feed[x.name] = array.astype(_dtype(x))
    return feed


def made_up(graph: Any) -> Iterator[dict[str, Array]]:
    """Several sets to try, the smallest first."""
    random = np.random.default_rng(0)
    for length in _LENGTHS:
        feed = {}
        for x in _declared(graph):
            dims = enumerate(x.type.tensor_type.shape.dim)
            shape = [d.dim_value if d.dim_value > 0 else length if i else 1 for i, d in dims]
            feed[x.name] = np.asarray(_values(graph, x, shape, random)).astype(_dtype(x))
        yield feed


def _values(graph: Any, declared: Any, shape: list[int], random: np.random.Generator) -> Array:
    """Floats fill the range that the model gives them, indices pick from their table, and any other
    integer is 1, as in a mask."""
    stored = {tensor.name: tensor for tensor in graph.initializer}
    for node in (node for node in graph.node if declared.name in node.input):
        if node.op_type == "QuantizeLinear" and all(name in stored for name in node.input[1:]):
            scale, *zero = (numpy_helper.to_array(stored[name]) for name in node.input[1:])
            if scale.size == 1 and zero:
                low, high = Grid.of(zero[0].dtype.name, (), scale, zero[0]).ends()
                drawn = (low + high) / 2 + (high - low) / 8 * _noise(shape, random)
                return np.asarray(np.clip(drawn, low, high))
        if node.op_type == "Gather" and node.input[1] == declared.name:
            makers = [
                one.input[0] for one in graph.node if node.input[0] in one.output and one.input
            ]
            table = stored.get((makers or node.input)[0])
            if table is not None and table.dims and not any(a.i for a in node.attribute):
                return random.integers(0, table.dims[0], shape)
    return _noise(shape, random) if is_float(_dtype(declared)) else np.ones(shape)


def _noise(shape: list[int], random: np.random.Generator) -> Array:
    """Normal values. What has the size of a picture is smoothed like one, since white noise drives
    edge detectors far beyond their calibration."""
    noise = random.normal(size=shape)
    long = [axis for axis, n in enumerate(shape) if n >= 64]
    if len(shape) != 4 or len(long) != 2:
        return noise
    for axis in long:
        noise = sum((np.roll(noise, shift, axis) for shift in range(1, 8)), noise) / 8**0.5
    return noise
