"""Traces a NumPy function by running it on arrays that hold no data, and defines what NumPy's
functions compute.

Each definition takes only the parameters that it understands, so that any other is a TypeError.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from kerncheck.arrays import numpy_dtype
from kerncheck.tracing import casts, elementwise, indexing, ir, movement, rows
from kerncheck.tracing.elementwise import apply
from kerncheck.tracing.ir import Value
from kerncheck.tracing.movement import as_tuple
from kerncheck.tracing.numpy_array import FUNCTIONS, Traced, computed, converted, probe, value, wrap
from kerncheck.tracing.session import Argument, Input, Untraceable, listed, unsupported


def _view(rule: Callable[..., Value]) -> Callable[..., Traced]:
    def function(a: Any, *args: Any, **options: Any) -> Traced:
        return Traced(rule(value(a), *args, **options), wrap(a).dtype, wrap(a))

    return function


def _copy(rule: Callable[..., Value]) -> Callable[..., Traced]:
    return lambda a, *args, **options: Traced(rule(value(a), *args, **options), wrap(a).dtype)


def _flat(x: Value, axis: int | None) -> tuple[Value, int]:
    return (ir.reshape(x, [-1]), 0) if axis is None else (x, axis)


def _operand(name: str, a: Any, dtype: Any) -> tuple[Value, Any]:
    """The operand of a reduction, and the dtype of its result."""
    if dtype is None:
        return value(a), getattr(np, name)(probe(a)).dtype
    if name != "sum" and casts.name_of(np.dtype(dtype)) not in casts.MANTISSA:
        raise unsupported(f"{name} in an integer dtype")
    return converted(a, dtype), np.dtype(dtype)


def _total(op: str, a: Any, axis: Any = None, dtype: Any = None, *, keepdims: Any = False) -> Any:
    x, dtype = _operand(op, a, dtype)
    return computed(rows.reduce(op, x, axis, keepdims), dtype)


def _search(op: str, a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return _total(op, a, axis, keepdims=keepdims)


def _var(
    a: Any, axis: Any = None, dtype: Any = None, *, ddof: Any = 0, keepdims: Any = False
) -> Any:
    x, dtype = _operand("var", a, dtype)
    return Traced(rows.variance(x, axis, ddof, keepdims), dtype)


def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Traced:
    if ord is not None and len(rows.axes_of(value(x), axis)) > 1:
        raise unsupported("a matrix norm")
    return Traced(rows.norm(value(x), ord, axis, keepdims), np.linalg.norm(probe(x)).dtype)


def _cumsum(a: Any, axis: int | None = None, dtype: Any = None) -> Traced:
    x, dtype = _operand("sum", a, dtype)
    return computed(rows.along("cumsum", *_flat(x, axis)), dtype)


def _sort(op: str, a: Any, axis: int | None = -1, kind: Any = None, *, stable: Any = None) -> Any:
    del kind, stable
    return Traced(rows.along(op, *_flat(value(a), axis)), np.intp if op == "argsort" else a.dtype)


def _where(condition: Any, x: Any, y: Any) -> Traced:
    dtype = np.where(True, probe(x), probe(y)).dtype
    branches = [converted(z, dtype) if type(z) is int else value(z, dtype) for z in (x, y)]
    return Traced(apply("where", converted(condition, bool), *branches), dtype)


def _clip(a: Any, a_min: Any = None, a_max: Any = None, **limits: Any) -> Traced:
    low, high = limits.pop("min", a_min), limits.pop("max", a_max)
    if limits:
        raise unsupported(f"clip with {min(limits)}")
    dtype = np.clip(probe(a), *(x if x is None else probe(x) for x in (low, high))).dtype
    bounds = (x if x is None else value(x, dtype) for x in (low, high))
    return Traced(elementwise.clamp(value(a, dtype), *bounds), dtype)


def _round(a: Any, decimals: int = 0) -> Traced:
    if decimals:
        raise unsupported("rounding to decimal places")
    return Traced(apply("round", value(a)), np.round(probe(a)).dtype)


def _joined(rule: Callable[[list[Value], int], Value], arrays: Any, axis: int = 0) -> Traced:
    dtype = np.concatenate([probe(wrap(x)) for x in arrays]).dtype
    return Traced(rule([value(x) for x in arrays], axis), dtype)


def _split(name: str, ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Any]:
    parts = getattr(np, name)(np.arange(ary.shape[axis]), indices_or_sections)
    keys = [slice(int(part[0]), int(part[-1]) + 1) if part.size else slice(0) for part in parts]
    return [ary[(slice(None),) * (axis % ary.ndim) + (key,)] for key in keys]


def _pad(array: Any, pad_width: Any, mode: str = "constant", *, constant_values: Any = 0) -> Traced:
    if mode != "constant" or np.ndim(constant_values):
        raise unsupported("padding with anything but one number")
    widths = np.broadcast_to(pad_width, (array.ndim, 2)).tolist()
    fill = converted(constant_values, array.dtype)
    return Traced(movement.pad(value(array), widths, fill), array.dtype)


def _repeat(x: Value, repeats: Any, axis: int | None = None) -> Value:
    [count] = as_tuple(repeats)
    return movement.repeat(x, count, axis)


def _squeeze(x: Value, axis: Any = None) -> Value:
    ones = [i for i, n in enumerate(x.shape) if n == 1]
    return movement.squeeze(x, ones if axis is None else as_tuple(axis))


def _expand_dims(x: Value, axis: Any) -> Value:
    return ir.reshape(x, np.expand_dims(np.broadcast_to(False, x.shape), axis).shape)


def _product(rule: Callable[..., Value], *operands: Any) -> Traced:
    dtype = np.dot(*(probe(wrap(x)) for x in (operands[0], operands[-1]))).dtype
    return computed(rule(*map(value, operands)), dtype)


def _dot(a: Value, b: Value) -> Value:
    if not a.rank or not b.rank:
        return apply("mul", a, b)
    return rows.matmul(a, b) if b.rank <= 2 else rows.tensordot(a, b, -1, -2)


def _tensordot(a: Any, b: Any, axes: Any = 2) -> Traced:
    left, right = (range(-axes, 0), range(axes)) if isinstance(axes, int) else axes
    return _product(lambda x, y: rows.tensordot(x, y, left, right), a, b)


def _einsum(equation: str, *operands: Any, optimize: Any = False) -> Traced:
    del optimize
    result = _product(lambda *args: rows.einsum(equation, args), *operands)
    is_view = len(operands) == 1
    return Traced(value(result), result.dtype, wrap(operands[0]) if is_view else None)


def _full_like(a: Any, fill_value: Any, dtype: Any = None, *, shape: Any = None) -> Traced:
    dtype = a.dtype if dtype is None else dtype
    shape = a.shape if shape is None else as_tuple(shape)
    if fill_value is None:
        return Traced(ir.node("empty", (), shape), dtype)
    return Traced(ir.broadcast(converted(fill_value, dtype), shape), dtype)


def _filled(fill: int | None) -> Callable[..., Traced]:
    return lambda a, dtype=None, *, shape=None: _full_like(a, fill, dtype, shape=shape)


def _take(x: Value, indices: Any, axis: int | None = None) -> Value:
    x, axis = _flat(x, axis)
    return indexing.gather(x, value(indices), axis)


def _put_along_axis(arr: Any, indices: Any, values: Any, axis: int) -> None:
    new = converted(values, wrap(arr).dtype)
    wrap(arr).cell.write(indexing.scatter_along("scatter", value(arr), value(indices), new, axis))


FUNCTIONS.update(
    {
        **{op: partial(_total, op) for op in ("sum", "mean")},
        **{op: partial(_search, op) for op in ("max", "min", "argmax", "argmin", "any", "all")},
        **{f"a{op}": partial(_search, op) for op in ("max", "min")},
        **{op: partial(_sort, op) for op in ("sort", "argsort")},
        **{name: partial(_split, name) for name in ("split", "array_split")},
        **dict.fromkeys(("round", "around"), _round),
        "var": _var,
        "std": lambda *args, **options: np.sqrt(_var(*args, **options)),
        "linalg.norm": _norm,
        "cumsum": _cumsum,
        "where": _where,
        "clip": _clip,
        "astype": lambda x, dtype, **options: x.astype(dtype, **options),
        "shape": lambda a: a.shape,
        "ndim": lambda a: a.ndim,
        "result_type": lambda *xs: np.result_type(
            *(getattr(x, "dtype", x) if isinstance(x, Traced) else x for x in xs)
        ),
        "copy": _copy(lambda x: x),
        "reshape": _view(lambda x, shape: ir.reshape(x, as_tuple(shape))),
        "ravel": _view(lambda x: ir.reshape(x, [-1])),
        "squeeze": _view(_squeeze),
        "expand_dims": _view(_expand_dims),
        "transpose": _view(
            lambda x, axes=None: ir.transpose(
                x, range(x.rank)[::-1] if axes is None else as_tuple(axes)
            )
        ),
        "matrix_transpose": _view(movement.swap),
        "swapaxes": _view(lambda x, axis1, axis2: movement.swap(x, axis1, axis2)),
        "moveaxis": _view(movement.move),
        "broadcast_to": _view(lambda x, shape: ir.broadcast(x, as_tuple(shape))),
        "flip": _view(lambda x, axis=None: movement.flip(x, rows.axes_of(x, axis))),
        "roll": _copy(lambda x, shift, axis=None: movement.roll(x, shift, axis)),
        "repeat": _copy(_repeat),
        "tile": _copy(lambda x, reps: movement.tile(x, as_tuple(reps))),
        "tril": _copy(lambda x, k=0: elementwise.triangle(x, k, upper=False)),
        "triu": _copy(lambda x, k=0: elementwise.triangle(x, k, upper=True)),
        "pad": _pad,
        "concatenate": partial(_joined, movement.concat),
        "stack": partial(_joined, movement.stack),
        "dot": lambda a, b: _product(_dot, a, b),
        "outer": lambda a, b: np.multiply(wrap(a).reshape(-1, 1), wrap(b).reshape(1, -1)),
        "tensordot": _tensordot,
        "einsum": _einsum,
        "full_like": _full_like,
        "zeros_like": _filled(0),
        "ones_like": _filled(1),
        "empty_like": _filled(None),
        "take": _copy(_take),
        "take_along_axis": _copy(
            lambda x, indices, axis=-1: indexing.take_along(x, value(indices), axis)
        ),
        "put_along_axis": _put_along_axis,
    }
)


def _once(function: Callable[..., Any], arguments: Sequence[Argument]) -> list[tuple[Value, str]]:
    args = [
        Traced(ir.tensor(x), numpy_dtype(x.dtype)) if isinstance(x, Input) else x for x in arguments
    ]
    results = listed(function(*args))
    if not all(isinstance(x, Traced | np.ndarray | np.generic) for x in results):
        raise Untraceable("The reference returns something other than arrays.")
    return [(value(x), casts.name_of(x.dtype)) for x in results]


def run(function: Callable[..., Any], arguments: Sequence[Argument]) -> list[tuple[Value, str]]:
    # Plain NumPy calls go unseen, so only a second run shows that a constant is random.
    results = _once(function, arguments)
    if _once(function, arguments) != results:
        raise Untraceable("The reference computes something else each time that it is called.")
    return results
