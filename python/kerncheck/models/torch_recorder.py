"""Traces a PyTorch model as it runs. Quantize ops and torchao's tensors are seen as the model calls
them, and all else as the ATen ops that it comes down to."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten
from torch.utils.weak import WeakIdKeyDictionary

from ..arrays import Array
from ..wire import Head
from . import measuring, sites, torch_grids
from .grid import is_code, is_float
from .probing import Replay
from .torch_grids import array_of, dtype_of, is_wrapped
from .trace import Layer, Operand, Trace
from .value import Quantized, Value

# By op: the places of the operands among its arguments.
_PRODUCTS = {
    **dict.fromkeys("mm bmm mv dot matmul linear conv1d conv2d conv3d convolution".split(), (0, 1)),
    **dict.fromkeys("addmm addbmm baddbmm addmv".split(), (1, 2)),
    "_scaled_dot_product_flash_attention_for_cpu": (0, 1, 2),
}
_QUANTIZE = re.compile(r"(quantized_decomposed|torchao)\.(de)?quantize_(per_|affine)")


def _name_of(op: Any) -> str:
    return str(getattr(op, "__name__", op)).partition(".")[0]


def _tensors(tree: Any) -> list[Any]:
    return [x for x in tree_leaves(tree) if isinstance(x, torch.Tensor)]


def _replay(op: Any, args: Any, kwargs: Any, data: Sequence[Any], result: int) -> Replay:
    """It holds on to no tensor of `data`, so that a run keeps few alive."""
    leaves, structure = tree_flatten((args, kwargs))
    places = [next((i for i, x in enumerate(data) if x is leaf), None) for leaf in leaves]
    rest = [leaf if place is None else None for leaf, place in zip(leaves, places, strict=True)]

    def widened(x: Any) -> Any:
        return x.float() if isinstance(x, torch.Tensor) and x.is_floating_point() else x

    def run(arrays: list[Array]) -> Array:
        given = [
            widened(leaf) if place is None else torch.tensor(arrays[place])
            for leaf, place in zip(rest, places, strict=True)
        ]
        own_args, own_kwargs = tree_unflatten(given, structure)
        return array_of(_tensors(op(*own_args, **own_kwargs))[result])

    return run


class Recorder:
    """`place` and `site` name the part of the model that is running. `on_layer` is told of each
    product."""

    def __init__(self, trace: Trace, on_layer: Callable[[Layer], None]):
        self.trace, self._on_layer = trace, on_layer
        self.place = ""
        self.site: Head | None = None
        self._values = WeakIdKeyDictionary()
        self._is_paused = False
        self._call = "", 0  # The function that the model called, and the first value it made.

    def leaf(self, tensor: Any, name: str, kind: str) -> Value:
        if tensor not in self._values:
            self._values[tensor] = self.trace.leaf(name, kind, tensor.shape, dtype_of(tensor))
            if is_wrapped(tensor) and hasattr(tensor, "qdata"):
                self.leaf(tensor.qdata, f"{name}.qdata", kind)
        return self._values[tensor]  # type: ignore[no-any-return]

    def _value(self, tensor: Any) -> Value:
        kind = "weight" if tensor.ndim > 1 and tensor.dtype != torch.bool else "constant"
        return self.leaf(tensor, f"{self.place}/tensor", kind)

    def run(self, call: Callable[[], Any]) -> Any:
        recorder = self

        class Functions(TorchFunctionMode):  # type: ignore[misc]
            def __torch_function__(
                self, op: Any, _: Any, args: Any = (), kwargs: Any = None
            ) -> Any:
                return recorder._on_function(op, args, kwargs or {})

        class Ops(TorchDispatchMode):  # type: ignore[misc]
            def __torch_dispatch__(
                self, op: Any, _: Any, args: Any = (), kwargs: Any = None
            ) -> Any:
                return recorder._record(op, args, kwargs or {})

        with torch.no_grad(), Functions(), Ops():
            return call()

    def _on_function(self, op: Any, args: Any, kwargs: Any) -> Any:
        if self._is_paused:
            return op(*args, **kwargs)
        self._call = _name_of(op), len(self.trace.values)
        if _QUANTIZE.match(str(op)) or any(map(is_wrapped, _tensors((args, kwargs)))):
            return self._record(op, args, kwargs)
        return op(*args, **kwargs)

    def _record(self, op: Any, args: Any, kwargs: Any) -> Any:
        if self._is_paused:
            return op(*args, **kwargs)
        self._is_paused = True
        try:
            result = op(*args, **kwargs)
            if _tensors(result):
                self._explain(op, args, kwargs, result)
            return result
        finally:
            self._is_paused = False

    def _explain(self, op: Any, args: Any, kwargs: Any, result: Any) -> None:
        name, tensors = _name_of(op), list({id(x): x for x in _tensors((args, kwargs))}.values())
        inputs = {id(x): self._value(x) for x in tensors}
        site = sites.current() if self.site is None else self.site
        made = []
        for number, y in enumerate(_tensors(result)):
            is_data = is_float if is_float(dtype_of(y)) else is_code
            data = [x for x in tensors if is_data(dtype_of(x)) and is_data(dtype_of(y))]
            shown = self._call[0] if name in _PRODUCTS and self._call[0] else name
            if shown == "__get__":  # A property, such as T.
                shown = _name_of(op.__self__)
            label = self.place if self.site is not None else f"{self.place}/{shown}".lstrip("/")
            value = self.trace.add(label, shown, y.shape, dtype_of(y), list(inputs.values()), site)
            value.data = [inputs[id(x)] for x in data]
            value.replay = _replay(op, args, kwargs, data, number)
            made.append(value)
            self._values[y] = value
        if _QUANTIZE.match(str(op)):
            self._quantize_op(op, args, kwargs, result, made[0])
        elif name in _PRODUCTS and len(args) > _PRODUCTS[name][-1]:
            self._product(op, args, kwargs, _tensors(result)[0], made[0], inputs)
        elif is_wrapped(tensors[0] if tensors else None):
            self._on_wrapped(tensors, inputs, _tensors(result)[0], made[0])
        elif "quant" in str(op) and "qparams" not in name:
            self.trace.doubt(f"the op {op} is not understood")

    def _quantize_op(self, op: Any, args: Any, kwargs: Any, result: Any, value: Value) -> None:
        schema = getattr(op, "_schema", None) or op.default._schema
        named = dict(zip((a.name for a in schema.arguments), args, strict=False)) | kwargs
        x, source = args[0], value.inputs[0]
        is_reading = _name_of(op).startswith("de")
        grid = torch_grids.of_op(named, x if is_reading else result)
        grid.is_dynamic = any(other.varies for other in value.inputs[1:])
        value.is_understood = True
        if is_reading:
            value.quantized = self.trace.dequantize(source, value, array_of(x), grid)
        else:
            rounded = grid.decode(array_of(result))
            value.quantized = self.trace.quantize(source, value, array_of(x), rounded, grid)

    def _read(self, tensor: Any, value: Value, reader: Value) -> tuple[Array, Quantized | None]:
        """The real numbers that one of torchao's tensors stands for."""
        found = torch_grids.of_tensor(tensor)
        if not found:
            self.trace.doubt(f"the tensor type {type(tensor).__name__} is not understood")
            return np.zeros(tensor.shape, np.float32), None
        codes, grid = found
        how = value.quantized or self.trace.dequantize(value, reader, codes, grid)
        return grid.decode(codes), how

    def _on_wrapped(
        self, tensors: Any, inputs: dict[int, Value], result: Any, value: Value
    ) -> None:
        """An op that moves one of torchao's tensors must move its scales alike."""
        source = inputs[id(tensors[0])]
        if value.varies or not value.replay or value.data != [source] or not value.carriers:
            return
        real, how = self._read(tensors[0], source, value)
        if not is_wrapped(result):
            source.quantized = how
        elif how and (found := torch_grids.of_tensor(result)):
            wanted = value.replay([real])
            error = measuring.distance(found[1].decode(found[0]), wanted)
            if error > 4 * measuring.float_noise(value.dtype) * measuring.size_of(wanted):
                origin = source.route()[0]
                reason = f"{value.op} does not move the scales of {origin.name} with its codes"
                self.trace.contradict(value.route(), origin, reason)

    def _product(
        self, op: Any, args: Any, kwargs: Any, result: Any, value: Value, inputs: dict[int, Value]
    ) -> None:
        places = _PRODUCTS[_name_of(op)]
        tensors = [args[place] for place in places]
        if any(is_code(dtype_of(x)) for x in tensors):
            return self.trace.doubt(f"the op {value.op} on bare codes is not understood")
        # What the called function did to its own operands, as linear transposes, loses no tag.
        for inner in self.trace.values[self._call[1] : value.number]:
            inner.tags = dict(inner.inputs[0].tags) if inner.inputs else inner.tags
        operands = []
        for x in tensors:
            source = inputs[id(x)]
            real = self._read(x, source, value) if is_wrapped(x) else (array_of(x), None)
            operands.append(Operand(source, *real))
        if is_wrapped(tensors[1]) and not is_wrapped(tensors[0]):
            self._quantize_input(tensors[0], tensors[1], operands[0], value)
        # One tensor may be both operands.
        distinct = list(args)
        for place in places:
            distinct[place] = torch.empty(0)
        apply = _replay(op, distinct, kwargs, [distinct[place] for place in places], 0)
        is_known = all(x.how for x, t in zip(operands, tensors, strict=True) if is_wrapped(t))
        actual = array_of(result) if is_known and any(map(is_wrapped, tensors)) else None
        self._on_layer(self.trace.layer(self.place or value.op, value, operands, apply, actual))
        return None

    def _quantize_input(self, x: Any, weight: Any, operand: Operand, product: Value) -> None:
        if (factor := getattr(weight, "act_pre_scale", None)) is not None:
            x = x * factor
            operand.array = array_of(x)
        if found := torch_grids.quantized_input(x, weight):
            codes, grid = found
            exact, operand.array = operand.array, grid.decode(codes)
            operand.quantized = self.trace.quantize(
                operand.value, product, exact, operand.array, grid
            )
