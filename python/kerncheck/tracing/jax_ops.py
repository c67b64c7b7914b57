"""What each JAX primitive computes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from kerncheck.tracing import (
    casts,
    elementwise,
    indexing,
    ir,
    jax_indexing,
    jax_windows,
    movement,
    rows,
    scans,
)
from kerncheck.tracing.elementwise import apply, number
from kerncheck.tracing.ir import Value
from kerncheck.tracing.jax_indexing import Step
from kerncheck.tracing.session import unsupported

__all__ = ["RULES", "Step"]

Rule = Callable[..., Any]


def _broadcast_in_dim(s: Step, x: Value) -> Value:
    sources = {place: axis for axis, place in enumerate(s.params["broadcast_dimensions"])}
    if x.rank:
        x = ir.arrange(x, [sources.get(place) for place in range(len(s.shape))])
    return ir.broadcast(x, s.shape)


def _reshape(s: Step, x: Value) -> Value:
    order = s.params["dimensions"]
    return ir.reshape(x if order is None else ir.transpose(x, order), s.shape)


def _slice(s: Step, x: Value) -> Value:
    steps = s.params["strides"] or [1] * x.rank
    for axis, key in enumerate(
        zip(s.params["start_indices"], s.params["limit_indices"], steps, strict=True)
    ):
        x = movement.cut(x, axis, *map(int, key))
    return x


def _pad(s: Step, x: Value, fill: Value) -> Value:
    config = s.params["padding_config"]
    x = movement.dilate(x, [int(between) + 1 for _, _, between in config], fill)
    return movement.pad(x, [(int(a), int(b)) for a, b, _ in config], fill)


def _iota(s: Step) -> Value:
    axis = s.params["dimension"]
    counts = casts.cast(ir.constant(np.arange(s.shape[axis])), "i64", s.dtype)
    return ir.broadcast(ir.reshape(counts, ir.replaced((1,) * len(s.shape), axis, -1)), s.shape)


def _idiom(condition: Value, yes: Value, no: Value) -> Value | None:
    """The function that jax.numpy spelt as this choice."""
    x = no.args[0] if no.args else no
    if no.op == "floor" and yes is apply("ceil", x):
        zeros = (ir.constant(0.0), ir.constant(0))
        return apply("trunc", x) if condition in [apply("lt", x, z) for z in zeros] else None
    if no.op == "fmod" and yes is apply("add", no, divisor := no.args[1]):
        for zero in (0.0, 0):
            differ = apply("ne", apply("lt", no, zero), apply("lt", divisor, zero))
            if condition is apply("logical_and", differ, apply("ne", no, zero)):
                return apply("remainder", *no.args)
    if yes.op == "add" and condition.op == "ne" and (b := number(yes.args[1])) is not None:
        difference = apply("sub", *yes.args)
        if np.isfinite(b) and condition.args == (difference, difference):
            return no if no is elementwise.logaddexp(*yes.args) else None
    return None


def _select(s: Step, which: Value, *cases: Value) -> Value:
    if len(cases) != 2:
        raise unsupported("a choice among more than two arrays")
    found = _idiom(which, cases[1], cases[0]) or apply("where", which, cases[1], cases[0])
    return ir.broadcast(found, s.shape)


def _sort(s: Step, keys: Value, *others: Value) -> list[Value]:
    axis = s.params["dimension"]
    if s.params["num_keys"] != 1:
        raise unsupported("a sort by several keys")
    # A descending argsort reverses the keys and their indices, which only reorders ties.
    if keys.op == "slice" and keys is movement.flip(keys.args[0], [axis]):
        keys, others = keys.args[0], tuple(movement.flip(x, [axis]) for x in others)
    values, order = rows.sort(keys, axis)
    counts = _iota(Step({"dimension": axis}, keys.shape, "i64", []))
    return [
        values,
        *(order if x is counts else indexing.take_along(x, order, axis) for x in others),
    ]


def _cumulative(scan: Callable[[Value, int], Value]) -> Rule:
    def rule(s: Step, x: Value) -> Value:
        flipped = [s.params["axis"]] if s.params["reverse"] else []
        return movement.flip(scan(movement.flip(x, flipped), s.params["axis"]), flipped)

    return rule


def _dot(s: Step, a: Value, b: Value) -> Value:
    inner, batch = s.params["dimension_numbers"]
    # A dot algorithm names the format that it rounds its operands to.
    algorithm = getattr(s.params["precision"], "name", "DEFAULT")
    exact = ("DEFAULT", "F32_F32_F32", "F64_F64_F64", f"{s.sources[0]}_{s.sources[1]}_F32".upper())
    if not isinstance(s.params["precision"], tuple | None) and algorithm not in exact:
        raise unsupported(f"the dot algorithm {s.params['precision']}")
    return rows.tensordot(a, b, inner[0], inner[1], [movement.as_tuple(x) for x in batch])


def _div(s: Step, a: Value, b: Value) -> Value:
    if s.dtype in casts.LIMITS:
        return elementwise.divide_whole(a, b, "trunc")
    return apply("div", a, b)


def _round(s: Step, x: Value) -> Value:
    return apply("round", x, **({} if s.params["rounding_method"] == 1 else {"ties": "away"}))


def _named(name: str) -> Rule:
    return lambda _, *args: elementwise.call(name, *args)


def _reduction(op: str) -> Rule:
    return lambda s, x: rows.reduce(op, x, s.params["axes"])


def _bitwise(op: str) -> Rule:
    return lambda s, *args: elementwise.bitwise(op, s.dtype, *args)


def _logical_shift(s: Step, x: Value, count: Value) -> Value:
    if casts.LIMITS[s.dtype][0] < 0:
        raise unsupported("a logical shift of a signed integer")
    return elementwise.call("right_shift", x, count)


def _arithmetic_shift(s: Step, x: Value, count: Value) -> Value:
    if casts.LIMITS[s.dtype][0] == 0:
        raise unsupported("an arithmetic shift of an unsigned integer")
    return elementwise.call("right_shift", x, count)


_SAME_NAME = (*elementwise.FUNCTIONS, *elementwise.STEPS, *elementwise.COMPARISONS)
_SAME_NAME += ("add", "sub", "mul", "neg", "abs", "square", "rsqrt", "erf", "erfc", "pow")
_SAME_NAME += tuple(elementwise.TRIGONOMETRY)
_RENAMED = {
    "add_any": "add",
    "max": "maximum",
    "min": "minimum",
    "rem": "fmod",
    "logistic": "sigmoid",
    "is_finite": "isfinite",
    "shift_left": "left_shift",
}
_REDUCTIONS = {"sum": "sum", "max": "max", "min": "min", "or": "any", "and": "all"}
_COPIES = ("copy", "copy_p", "stop_gradient", "name", "sharding_constraint")

RULES: dict[str, Rule] = {
    **jax_indexing.RULES,
    **jax_windows.RULES,
    **{name: _named(name) for name in _SAME_NAME},
    **{name: _named(op) for name, op in _RENAMED.items()},
    **{f"reduce_{name}": _reduction(op) for name, op in _REDUCTIONS.items()},
    **{op: _reduction(op) for op in ("argmax", "argmin")},
    **{op: _bitwise(op) for op in ("and", "or", "xor", "not")},
    **dict.fromkeys(_COPIES, lambda _, x: x),
    **dict.fromkeys(("device_put", "optimization_barrier"), lambda _, *args: args),
    "squeeze": lambda s, x: ir.reshape(x, s.shape),
    "reshape": _reshape,
    "convert_element_type": lambda s, x: casts.cast(x, s.sources[0], s.dtype),
    "div": _div,
    "round": _round,
    "integer_pow": lambda s, x: elementwise.power(x, ir.constant(s.params["y"])),
    "clamp": lambda _, low, x, high: elementwise.clamp(x, low, high),
    "shift_right_logical": _logical_shift,
    "shift_right_arithmetic": _arithmetic_shift,
    "select_n": _select,
    "broadcast_in_dim": _broadcast_in_dim,
    "transpose": lambda s, x: ir.transpose(x, s.params["permutation"]),
    "rev": lambda s, x: movement.flip(x, s.params["dimensions"]),
    "slice": _slice,
    "split": lambda s, x: movement.split(x, s.params["axis"], s.params["sizes"]),
    "concatenate": lambda s, *parts: movement.concat(parts, s.params["dimension"]),
    "stack": lambda s, *parts: movement.stack(parts, s.params["axis"]),
    "unstack": lambda s, x: [
        movement.select(x, s.params["axis"], i) for i in range(x.shape[s.params["axis"]])
    ],
    "tile": lambda s, x: movement.tile(x, s.params["reps"]),
    "pad": _pad,
    "iota": _iota,
    # Any value will do. The gradient of `cond` fills what the other branch saves with these.
    "empty2": lambda s: ir.broadcast(casts.scalar(0, s.dtype), s.shape),
    "cumsum": _cumulative(partial(rows.along, "cumsum")),
    "cumprod": _cumulative(partial(scans.running, "mul")),
    "cummax": _cumulative(partial(scans.running, "maximum")),
    "cummin": _cumulative(partial(scans.running, "minimum")),
    "cumlogsumexp": _cumulative(scans.running_logsumexp),
    "reduce_prod": lambda s, x: scans.product(x, s.params["axes"]),
    "sort": _sort,
    "top_k": lambda s, x: rows.topk(x, s.params.get("axis", -1), s.params["k"]),
    "dot_general": _dot,
}
