"""The `qwix` target. It reads the tags that Qwix's ODML provider keeps beside each array."""

import contextlib
import io
from collections.abc import Iterator
from typing import Any

import jax
import qwix
from flax import linen as nn
from jax._src.core import Primitive
from qwix._src import aux_data

from .. import wire
from ..functions import describe_error
from ..wire import Head
from . import qwix_scripts
from .adapter import Adapter, Namespace, mode, one_line, refusal, tag
from .jax_arithmetic import ARITHMETIC
from .jax_contexts import CONTEXTS, IMPORTS
from .jax_movement import MOVEMENT
from .program import Program, Step
from .trail import Call, Tags, at_fault, tagging

_COMPUTING = "tanh softmax matmul add mul neg exp relu maximum sum"
_GRAPHS_PER_CACHE = 2000


def tags_of(value: Any) -> Tags:
    found = {name: aux_data.get(value, name, None) for name in ("weight_name", "fixed_range")}
    for name in ("is_activation", "fq_rule", "allow_fusion"):
        found[name] = bool(aux_data.get(value, name, None))
    # Otherwise this holds a quantized twin, which says nothing about the array itself.
    found["fq_array"] = isinstance(aux_data.get(value, "fq_array", None), str) and "self"
    return {name: given for name, given in found.items() if given}


def _is_data(value: Any) -> bool:
    return isinstance(value, jax.Array) and jax.numpy.issubdtype(value.dtype, jax.numpy.floating)


@contextlib.contextmanager
def _recording() -> Iterator[list[tuple[str, Any, Any]]]:
    bound: list[tuple[str, Any, Any]] = []
    bind = Primitive.bind

    def record(primitive: Any, *args: Any, **params: Any) -> Any:
        result = bind(primitive, *args, **params)
        bound.append((primitive.name, args, jax.tree.leaves(result)))
        return result

    Primitive.bind = record
    try:
        yield bound
    finally:
        Primitive.bind = bind


class Qwix(Adapter):
    """Runs a graph as a Flax model that Qwix quantizes, and reports each step's tags to the core,
    which decides whether one was lost or is untrue."""

    family = "tags"
    packages = ("qwix", "flax", "jax")
    spellings = MOVEMENT | {op: ARITHMETIC[op] for op in _COMPUTING.split()}
    dtypes = "f32 bf16"
    # Tracing is many times quicker than the others, which compile.
    modes = [mode("traced", 150), mode("eager"), mode("converted", 8)]
    contexts = CONTEXTS
    sources = ("tanh", "softmax", "matmul")
    most_ops = 5
    tags = [
        tag(
            "weight_name",
            "name",
            "the weight silently stays float",
            "conversion takes its scale from values that it does not hold",
        ),
        tag("is_activation", "intent", "the model is refused, or is left float from here on"),
        tag("fq_rule", "intent", "the value is not quantized as its rule asks"),
        tag(
            "fixed_range",
            "range",
            "the value is calibrated, where the converter needs the fixed range",
            "values outside that range are silently clipped",
        ),
        tag("allow_fusion", "intent", "a quantization is put between two ops that should fuse"),
        tag("fq_array", "quantized", if_untrue="float values pass for quantized ones"),
    ]
    _graphs = 0

    def __init__(self) -> None:
        jax.config.update("jax_platforms", "cpu")

    def spell(self, step: Step) -> list[str]:
        # Qwix takes every einsum for a product of two operands.
        found = super().spell(step)
        return [name for name in found if (step.op, name) != ("transpose", "jnp.einsum")]

    def run(self, program: Program) -> bytes:
        self._graphs += 1
        if self._graphs % _GRAPHS_PER_CACHE == 0:
            jax.clear_caches()
        try:
            taggings = self._observe(program)
            if program.mode == "converted" and (defect := self._convert(program)):
                return wire.pack(defect)
        except Exception as error:
            return refusal(error)
        return wire.pack({"taggings": taggings})

    def _observe(self, program: Program) -> list[Head]:
        namespace: Namespace = {}
        exec("\n".join([IMPORTS, *self.helpers(program)]), namespace)
        given = {str(x): jax.device_put(x.values) for x in program.steps if x.leaf}
        taggings: list[Head] = []

        def forward(module: Any, inputs: Namespace) -> None:
            for step in program.steps:
                name = str(step)
                if step.leaf == "weight":
                    namespace[name] = module.param(name, lambda _, name=name: given[name])
                elif step.leaf:
                    namespace[name] = (given | inputs)[name]
                else:
                    before = [tags_of(namespace[str(x)]) for x in step.inputs if x.is_float]
                    namespace[name] = eval(self.expression(step), namespace)
                # At once, since later ops change them.
                tags = tags_of(namespace[name])
                is_plain = step.leaf or all(other == tags for other in before)
                taggings.append(tagging(tags) if is_plain else self._explain(step, tags, namespace))

        class Model(nn.Module):
            """The graph as a Flax module, which is the form that Qwix quantizes."""

            @nn.compact
            def __call__(self, inputs: Namespace) -> None:
                forward(self, inputs)

        rule = qwix.QuantizationRule(weight_qtype="int8", act_qtype="int8", act_batch_axes=())
        model = qwix.quantize_model(Model(), qwix.OdmlQatProvider([rule], strict=False))
        inputs, weights = (
            {str(x): given[str(x)] for x in program.leaves(k)} for k in ("input", "weight")
        )

        def apply(weights: Namespace, inputs: Namespace) -> None:
            model.apply({"params": weights}, inputs, mutable="quant_stats")

        if program.mode == "eager":
            apply(weights, inputs)
        else:
            jax.eval_shape(apply, weights, inputs)
        return taggings

    def _explain(self, step: Step, tags: Tags, namespace: Namespace) -> Head:
        """Runs the op again with no context, to see its primitives, and then on bare inputs."""
        with _recording() as bound:
            again = eval(self.plain(step), namespace)
        values = [again, *(x for _, args, results in bound for x in (*args, *results))]
        marks = {id(x): tags_of(x) for x in values if _is_data(x)}
        trail = [
            Call(name, [marks[id(x)] for x in args if _is_data(x)], marks[id(result)])
            for name, args, results in bound
            for result in filter(_is_data, results)
        ]
        plain = marks[id(again)]
        blame = {}
        for name in (known["name"] for known in self.tags):
            if step.context and (name in plain) != (name in tags):
                blame[name] = step.context
            elif call := at_fault(trail, plain, name):
                blame[name] = call.name
        bare = {str(x): _bare(namespace[str(x)]) for x in step.inputs if x.is_float}
        ways = dict.fromkeys(
            [self.plain(step), self.expression(step)] if step.op in MOVEMENT else []
        )
        quantizes = any("fq_rule" in tags_of(eval(way, namespace | bare)) for way in ways)
        return tagging(tags, blame, quantizes)

    def _convert(self, program: Program) -> Head | None:
        """Compares the converted model with the trained one. Only values that were merely moved are
        compared, since arithmetic magnifies a code that was rounded the other way."""
        step = qwix_scripts.last_moved(program)
        if not step:
            return None
        shows, printed = _execute(
            "\n".join(["import sys", *qwix_scripts.conversion(self, program, step)])
        )
        summary = f"the converted model does not compute what the trained one did ({printed})"
        return (
            {"defect": "wrong-value", "summary": summary, "culprit": "conversion"}
            if shows
            else None
        )

    def demonstration(self, program: Program, evidence: Head, data: memoryview) -> list[str]:
        return qwix_scripts.demonstration(self, program, evidence)

    def confirm(self, text: str) -> tuple[bool, str]:
        """Runs a finding's script in this process, since importing Qwix again would take longer
        than the search did."""
        if "CHILD" in text:
            return super().confirm(text)
        try:
            return _execute(text)
        except Exception as error:
            return False, describe_error(error)


def _bare(value: Any) -> Any:
    copy = jax.lax.optimization_barrier(value)
    aux_data.clear(copy)
    if "is_activation" in tags_of(value):
        aux_data.set(copy, "is_activation", True)
    return copy


def _execute(script: str) -> tuple[bool, str]:
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        try:
            exec(script, {"__name__": "__main__"})
        except SystemExit as stop:
            return bool(stop.code), one_line(printed.getvalue())
    return False, ""
