"""Gathers, scatters, and NumPy's subscripts in terms of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kerncheck.arrays import Array
from kerncheck.tracing import ir, movement
from kerncheck.tracing.elementwise import apply, rebuild
from kerncheck.tracing.ir import Value, broadcast, replaced, reshape
from kerncheck.tracing.session import unsupported


@dataclass(frozen=True)
class Mask:
    """Marks an item of a subscript as a boolean array. An unmarked Value holds integer indices."""

    value: Value


def plain(index: Value) -> Value:
    """An index without its casts between integers, which would hide that an input is an index."""
    if index.op in ir.MOVES:
        return rebuild(index, [plain(index.args[0])])
    if index.op == "cast" and ir.unmoved(index.args[0]).options.get("dtype", "f")[0] in "iu":
        return index.args[0]
    return index


def _checked(index: Value, extent: int) -> Value:
    data = ir.unbroadcast(index).data
    if data is not None and np.any((data < -extent) | (data >= extent)):
        raise unsupported("a constant index that is out of bounds")
    return plain(index)


def gather(x: Value, index: Value, axis: int) -> Value:
    axis = ir.axis_of(x, axis)
    index = _checked(index, x.shape[axis])
    shape = replaced(x.shape, axis, *index.shape)
    picks, data = ir.known(index), ir.known(x)
    if picks is not None and data is not None:
        return ir.constant(data.take(picks, axis))
    if picks is not None and picks.size == 1:
        return reshape(movement.select(x, axis, int(picks.item())), shape)
    return ir.node("gather", [x, index], shape, axis=axis)


def take_along(x: Value, index: Value, axis: int) -> Value:
    axis = ir.axis_of(x, axis)
    if x.rank == 0 or (x.rank, index.rank) == (1, 0):
        return gather(reshape(x, [-1]), index, 0)
    if x.rank != index.rank:
        raise ValueError("the indices differ in rank from the array")
    shape = np.broadcast_shapes(replaced(x.shape, axis, 1), index.shape)
    x = broadcast(x, replaced(shape, axis, x.shape[axis]))
    index = broadcast(_checked(index, x.shape[axis]), shape)
    picks, data = ir.known(index), ir.known(x)
    if picks is not None and data is not None:
        return ir.constant(np.take_along_axis(data, picks, axis))
    return ir.node("take_along", [x, index], shape, axis=axis)


def corner(x: Value, shape: ir.Shape, whole: int | None = None) -> Value:
    """The first elements of `x` that fill `shape`, but with all of the axis `whole`."""
    for axis, extent in enumerate(shape):
        x = x if axis == whole or not x.rank else movement.cut(x, axis, 0, extent)
    return x


def scatter_flat(op: str, x: Value, places: Value, updates: Value) -> Value:
    """`places` are positions in `x`, in row-major order."""
    if updates.rank > places.rank:
        updates = reshape(updates, updates.shape[updates.rank - places.rank :])
    return reshape(scatter(op, reshape(x, [-1]), places, updates, 0), x.shape)


def scatter_along(op: str, x: Value, index: Value, updates: Value, axis: int) -> Value:
    axis = ir.axis_of(x, axis)
    if x.rank == 0 or index.rank == 0:
        return scatter_flat(op, x, index, updates)
    if replaced(x.shape, axis) != replaced(index.shape, axis):
        places = take_along(corner(ir.numbered(x.shape), index.shape, axis), index, axis)
        return scatter_flat(op, x, places, updates)
    args = [x, _checked(index, x.shape[axis]), broadcast(updates, index.shape)]
    return ir.node(op, args, x.shape, axis=axis)


def scatter(op: str, x: Value, index: Value, updates: Value, axis: int) -> Value:
    """`updates` has the shape that `gather` would give."""
    axis = ir.axis_of(x, axis)
    updates = broadcast(updates, replaced(x.shape, axis, *index.shape))
    index = reshape(_checked(index, x.shape[axis]), [-1])
    updates = reshape(updates, replaced(x.shape, axis, *index.shape))
    return ir.node(op, [x, index, updates], x.shape, axis=axis)


def _counts_along(index: Value, extent: int) -> int | None:
    """The axis along which a constant index runs through 0 to extent - 1."""
    data, inner = ir.known(index), ir.with_rank(ir.unbroadcast(index), index.rank)
    axes = ir.long_axes(inner.shape)
    if data is None or len(axes) != 1 or inner.data is None:
        return None
    return axes[0] if np.array_equal(inner.data.ravel(), np.arange(extent)) else None


def _gather_flat(x: Value, indices: dict[int, Value]) -> Value:
    """Each index looks its offset up in a table, since arithmetic on it would hide its bounds."""
    places, stride = ir.constant(0), 1
    for axis in reversed(indices):
        offsets = gather(ir.constant(np.arange(x.shape[axis]) * stride), indices[axis], 0)
        places, stride = apply("add", places, offsets), stride * x.shape[axis]
    return gather(movement.move(movement.merge(x, list(indices)), -1, 0), places, 0)


def gather_many(x: Value, indices: dict[int, Value]) -> Value:
    """Indexes several axes at once. The indices' axes come first in the result."""
    shape = np.broadcast_shapes(*(index.shape for index in indices.values()))
    rest = [axis for axis in range(x.rank) if axis not in indices]
    traced = [axis for axis, index in indices.items() if ir.known(index) is None]
    if not traced:
        return _gather_flat(x, indices)
    # One traced index, beside others that only count, is a take_along.
    sources: list[int | None] = [None] * len(shape)
    for axis, index in indices.items():
        if axis != traced[0] and (x.shape[axis] != 1 or axis in traced):
            place = _counts_along(broadcast(index, shape), x.shape[axis])
            if place is None or sources[place] is not None:
                return _gather_flat(x, indices)
            sources[place] = axis
    wide = shape if None in sources else (*shape, 1)
    sources += [None] * (len(wide) - len(shape))
    place = sources.index(None)
    sources[place] = traced[0]
    index = reshape(broadcast(indices[traced[0]], shape), wide + (1,) * len(rest))
    result = take_along(ir.arrange(x, [*sources, *rest]), index, place)
    return reshape(result, shape + result.shape[len(wide) :])


def _expanded(x: Value, key: Sequence[Any]) -> list[Any]:
    """The subscript with an item for each axis, and constant masks turned into indices."""
    items: list[Any] = []
    for item in key:
        if isinstance(item, Mask):
            mask = ir.known(item.value)
            if mask is None or not mask.ndim:
                raise unsupported("a boolean mask as a subscript")
            items += map(ir.constant, np.nonzero(mask))
        else:
            items.append(item)
    spare = x.rank - sum(item is not None and item is not ... for item in items)
    if spare < 0:
        raise IndexError("too many indices")
    at = items.index(...) if ... in items else len(items)
    # Even an empty ellipsis parts the indices on either side of it.
    if not spare and 0 < at < len(items) - 1 and any(isinstance(item, Value) for item in items):
        raise unsupported("an empty ellipsis between index tensors")
    return [*items[:at], *[slice(None)] * spare, *items[at + 1 :]]


def subscript(x: Value, key: Sequence[Any]) -> Value:
    """`key` holds integers, slices, None, an ellipsis, Values and Masks."""
    items = _expanded(x, key)
    advanced = any(isinstance(item, Value) for item in items)
    indices: dict[int, Value] = {}
    axis = 0
    for item in items:
        if item is None:
            x = movement.unsqueeze(x, axis)
        elif isinstance(item, slice):
            x = movement.cut(x, axis, item.start, item.stop, item.step)
        elif advanced:
            indices[axis] = ir.lift(item)
        else:
            x = movement.select(x, axis, item)
            continue
        axis += 1
    if not indices:
        return x
    first, adjacent = min(indices), max(indices) - min(indices) == len(indices) - 1
    for axis in sorted(indices, reverse=True):
        if len(indices) > 1 and indices[axis].rank == 0 and indices[axis].data is not None:
            x = gather(x, indices.pop(axis), axis)
            indices = {other - (other > axis): index for other, index in indices.items()}
    rank = max(index.rank for index in indices.values())
    if len(indices) == 1:
        [(start, index)] = indices.items()
        x = gather(x, index, start)
    else:
        x, start = gather_many(x, indices), 0
    place = first if adjacent else 0
    return movement.move(x, range(start, start + rank), range(place, place + rank))


def _interleaved(x: Value, axis: int, picks: range, part: Value) -> Value:
    """A write with a step. It drops what is wholly overwritten, which may never have been set."""
    order = np.arange(x.shape[axis])
    earlier = ir.known(x.args[1]) if x.op == "gather" and x.options["axis"] == axis else None
    if earlier is not None and earlier.ndim == 1:
        x, order = x.args[0], earlier % x.args[0].shape[axis]
    order[list(picks)] = x.shape[axis] + np.arange(len(picks))
    pieces = [*(x.args if x.op == "concat" and x.options["axis"] == axis else [x]), part]
    owners: Array = np.repeat(np.arange(len(pieces)), [piece.shape[axis] for piece in pieces])
    used = np.unique(owners[order])
    places = np.cumsum(np.isin(owners, used)) - 1
    joined = movement.concat([pieces[i] for i in used], axis)
    return gather(joined, ir.constant(places[order]), axis)


def _written(x: Value, items: Sequence[Any], new: Value, axis: int = 0) -> Value:
    if axis == x.rank:
        return new
    picks = range(x.shape[axis])[items[axis]]
    picks = range(picks, picks + 1) if isinstance(picks, int) else picks
    if not picks:
        return x
    part = movement.cut(x, axis, picks.start, picks.stop if picks.stop >= 0 else None, picks.step)
    part = _written(part, items, new, axis + 1)
    if picks.step == 1:
        return movement.overwrite(x, axis, picks.start, part)
    return _interleaved(x, axis, picks, part)


def assign(x: Value, key: Sequence[Any], new: Value, op: str = "scatter") -> Value:
    """`x` after `x[key] = new`."""
    if len(key) == 1 and isinstance(key[0], Mask) and new.rank == 0:
        mask = reshape(key[0].value, key[0].value.shape + (1,) * (x.rank - key[0].value.rank))
        return apply("where", mask, new if op == "scatter" else apply("add", x, new), x)
    items = _expanded(x, key)
    tensors = [axis for axis, item in enumerate(items) if isinstance(item, Value)]
    if not tensors:
        shape = subscript(x, key).shape
        new = broadcast(reshape(new, new.shape[max(new.rank - len(shape), 0) :]), shape)
        items = [item for item in items if item is not None]
        kept = [slice(i, i + 1 or None) if isinstance(i, int) else i for i in items]
        return _written(x, items, reshape(new, subscript(x, kept).shape))
    if sum(item != slice(None) for item in items) > 1:
        return scatter_flat(op, x, subscript(ir.numbered(x.shape), key), new)
    return scatter(op, x, items[tensors[0]], new, tensors[0])
