"""Ops that only move elements, in terms of the few that a spec has."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from kerncheck.tracing import ir
from kerncheck.tracing.ir import Value, axis_of, broadcast, replaced, reshape


def as_tuple(x: Any) -> tuple[int, ...]:
    return tuple(map(int, x)) if isinstance(x, Sequence) or np.ndim(x) else (int(x),)


def unsqueeze(x: Value, axis: int) -> Value:
    axis = axis_of(x, axis, 1)
    return reshape(x, (*x.shape[:axis], 1, *x.shape[axis:]))


def squeeze(x: Value, axes: Iterable[int]) -> Value:
    gone = {axis_of(x, axis) for axis in axes}
    return reshape(x, [n for axis, n in enumerate(x.shape) if axis not in gone])


def swap(x: Value, a: int = -1, b: int = -2) -> Value:
    a, b = axis_of(x, a), axis_of(x, b)
    return ir.transpose(x, [{a: b, b: a}.get(axis, axis) for axis in range(x.rank)])


def move(x: Value, source: Any, destination: Any) -> Value:
    sources, places = ([axis_of(x, a) for a in as_tuple(axes)] for axes in (source, destination))
    order = [axis for axis in range(x.rank) if axis not in sources]
    for place, axis in sorted(zip(places, sources, strict=True)):
        order.insert(place, axis)
    return ir.transpose(x, order)


def cut(x: Value, axis: int, start: Any = None, stop: Any = None, step: Any = None) -> Value:
    """A Python slice along one axis."""
    axis = axis_of(x, axis)
    picks = range(x.shape[axis])[start:stop:step]
    shape = replaced(x.shape, axis, len(picks))
    if picks == range(x.shape[axis]):
        return x
    if x.op == "empty" or not picks:
        return ir.node("empty", (), shape)
    inner = ir.unbroadcast(x)
    if x.op == "broadcast" and ir.with_rank(inner, x.rank).shape[axis] == 1:
        return broadcast(inner, shape)
    if (data := ir.known(x)) is not None:
        return ir.constant(data.take(picks, axis))
    if x.op == "slice" and x.options["axis"] == axis:
        picks, x = x.options["picks"][start:stop:step], x.args[0]
        return cut(x, axis, picks.start, picks.stop if picks.stop >= 0 else None, picks.step)
    if x.op == "concat" and x.options["axis"] != axis:
        return concat([cut(part, axis, start, stop, step) for part in x.args], x.options["axis"])
    if x.op == "concat" and picks.step == 1:
        offset, parts = 0, []
        for part in x.args:
            parts.append(cut(part, axis, max(picks.start - offset, 0), max(picks.stop - offset, 0)))
            offset += part.shape[axis]
        return concat(parts, axis)
    return ir.node("slice", [x], shape, axis=axis, picks=picks)


def select(x: Value, axis: int, index: int) -> Value:
    index = range(x.shape[axis])[index]
    return squeeze(cut(x, axis, index, index + 1), [axis])


def flip(x: Value, axes: Iterable[int]) -> Value:
    for axis in axes:
        x = cut(x, axis, step=-1)
    return x


def concat(parts: Sequence[Value], axis: int) -> Value:
    axis = axis_of(parts[0], axis)
    if len({replaced(part.shape, axis) for part in parts}) != 1:
        raise ValueError("the parts of a concatenation differ in shape")
    flat: list[Value] = []
    for part in parts:
        if part.shape[axis]:
            flat += part.args if part.op == "concat" and part.options["axis"] == axis else [part]
    if len(flat) <= 1:
        return (flat or parts)[0]
    data = [values for part in flat if (values := ir.known(part)) is not None]
    if len(data) == len(flat):
        return ir.constant(np.concatenate(data, axis))
    shape = replaced(parts[0].shape, axis, sum(part.shape[axis] for part in flat))
    return ir.node("concat", flat, shape, axis=axis)


def stack(parts: Sequence[Value], axis: int) -> Value:
    return concat([unsqueeze(part, axis) for part in parts], axis)


def split(x: Value, axis: int, sizes: Iterable[int]) -> list[Value]:
    ends = np.cumsum([0, *sizes]).tolist()
    return [cut(x, axis, ends[i], ends[i + 1]) for i in range(len(ends) - 1)]


def roll(x: Value, shifts: Any, axes: Any) -> Value:
    if axes is None:
        return reshape(roll(reshape(x, [-1]), shifts, 0), x.shape)
    for shift, axis in np.broadcast(shifts, axes):
        at = -int(shift) % max(x.shape[axis], 1)
        x = concat([cut(x, axis, at), cut(x, axis, 0, at)], axis)
    return x


def pad(x: Value, widths: Iterable[Sequence[int]], fill: Value) -> Value:
    """`widths` has a pair for each axis. A negative width removes elements."""
    for axis, pair in enumerate(widths):
        before, after = (broadcast(fill, replaced(x.shape, axis, max(n, 0))) for n in pair)
        x = concat([before, x, after], axis)
        x = cut(x, axis, max(-pair[0], 0), max(x.shape[axis] + min(pair[1], 0), 0))
    return x


def dilate(x: Value, steps: Sequence[int], fill: Value) -> Value:
    """Sets neighbours along each of the last axes `step` apart, with `fill` between them."""
    for axis, step in enumerate(steps, x.rank - len(steps)):
        n = x.shape[axis]
        if step > 1 and n > 1:
            gaps = broadcast(fill, replaced(x.shape, axis, n, step - 1))
            spread = concat([unsqueeze(x, axis + 1), gaps], axis + 1)
            x = cut(reshape(spread, replaced(x.shape, axis, n * step)), axis, 0, 1 - step)
    return x


def repeat(x: Value, count: int, axis: int | None, whole: bool = False) -> Value:
    """Repeats each element along an axis, or the whole run of them."""
    if axis is None:
        x, axis = reshape(x, [-1]), 0
    axis = axis_of(x, axis)
    n = x.shape[axis]
    spread = replaced(x.shape, axis, *((count, n) if whole else (n, count)))
    copies = broadcast(unsqueeze(x, axis + (not whole)), spread)
    return reshape(copies, replaced(x.shape, axis, n * count))


def tile(x: Value, counts: Sequence[int]) -> Value:
    x = ir.with_rank(x, len(counts))
    for axis, count in enumerate(counts, -len(counts)):
        x = repeat(x, count, axis, whole=True)
    return x


def merge(x: Value, axes: Sequence[int]) -> Value:
    """Makes the given axes into one, which comes last."""
    rest = [axis for axis in range(x.rank) if axis not in axes]
    shape = [*(x.shape[axis] for axis in rest), math.prod(x.shape[axis] for axis in axes)]
    return reshape(ir.transpose(x, [*rest, *axes]), shape)


def overwrite(x: Value, axis: int, start: int, part: Value) -> Value:
    return concat([cut(x, axis, 0, start), part, cut(x, axis, start + part.shape[axis])], axis)
