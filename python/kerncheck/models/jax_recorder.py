"""Traces a JAX function as it runs eagerly, one primitive at a time."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np
from jax._src import core

from ..arrays import Array
from . import sites
from .grid import floats, is_code, is_float
from .probing import Replay
from .trace import Layer, Operand, Trace
from .value import Value

_PRODUCTS = ("dot_general", "conv_general_dilated", "ragged_dot_general")


@contextlib.contextmanager
def patched(owner: Any, name: str, wrapper: Callable[..., Any]) -> Iterator[None]:
    """While it lasts, `wrapper` stands in for a function, and gets that as its first argument."""
    original = getattr(owner, name)
    setattr(owner, name, lambda *args, **kwargs: wrapper(original, *args, **kwargs))
    try:
        yield
    finally:
        setattr(owner, name, original)


def _has_products(jaxpr: Any) -> bool:
    return any(
        call.primitive.name in _PRODUCTS
        or any(map(_has_products, core.jaxprs_in_params(call.params)))
        for call in jaxpr.eqns
    )


class Recorder:
    """`place` names the module that is running. `shelter` wraps kerncheck's own use of JAX, so that
    a quantizer does not take it for the model's. `on_layer` is told of each product."""

    def __init__(
        self,
        trace: Trace,
        place: Callable[[], str],
        shelter: Callable[[Callable[..., Any]], Callable[..., Any]],
        on_layer: Callable[[Layer], None],
    ):
        self.trace, self.place, self._shelter, self._on_layer = trace, place, shelter, on_layer
        self.arrays: dict[Value, Any] = {}  # Each is held, so that its id stays its own.
        self._values: dict[int, Value] = {}
        self.is_paused = False

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        with patched(core.EvalTrace, "process_primitive", self._on_primitive), jax.disable_jit():
            yield

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        before, self.is_paused = self.is_paused, True
        try:
            yield
        finally:
            self.is_paused = before

    def unseen(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """The function, hidden from both the recorder and the quantizer."""

        def run(*args: Any) -> Any:
            with self.paused():
                return self._shelter(function)(*args)

        return run

    def leaf(self, array: Any, name: str, kind: str) -> Value:
        if id(array) not in self._values:
            dtype = getattr(array, "dtype", type(array).__name__)
            self._hold(array, self.trace.leaf(name, kind, np.shape(array), str(dtype)))
        return self._values[id(array)]

    def value(self, array: Any) -> Value:
        return self.leaf(array, "constant", "constant")

    def add(self, op: str, array: Any, inputs: Sequence[Value]) -> Value:
        name = f"{self.place()}/{op}".lstrip("/")
        value = self.trace.add(name, op, array.shape, str(array.dtype), inputs, sites.current())
        self._hold(array, value)
        return value

    def _hold(self, array: Any, value: Value) -> None:
        self._values[id(array)], self.arrays[value] = value, array

    def _on_primitive(
        self, original: Any, trace: Any, primitive: Any, args: Any, params: Any
    ) -> Any:
        if self.is_paused:
            return original(trace, primitive, args, params)
        args = list(args)
        with self.paused():
            result = original(trace, primitive, args, params)
        inputs = [self.value(x) for x in args]

        def replay_at(places: Sequence[int], number: int) -> Replay:
            def run(arrays: list[Array]) -> Array:
                given = dict(zip(places, arrays, strict=True))
                own = params | ({"preferred_element_type": None} if is_product else {})
                made = primitive.bind(*(given.get(i, x) for i, x in enumerate(args)), **own)
                return floats(jax.tree.leaves(made)[number])

            return self.unseen(run)

        is_product = primitive.name in _PRODUCTS
        for number, y in enumerate(jax.tree.leaves(result)):
            if not isinstance(y, jax.Array) or any(y is x for x in args):
                continue
            value = self.add(primitive.name, y, inputs)
            is_data = is_float if is_float(value.dtype) else is_code
            places = [i for i, x in enumerate(inputs) if is_data(x.dtype) and is_data(value.dtype)]
            value.data, value.replay = [inputs[i] for i in places], replay_at(places, number)
            if is_product and is_float(value.dtype):
                operands = [Operand(inputs[i], floats(args[i])) for i in (0, 1)]
                name = self.place() or value.op
                self._on_layer(self.trace.layer(name, value, operands, replay_at((0, 1), 0)))
        if any(map(_has_products, core.jaxprs_in_params(params))):
            self.trace.doubt(f"the op {primitive.name} is not understood: it has products inside")
        return result
