"""XLA's gather and scatter, in the forms that jax.numpy gives them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from kerncheck.tracing import casts, indexing, ir, movement
from kerncheck.tracing.elementwise import apply, clamp, number, rebuild
from kerncheck.tracing.ir import Shape, Value
from kerncheck.tracing.session import unsupported


@dataclass(frozen=True)
class Step:
    """What the rule for a JAX primitive is told of one equation: its parameters, the shape and
    dtype of its first result, and in `sources` the dtypes of its operands."""

    params: Mapping[str, Any]
    shape: Shape
    dtype: str
    sources: Sequence[str]


def _unwrapped(index: Value, extent: int) -> Value | None:
    """The index from before jax.numpy made a negative one count from the end, as a spec does."""
    if index.op in ir.MOVES or index.op == "cast":
        inner = _unwrapped(index.args[0], extent)
        return inner and (inner if index.op == "cast" else rebuild(index, [inner]))
    if index.op == "where":
        own = index.args[2]
        if index.args[:2] == (apply("lt", own, 0), apply("add", own, extent)):
            return own
    return None


def _index(s: Step, index: Value, extent: int) -> Value:
    own = _unwrapped(index, extent)
    # An input that is plainly an index is generated within bounds, where clipping does nothing.
    if "CLIP" in str(s.params["mode"]) and not (own and ir.unmoved(own).op == "input"):
        return clamp(index, 0, extent - 1)
    if own:
        return own
    if casts.bounds(index)[0] < 0:
        raise unsupported("an index that is out of bounds when negative")
    return index


def _columns(indices: Value) -> list[Value]:
    return [movement.select(indices, -1, i) for i in range(indices.shape[-1])]


def _window(x: Value, axis: int, start: Value, size: int) -> Value:
    if start.data is not None:
        first = int(np.clip(start.data, 0, x.shape[axis] - size))
        return movement.cut(x, axis, first, first + size)
    own = _unwrapped(start, x.shape[axis])
    if size == 1 and own and ir.unmoved(own).op == "input":
        return indexing.gather(x, ir.reshape(own, [1]), axis)
    start = clamp(start, 0, x.shape[axis] - size)
    return indexing.gather(x, apply("add", start, np.arange(size)), axis)


def _dynamic_slice(s: Step, x: Value, *starts: Value) -> Value:
    for axis, (start, size) in enumerate(zip(starts, s.shape, strict=True)):
        x = x if size == x.shape[axis] else _window(x, axis, start, size)
    return x


def _dynamic_update_slice(_: Step, x: Value, new: Value, *starts: Value) -> Value:
    key: list[Any] = []
    for start, size, extent in zip(starts, new.shape, x.shape, strict=True):
        if size == extent:
            key.append(slice(None))
        elif start.data is None:
            key.append(apply("add", clamp(start, 0, extent - size), np.arange(size)))
        else:
            first = int(np.clip(start.data, 0, extent - size))
            key.append(slice(first, first + size))
    return indexing.assign(x, key, new)


def _gather(s: Step, x: Value, indices: Value) -> Value:
    numbers, sizes = s.params["dimension_numbers"], s.params["slice_sizes"]
    batch = indices.shape[:-1]
    starts = dict(zip(numbers.start_index_map, _columns(indices), strict=True))
    chosen: dict[int, Value] = {}
    pairs = zip(numbers.operand_batching_dims, numbers.start_indices_batching_dims, strict=True)
    for axis, place in pairs:
        counts = np.arange(batch[place]).reshape(ir.replaced((1,) * len(batch), place, -1))
        chosen[axis] = ir.constant(counts)
    for axis in range(x.rank):
        start = starts.get(axis, ir.constant(0))
        if axis in numbers.collapsed_slice_dims or (sizes[axis] == 1 and axis in starts):
            chosen[axis] = ir.broadcast(_index(s, start, x.shape[axis]), batch)
        elif axis not in chosen:
            first = ir.unbroadcast(start)
            low, high = casts.bounds(first)
            if first.rank or low < 0 or high > x.shape[axis] - sizes[axis]:
                raise unsupported("a gather of windows")
            x = _window(x, axis, first, sizes[axis])
    windows = [axis for axis in range(x.rank) if axis not in chosen]
    x = ir.transpose(x, [*chosen, *windows])
    x = indexing.subscript(x, list(chosen.values()))
    x = ir.broadcast(x, batch + x.shape[x.rank - len(windows) :])
    x = ir.reshape(x, batch + tuple(s.shape[axis] for axis in numbers.offset_dims))
    return movement.move(x, range(len(batch), x.rank), numbers.offset_dims)


def _places(s: Step, indices: Value, sizes: dict[int, int], shape: Shape) -> Value:
    """Where a scatter puts updates whose window axes come last: where a gather would read them."""
    numbers = s.params["dimension_numbers"]
    gather = jax.lax.GatherDimensionNumbers(
        tuple(range(indices.rank - 1, len(shape))),
        numbers.inserted_window_dims,
        numbers.scatter_dims_to_operand_dims,
        numbers.operand_batching_dims,
        numbers.scatter_indices_batching_dims,
    )
    extents = [sizes.get(axis, 1) for axis in range(len(s.shape))]
    params = {"dimension_numbers": gather, "slice_sizes": extents, "mode": s.params["mode"]}
    return _gather(Step(params, shape, "i64", []), ir.numbered(s.shape), indices)


def _scatter(op: str) -> Callable[..., Value]:
    def rule(s: Step, x: Value, indices: Value, updates: Value) -> Value:
        if op == "scatter" and s.params["update_jaxpr"] is not None:
            raise unsupported("a scatter that applies a function")
        numbers, batch = s.params["dimension_numbers"], indices.shape[:-1]
        inserted, batched = numbers.inserted_window_dims, numbers.operand_batching_dims
        starts = dict(zip(numbers.scatter_dims_to_operand_dims, _columns(indices), strict=True))
        windows = [axis for axis in range(x.rank) if axis not in (*inserted, *batched)]
        updates = movement.move(
            updates, numbers.update_window_dims, range(len(batch), updates.rank)
        )
        sizes = dict(zip(windows, updates.shape[len(batch) :], strict=True))
        if not batch and ir.known(indices) is not None:
            return _update_slice(op, x, starts, sizes, updates)
        partial = any(x.shape[window] != size for window, size in sizes.items())
        if batched or partial or len(starts) != 1 or tuple(starts) != tuple(inserted):
            return indexing.scatter_flat(op, x, _places(s, indices, sizes, updates.shape), updates)
        [(axis, index)] = starts.items()
        updates = movement.move(updates, range(len(batch)), range(axis, axis + len(batch)))
        extent = x.shape[axis]
        drops = "CLIP" not in str(s.params["mode"]) and not _unwrapped(index, extent)
        if op == "scatter_add" and drops and number(x) == 0 and len(batch) == 1:
            args = [updates, indexing.plain(index)]
            return ir.node("segment_sum", args, x.shape, segments=extent, axis=axis)
        return indexing.scatter(op, x, _index(s, index, extent), updates, axis)

    return rule


def _update_slice(
    op: str, x: Value, starts: dict[int, Value], sizes: dict[int, int], updates: Value
) -> Value:
    key: list[int | slice] = []
    for axis, extent in enumerate(x.shape):
        first = int(number(starts[axis]) or 0) if axis in starts else 0
        if not 0 <= first <= extent - sizes.get(axis, 1):
            raise unsupported("a constant index that is out of bounds")
        key.append(slice(first, first + sizes[axis]) if axis in sizes else first)
    if op == "scatter_add":
        updates = apply("add", indexing.subscript(x, key), updates)
    return indexing.assign(x, key, updates)


RULES: dict[str, Callable[..., Any]] = {
    "gather": _gather,
    "scatter": _scatter("scatter"),
    "scatter-add": _scatter("scatter_add"),
    "scatter_add": _scatter("scatter_add"),
    "dynamic_slice": _dynamic_slice,
    "dynamic_update_slice": _dynamic_update_slice,
}
