"""Traces a Flax model under one of Qwix's providers, and reads Qwix's rules and tags."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import jax
import numpy as np
import qwix
from flax import linen as nn
from flax import nnx
from qwix._src import interception, qconfig
from qwix._src.core import qarray
from qwix._src.providers import odml_ops

from ..arrays import Array
from ..graphs.qwix_tags import tags_of
from ..wire import Refusal
from . import measuring, qwix_caches, sites
from .grid import Grid, floats, is_float
from .jax_recorder import Recorder, patched
from .trace import Example, Layer, Operand, Trace
from .value import Value

# The methods by which the training and post-training providers replace products, each with the
# function that it stands in for and the places of its operands.
_PRODUCTS: dict[str, tuple[Callable[..., Any], tuple[int, int]]] = {
    "dot_general": (lambda *a, **k: jax.lax.dot_general(*a, **k), (0, 1)),
    "einsum": (lambda *a, **k: jax.numpy.einsum(*a, **k), (1, 2)),
    "conv_general_dilated": (lambda *a, **k: jax.lax.conv_general_dilated(*a, **k), (0, 1)),
}
_MICROSCALED = {"mxfp8": "float8_e4m3fn", "mxfp4": "float4_e2m1fn", "nvfp4": "float4_e2m1fn"}


def packages() -> list[str]:
    return ["qwix", "flax", "jax"]


def trace(example: Example) -> list[Trace]:
    args, kwargs = jax.tree.map(
        lambda x: jax.numpy.array(x) if isinstance(x, np.ndarray | jax.Array) else x,
        example.arguments(),
    )
    call, weights, args = _prepare(example.model, args, kwargs)
    reference = None if example.reference is None else _float_weights(example.reference)
    tracer = _Tracer(Trace("as given", reference))
    for path, x in jax.tree.leaves_with_path(weights, is_leaf=_is_quantized):
        keys = [str(key.key) for key in path if hasattr(key, "key")]
        name = "/".join(key for key in keys if key not in ("array", "qvalue"))
        tracer.recorder.leaf(_unboxed(x.qvalue) if _is_quantized(x) else x, name, "weight")
    for x in jax.tree.leaves((args, kwargs)):
        if isinstance(x, jax.Array):
            tracer.recorder.leaf(x, "input", "input")
    sites.call_model(lambda: tracer.run(call), call)
    tracer.trace.finish()
    return [tracer.trace]


def _prepare(model: Any, args: Any, kwargs: Any) -> tuple[Callable[[], Any], Any, Any]:
    """A call that leaves the user's model and its statistics as they are, with its weights and its
    inputs."""
    if isinstance(model, nnx.Module):
        own = nnx.clone(model)
        own.set_attributes(disable_quant_stats_update=True, raise_if_not_found=False)
        method = getattr(own, "_qwix_call_method", "__call__")
        return lambda: getattr(own, method)(*args, **kwargs), nnx.state(own, nnx.Param), args
    if model.scope is not None:
        model, variables = model.unbind()
    elif args and isinstance(args[0], Mapping) and "params" in args[0]:
        variables, args = args[0], args[1:]
    else:

        def initialise() -> Any:
            return jax.jit(lambda: model.init(jax.random.key(0), *args, **kwargs))()

        variables = sites.call_model(initialise, initialise)
    variables = jax.tree.map(jax.numpy.asarray, variables)
    mutable = False if "quant_stats" in variables else ["quant_stats"]
    weights = variables.get("params", {})
    return lambda: model.apply(variables, *args, **kwargs, mutable=mutable), weights, args


def _float_weights(reference: Any) -> list[Array]:
    if isinstance(reference, nnx.Module):
        reference = nnx.state(reference, nnx.Param)
    elif isinstance(reference, nn.Module) and reference.scope is not None:
        reference = reference.variables
    elif not isinstance(reference, Mapping):
        raise Refusal("the reference must be an NNX module, a bound Linen module or its variables")
    arrays = [np.asarray(x) for x in jax.tree.leaves(reference)]
    return [x for x in arrays if x.ndim > 1 and is_float(x.dtype)]


def _is_quantized(x: Any) -> bool:
    return isinstance(x, qarray.QArray)


def _unboxed(x: Any) -> Any:
    return qconfig.flax_util.unbox(x)


def _format(qtype: Any) -> str:
    return qtype if isinstance(qtype, str) else np.dtype(qtype).name


def _plain(format: str) -> str:
    """The format of a microscaled one's elements."""
    return _MICROSCALED.get(format, format.removeprefix("mx"))


def _grid(quantized: Any) -> Grid:
    format = _plain(_format(quantized.qtype or quantized.qvalue.dtype))
    return Grid.of(format, quantized.qvalue.shape, quantized.scale, quantized.zero_point)


def _place() -> str:
    try:
        return "/".join(map(str, qconfig.flax_util.get_current_module_path()))
    except (ValueError, AttributeError):
        return ""


class _Tracer:
    """The ODML providers round tensors and then run JAX's own products. The others replace each
    product with one of their own, which is recorded as a whole."""

    def __init__(self, trace: Trace):
        self.trace = trace
        self.recorder = Recorder(trace, _place, interception.disable_interceptions, self._on_layer)
        self._rule: Any = None  # The one that Qwix looked up last.
        self._is_in_odml_product = False
        self._has_tags = False
        self._inside_jit: list[tuple[Layer, str]] = []
        self._made: list[tuple[Any, Any]] = []  # Float arrays, and what Qwix just made of them.

    def run(self, call: Callable[[], Any]) -> None:
        with contextlib.ExitStack() as stack:
            for patch in (*self._patches(), self.recorder.recording()):
                stack.enter_context(patch)
            call()
        if self._inside_jit:
            qwix_caches.check(call, self.trace, self._inside_jit)
        if self._has_tags:
            for value, array in self.recorder.arrays.items():
                self._read_tags(value, array)

    def _patches(self) -> Iterator[Any]:
        yield patched(qconfig.QuantizationProvider, "_get_current_rule_and_op_id", self._on_rule)
        yield patched(qarray, "quantize_with_scale_zero_point", self._on_quantize)
        yield patched(odml_ops.DotEinsumConv, "__call__", self._on_odml_product)
        for provider in (qwix.OdmlQatProvider, qwix.OdmlConversionProvider):
            yield patched(provider, "_fake_quant", self._on_fake_quant)
        for provider in {*qwix.PtqProvider.__mro__, qwix.QtProvider}:
            for name in _PRODUCTS.keys() & vars(provider).keys():
                yield patched(provider, name, lambda *a, _op=name, **k: self._on_product(_op, a, k))

    def _read_tags(self, value: Value, array: Any) -> None:
        tags = tags_of(array) if isinstance(array, jax.Array) else {}
        names = {"weight_name": "weight", "is_activation": "activation", "fixed_range": "range"}
        own = {ours: tags[theirs] for theirs, ours in names.items() if theirs in tags}
        value.tags = own if value.op else value.tags | own
        if "range" in own and array.size:
            value.tags["range"] = tuple(own["range"])  # type: ignore[arg-type]
            value.extremes = float(floats(array).min()), float(floats(array).max())

    def _on_rule(self, original: Any, *args: Any, **kwargs: Any) -> Any:
        found = original(*args, **kwargs)
        self._rule = found[0]
        return found

    def _on_quantize(self, original: Any, array: Any, *args: Any, **kwargs: Any) -> Any:
        quantized = original(array, *args, **kwargs)
        self._made.append((array, quantized))
        return quantized

    def _is_traced(self, *trees: Any) -> bool:
        """Tracers under scan or remat are met again as one op, but those under vmap are not."""
        tracers = [x for x in jax.tree.leaves(trees) if isinstance(x, jax.core.Tracer)]
        for kind in {type(x).__name__ for x in tracers}:
            if "Jaxpr" not in kind:
                self.trace.doubt(f"quantizing under a transformation ({kind}) is not understood")
        return bool(tracers)

    def _on_fake_quant(
        self, original: Any, provider: Any, array: Any, how: Any, stat: Any = None
    ) -> Any:
        if self.recorder.is_paused or self._is_traced(array):
            return original(provider, array, how, stat)
        self._has_tags, self._made = True, []
        with self.recorder.paused():
            result = original(provider, array, how, stat)
        if self._is_traced(result):
            return result
        quantized = self._made[-1][1]
        if isinstance(quantized.scale, jax.core.Tracer):  # Conversion traces a dynamic range.
            quantized = self.recorder.unseen(qarray.quantize)(array, how)
        source, grid = self.recorder.value(array), _grid(quantized)
        grid.is_dynamic = stat is None and source.varies
        value = self.recorder.add("fake_quant", result, [source])
        value.is_understood = True
        value.quantized = self.trace.quantize(source, value, array, result, grid)
        return result

    def _on_odml_product(self, original: Any, *args: Any, **kwargs: Any) -> Any:
        before, self._is_in_odml_product = self._is_in_odml_product, True
        self._has_tags = True
        try:
            return original(*args, **kwargs)
        finally:
            self._is_in_odml_product = before

    def _on_layer(self, layer: Layer) -> None:
        rule: Any = self._rule if self._is_in_odml_product else None
        for operand in layer.operands if rule else []:
            is_tagged = any("is_activation" in self._tags(x) for x in operand.route)
            if operand.is_float_weight and rule.weight_qtype:
                operand.unmet_rule = _asking(rule, rule.weight_qtype)
            elif (
                operand.value.varies and not operand.how and not is_tagged and rule.act_static_scale
            ):
                operand.unmet_rule = _asking(rule, rule.act_qtype)
            elif not operand.how and self._tags(operand.value).get("fq_array"):
                self._note_inherited(operand)

    def _tags(self, value: Value) -> Any:
        array = self.recorder.arrays[value]
        return tags_of(array) if isinstance(array, jax.Array) else {}

    def _note_inherited(self, operand: Operand) -> None:
        self.trace.notes.append(
            f"{operand.value.name} is listed as float, though Qwix takes it to keep the grid of "
            "its input, as after pooling"
        )

    def _on_product(self, op: str, all_args: Any, kwargs: Any) -> Any:
        original, provider, *args = all_args
        function, places = _PRODUCTS[op]
        if self.recorder.is_paused or len(args) <= places[1] or self._is_traced(args):
            return original(provider, *args, **kwargs)
        if op == "einsum" and len(args) != 3:
            return original(provider, *args, **kwargs)
        self._made = []
        with self.recorder.paused():
            result = original(provider, *args, **kwargs)
        if self._is_traced(result):
            return result
        rule: Any = self._rule if self._rule and self._rule.weight_qtype else None
        given = [_unboxed(getattr(args[place], "array", args[place])) for place in places]
        inputs = [self.recorder.value(x.qvalue if _is_quantized(x) else x) for x in given]
        value = self.recorder.add(op, result, inputs)
        operands = [self._operand(x, it, value, rule) for x, it in zip(given, inputs, strict=True)]
        is_training = isinstance(provider, qwix.QtProvider)
        for operand in operands if rule else []:
            if operand.value.role == "weight" and not operand.route[0].op:
                # After training a weight is stored as codes, and not quantized on each call.
                grid = operand.how.grid if operand.how else None
                is_stored = not is_float(operand.value.dtype)
                wanted = _format(rule.weight_qtype)
                if not is_stored and not (is_training and grid and grid.format == _plain(wanted)):
                    operand.unmet_rule = _asking(rule, wanted)

        def apply(arrays: list[Array]) -> Array:
            own = [dict(zip(places, arrays, strict=True)).get(i, x) for i, x in enumerate(args)]
            return floats(function(*own, **kwargs))

        name = _place() or op
        layer = self.trace.layer(name, value, operands, self.recorder.unseen(apply), floats(result))
        if rule and (enclosing := qwix_caches.enclosing_function()):
            self._inside_jit.append((layer, enclosing))
        return result

    def _operand(self, given: Any, source: Value, product: Value, rule: Any) -> Operand:
        if _is_quantized(given):
            grid, codes = _grid(given), floats(given.qvalue)
            how = self.trace.dequantize(source, product, codes, grid)
            return Operand(source, grid.decode(codes), how)
        exact = floats(given)
        for place, (array, quantized) in enumerate(self._made):
            if array is given or (array.shape == given.shape and np.array_equal(array, given)):
                del self._made[place]
                grid = _grid(quantized)
                grid.is_dynamic = source.varies and not rule.act_static_scale
                rounded = grid.decode(quantized.qvalue)
                return Operand(
                    source, rounded, self.trace.quantize(source, product, exact, rounded, grid)
                )
        if any(measuring.rms(floats(array)) == measuring.rms(exact) for array, _ in self._made):
            self.trace.doubt(f"how {product.name} quantizes {source.name} is not understood")
        return Operand(source, exact)


def _asking(rule: Any, qtype: Any) -> str:
    return f"the rule for {rule.module_path!r} asks for {_format(qtype)}"
