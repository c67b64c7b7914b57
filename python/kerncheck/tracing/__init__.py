"""Turns a reference written in NumPy, PyTorch or JAX into a spec."""

import math
import random
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

import numpy as np

from kerncheck.arrays import FRAMEWORKS
from kerncheck.tracing import ir
from kerncheck.tracing.casts import MANTISSA, is_optional
from kerncheck.tracing.composites import recognise
from kerncheck.tracing.elementwise import rebuild
from kerncheck.tracing.emit import emit
from kerncheck.tracing.ir import Value
from kerncheck.tracing.session import (
    MOST_GIANT_CONSTANTS,
    SESSION,
    Argument,
    Input,
    Session,
    Trace,
    Untraceable,
)

__all__ = ["Input", "Trace", "Untraceable", "trace"]


def _random_state() -> tuple[Any, ...]:
    state: Any = np.random.get_state()
    return random.getstate(), state[1].tobytes(), state[2:]


def _run(
    function: Callable[..., Any], arrays: str, arguments: Sequence[Argument]
) -> list[tuple[Value, str]]:
    front = import_module(f"{__name__}.{arrays}_front")
    inputs = {ir.tensor(given) for given in arguments if isinstance(given, Input)}
    state = _random_state()
    results: list[tuple[Value, str]] = front.run(function, arguments)
    if refusals := SESSION.get().refusals:
        raise refusals[0]
    if _random_state() != state:
        raise Untraceable("The reference draws random numbers.")
    if not results:
        raise Untraceable("The reference returns no array.")
    if any(v.op == "input" and v not in inputs for v in ir.in_order(v for v, _ in results)):
        raise Untraceable("The reference keeps a tensor from an earlier call.")
    return results


def _without_last_rounding(v: Value, dtype: str) -> Value:
    if v.op in ir.MOVES:
        return rebuild(v, [_without_last_rounding(v.args[0], dtype)])
    return v.args[0] if is_optional(v) and v.options["to"] == dtype else v


def _write(
    results: Sequence[tuple[Value, str]],
    arguments: Sequence[Argument],
    names: Sequence[str],
    narrowest: str | None,
) -> Trace:
    dtypes = [given.dtype for given in arguments if isinstance(given, Input)]
    dtypes += [dtype for _, dtype in results]
    SESSION.get().expect(dtypes)
    floats = [MANTISSA[dtype] for dtype in (*dtypes, narrowest) if dtype in MANTISSA]
    least = min(floats, default=0) if narrowest else 0
    dropped: dict[str, None] = {}

    def drop_lossy(v: Value, args: list[Value]) -> Value:
        if is_optional(v) and MANTISSA[v.options["to"]] < least:
            dropped[v.options["to"]] = None
            return args[0]
        return rebuild(v, args)

    values = ir.rewrite([_without_last_rounding(*result) for result in results], drop_lossy)
    spec, constants = emit(recognise(values), names, wide="f64" in dtypes)
    outputs = [
        Input(name, v.shape, dtype) for name, (v, dtype) in zip(names, results, strict=False)
    ]
    return Trace(spec, constants, outputs, list(dropped))


def trace(
    function: Callable[..., Any],
    arrays: str,
    arguments: Sequence[Argument],
    output_names: Sequence[str],
    narrowest: str | None = None,
) -> Trace:
    """The spec of `function` for these shapes and dtypes, or Untraceable.

    With `narrowest`, a rounding to fewer bits than that dtype and every floating-point tensor has
    is left out of the spec, and listed in `dropped_casts`.
    """
    if arrays not in FRAMEWORKS:
        raise ValueError(f"arrays must be one of {', '.join(FRAMEWORKS)}, not {arrays!r}")
    elements = sum(math.prod(given.shape) for given in arguments if isinstance(given, Input))
    session = Session(is_giant=elements > 4 * MOST_GIANT_CONSTANTS)
    if session.is_giant and arrays != "torch":
        raise Untraceable("Only a PyTorch reference can be traced at such sizes.")
    session.expect(given.dtype for given in arguments if isinstance(given, Input))
    token = SESSION.set(session)
    try:
        with np.errstate(all="ignore"):
            results = _run(function, arrays, arguments)
            if len(results) <= len(output_names):
                return _write(results, arguments, output_names, narrowest)
    except Untraceable:
        raise
    except Exception as error:
        # NumPy wraps what an array's methods raise.
        if session.refusals:
            raise session.refusals[0] from error
        reason = str(error).strip().partition("\n")[0].rstrip(".")
        raise Untraceable(f"Tracing raised {type(error).__name__}: {reason}.") from error
    finally:
        SESSION.reset(token)
    raise ValueError(
        f"the reference returns {len(results)} arrays, but there are {len(output_names)} outputs"
    )
