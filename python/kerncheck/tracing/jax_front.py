"""Traces a JAX function, by reading the jaxpr that JAX makes of it."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext, suppress
from typing import Any

import jax
import numpy as np

from kerncheck.arrays import numpy_dtype
from kerncheck.tracing import casts, ir, jax_ops, movement
from kerncheck.tracing.elementwise import apply
from kerncheck.tracing.ir import Value
from kerncheck.tracing.session import Argument, Input, Untraceable, listed, unsupported

_CALLS = {"jit", "pjit", "closed_call", "core_call", "remat", "remat2", "checkpoint"}
_CALLS |= {"custom_jvp_call", "custom_vjp_call", "custom_vjp_call_jaxpr"}


def _callee(equation: Any) -> Any:
    params = equation.params
    return next(params[key] for key in ("jaxpr", "call_jaxpr", "fun_jaxpr") if key in params)


def _is_literal(atom: Any) -> bool:
    return hasattr(atom, "val")


def _literals(jaxpr: Any) -> Iterator[float]:
    for equation in getattr(jaxpr, "jaxpr", jaxpr).eqns:
        for atom in equation.invars:
            if _is_literal(atom) and atom.aval.dtype == np.float32 and not atom.aval.shape:
                yield _as_written(float(atom.val))
        if equation.primitive.name in (*_CALLS, "scan"):
            yield from _literals(_callee(equation))
        for branch in equation.params.get("branches", ()):
            yield from _literals(branch)


def _as_written(value: float) -> float:
    """The shortest decimal that rounds to a float32, unless it has few bits and so was exact."""
    if not np.isfinite(value) or value.is_integer() or (np.frexp(value)[0] * 2**16).is_integer():
        return value
    return float(str(np.float32(value)))


def _is_implied(equation: Any) -> bool:
    """Whether a cast is the one with which a reduction returns to its operand's dtype."""
    frames = getattr(equation.source_info.traceback, "frames", ())
    return any(frame.file_name.endswith("jax/_src/numpy/reductions.py") for frame in frames)


class _Reader:
    """Makes the jaxpr of one function, and translates its equations into traced values."""

    def __init__(self, function: Callable[..., Any], arguments: Sequence[Argument]) -> None:
        self._function = function
        self._arguments = arguments
        self.inputs = [x for x in arguments if isinstance(x, Input)]
        self._exact = any(x.dtype == "f64" for x in self.inputs)
        self._unrounded: set[float] | None = None

    def jaxpr(self, dtypes: Sequence[str]) -> Any:
        def of_tensors(*tensors: Any) -> list[Any]:
            rest = iter(tensors)
            args = [next(rest) if isinstance(x, Input) else x for x in self._arguments]
            results = listed(self._function(*args))
            if not all(hasattr(x, "dtype") for x in results):
                raise Untraceable("The reference returns something other than arrays.")
            return results

        pairs = zip(self.inputs, dtypes, strict=True)
        shapes = [jax.ShapeDtypeStruct(x.shape, numpy_dtype(dtype)) for x, dtype in pairs]
        with jax.enable_x64(True) if any(d.endswith("64") for d in dtypes) else nullcontext():
            return jax.make_jaxpr(of_tensors)(*shapes)

    def _before_rounding(self, value: float, dtype: str) -> float:
        """JAX rounds a number to its tensor's dtype at once; a float32 trace shows what it was."""
        if self._unrounded is None:
            self._unrounded = set()
            wide = ["f32" if x.dtype in casts.HALVES else x.dtype for x in self.inputs]
            with suppress(Exception):
                self._unrounded = set(_literals(self.jaxpr(wide)))
        kind = numpy_dtype(dtype).type
        sources = [x for x in self._unrounded if float(kind(x)) == value]
        if len(sources) > 1 and value:
            raise Untraceable(f"The reference has numbers that {dtype} cannot tell apart.")
        return sources[0] if len(sources) == 1 and sources[0] != value else value

    def _constant(self, data: Any, aval: Any) -> Value:
        dtype = casts.name_of(aval.dtype)
        data = np.asarray(data).astype(aval.dtype)
        if data.ndim or dtype not in casts.MANTISSA:
            return ir.constant(data)
        value = float(data)
        if dtype in casts.HALVES and np.isfinite(value):
            return casts.scalar(self._before_rounding(value, dtype), dtype)
        return ir.constant(_as_written(value) if dtype == "f32" and not self._exact else value)

    def read(self, closed: Any, args: Sequence[Value]) -> list[Value]:
        jaxpr = getattr(closed, "jaxpr", closed)
        values = dict(zip(jaxpr.invars, args, strict=True))
        for var, data in zip(jaxpr.constvars, getattr(closed, "consts", ()), strict=True):
            values[var] = self._constant(data, var.aval)

        def value(atom: Any) -> Value:
            return self._constant(atom.val, atom.aval) if _is_literal(atom) else values[atom]

        for equation in jaxpr.eqns:
            results = self._equation(equation, [value(atom) for atom in equation.invars])
            values.update(zip(equation.outvars, results, strict=True))
        return [value(atom) for atom in jaxpr.outvars]

    def _scan(self, params: Any, args: list[Value]) -> list[Value]:
        """Unrolls the loop."""
        fixed, carried = params["num_consts"], params["num_carry"]
        carry, sliced = args[fixed : fixed + carried], args[fixed + carried :]
        order = -1 if params["reverse"] else 1
        steps = []
        for i in range(params["length"])[::order]:
            slices = [movement.select(x, 0, i) for x in sliced]
            results = self.read(params["jaxpr"], [*args[:fixed], *carry, *slices])
            carry = results[:carried]
            steps.append(results[carried:])
        if not steps:
            raise unsupported("a scan of no steps")
        return [*carry, *(movement.stack(ys, 0) for ys in zip(*steps[::order], strict=True))]

    def _cond(self, branches: Sequence[Any], which: Value, *args: Value) -> list[Value]:
        results = self.read(branches[0], args)
        for i, branch in enumerate(branches[1:], 1):
            taken = apply("eq", which, i)
            pairs = zip(self.read(branch, args), results, strict=True)
            results = [apply("where", taken, own, earlier) for own, earlier in pairs]
        return results

    def _equation(self, equation: Any, args: list[Value]) -> list[Value]:
        name = equation.primitive.name
        if name in _CALLS:
            return self.read(_callee(equation), args)
        if name == "scan":
            return self._scan(equation.params, args)
        if name == "cond":
            return self._cond(equation.params["branches"], *args)
        if name.startswith(("random_", "rng_", "threefry")):
            raise Untraceable("The reference draws random numbers.")
        if name not in jax_ops.RULES:
            raise unsupported(f"JAX's {name}")
        sources = [casts.name_of(atom.aval.dtype) for atom in equation.invars]
        dtypes = [casts.name_of(var.aval.dtype) for var in equation.outvars]
        shapes = [tuple(var.aval.shape) for var in equation.outvars]
        params = defaultdict(lambda: None, equation.params)
        step = jax_ops.Step(params, shapes[0], dtypes[0], sources)
        results = listed(jax_ops.RULES[name](step, *args))
        if [v.shape for v in results] != shapes:
            raise unsupported(f"this form of JAX's {name}")
        if name != "convert_element_type":
            return [casts.settled(v, dtype) for v, dtype in zip(results, dtypes, strict=True)]
        reduced = ir.unmoved(args[0]).op in ("sum", "div", "where")
        stored = dtypes[0] in casts.HALVES and any(x.dtype == dtypes[0] for x in self.inputs)
        return args if reduced and stored and _is_implied(equation) else results


def run(function: Callable[..., Any], arguments: Sequence[Argument]) -> list[tuple[Value, str]]:
    reader = _Reader(function, arguments)
    closed = reader.jaxpr([x.dtype for x in reader.inputs])
    results = reader.read(closed, [ir.tensor(x) for x in reader.inputs])
    dtypes = [casts.name_of(aval.dtype) for aval in closed.out_avals]
    return list(zip(results, dtypes, strict=True))
