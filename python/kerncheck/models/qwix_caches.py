"""Qwix's training provider does not replace functions such as `jnp.dot`, but the `lax.dot_general`
inside them. JAX traces such a function once for each shape. If it did so for a float model, the
quantized model gets that trace too, and silently stays float. A recorded run has no such cache, so
this is looked for apart."""

import sys
from collections.abc import Callable
from typing import Any

import jax
from jax._src import core

from .grid import is_code, is_float
from .trace import Layer, Trace


def enclosing_function() -> str:
    """The jitted function of `jax.numpy` that is running, if there is one."""
    frame: Any = sys._getframe()
    name = ""
    while frame:
        if frame.f_code.co_filename.endswith("jax/_src/numpy/tensor_contractions.py"):
            name = frame.f_code.co_name
        frame = frame.f_back
    return name


def _casts_to_codes(jaxpr: Any) -> int:
    count = 0
    for call in jaxpr.eqns:
        if call.primitive.name == "convert_element_type":
            count += is_float(call.invars[0].aval.dtype) and is_code(call.outvars[0].aval.dtype)
        inner = sum(map(_casts_to_codes, core.jaxprs_in_params(call.params)))
        count += inner * (call.params["length"] if call.primitive.name == "scan" else 1)
    return count


def check(call: Callable[[], Any], trace: Trace, inside: list[tuple[Layer, str]]) -> None:
    """`inside` has each quantized layer that ran in such a function, with the function's name."""
    real = _casts_to_codes(jax.make_jaxpr(lambda: call())().jaxpr)
    with jax.disable_jit():
        meant = _casts_to_codes(jax.make_jaxpr(lambda: call())().jaxpr)
    if real >= meant:
        return

    def rounded(layers: list[Layer]) -> int:
        operands = [x for layer in layers for x in layer.operands]
        return sum(bool(x.how) and is_float(x.value.dtype) for x in operands)

    if (meant - real) * rounded(trace.layers) < meant * rounded([layer for layer, _ in inside]):
        names = ", ".join(layer.name for layer, _ in inside)
        trace.doubt(f"JAX has cached a float trace for some of these layers: {names}")
        return
    for layer, function in inside:
        layer.error = layer.predicted = layer.clipped = 0
        for operand in layer.operands:
            if operand.quantized and (operand.value.role == "weight" or _has_no_weight(layer)):
                operand.unmet_rule = (
                    f"its rule asks for {operand.quantized.grid.format}: JAX reuses a float trace "
                    f"of jnp.{function}, which lax.dot_general or jnp.einsum would avoid"
                )
            operand.quantized = None


def _has_no_weight(layer: Layer) -> bool:
    return all(x.value.role != "weight" for x in layer.operands)
