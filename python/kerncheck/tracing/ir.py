"""The graph of a traced function, and the layout changes that keep it in one normal form.

Equal expressions are the same object, so patterns are compared with `is`. Values have no dtype:
they are real numbers, and the front ends say where one is rounded. Ops along axes take a tuple
`axes`, and reductions keep those axes. Broadcasts float outwards, so that they hide no pattern.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kerncheck.arrays import Array
from kerncheck.tracing.session import SESSION, Input, Untraceable, unsupported

Shape = tuple[int, ...]
Axes = Sequence[int | None]

MOVES = {"reshape", "transpose", "broadcast", "slice"}
REDUCTIONS = {"sum", "mean", "max", "min", "logsumexp", "argmax", "argmin"}
_MAX_VALUES = 20_000  # Stops a loop over elements long before it would end.


@dataclass(frozen=True, eq=False, repr=False)
class Value:
    """One node of a traced function's graph: an input, a constant, or an op on earlier values."""

    op: str
    args: tuple["Value", ...]
    shape: Shape
    options: dict[str, Any]
    data: Array | None = None  # Of a constant: bool, int64 or float64.

    @property
    def rank(self) -> int:
        return len(self.shape)


def _interned(key: Any, value: Value) -> Value:
    values: dict[Any, Value] = SESSION.get().values
    if len(values) > _MAX_VALUES:
        raise Untraceable("The reference runs too many ops for a spec.")
    return values.setdefault(key, value)


def node(op: str, args: Iterable[Value], shape: Iterable[int], /, **options: Any) -> Value:
    value = Value(op, tuple(args), tuple(map(int, shape)), options)
    return _interned((op, value.args, value.shape, *sorted(options.items())), value)


def tensor(given: Input) -> Value:
    return node("input", (), given.shape, name=given.name, dtype=given.dtype)


def constant(given: Any) -> Value:
    data = np.asarray(given)
    whole = data.dtype.kind in "iu" or "int" in data.dtype.name
    if not (whole or data.dtype.kind == "b" or "float" in data.dtype.name):
        raise unsupported(f"a constant of type {data.dtype}")
    if data.dtype == np.uint64 and np.any(data >= 2**63):
        raise unsupported("an integer of 64 bits")
    data = data.astype(bool if data.dtype.kind == "b" else np.int64 if whole else np.float64)
    shape = data.shape
    bits = data.view(f"u{data.itemsize}")
    for axis in range(data.ndim):
        first = (slice(None),) * axis + (slice(1),)
        if (bits == bits[first]).all():
            data, bits = data[first], bits[first]
    if data.size == 1:
        data = data.reshape(())
    key = (data.dtype, data.shape, data.tobytes())
    return broadcast(_interned(key, Value("constant", (), data.shape, {}, data)), shape)


def numbered(shape: Shape) -> Value:
    """A constant in which each element is its own position in row-major order."""
    return constant(np.arange(math.prod(shape)).reshape(shape))


def missing(what: str, shape: Shape) -> Value:
    """Stands for a result that a spec cannot express, which is harmless unless it is used."""
    return node("missing", (), shape, what=what)


def lift(x: Any) -> Value:
    return x if isinstance(x, Value) else constant(x)


def unbroadcast(x: Value) -> Value:
    return x.args[0] if x.op == "broadcast" else x


def known(x: Value) -> Array | None:
    data = unbroadcast(x).data
    return None if data is None else np.broadcast_to(data, x.shape)


def unmoved(x: Value) -> Value:
    while x.op in MOVES:
        x = x.args[0]
    return x


def axis_of(x: Value, axis: int, extra: int = 0) -> int:
    rank = max(x.rank + extra, 1)
    if not -rank <= axis < rank:
        raise IndexError(f"no axis {axis} in rank {x.rank}")
    return int(axis) % rank


def replaced(shape: Shape, axis: int, *extents: int) -> Shape:
    return (*shape[:axis], *extents, *shape[axis + 1 :])


def long_axes(shape: Shape) -> list[int]:
    return [axis for axis, extent in enumerate(shape) if extent != 1]


def same_but_for_ones(a: Shape, b: Shape) -> bool:
    return [n for n in a if n != 1] == [n for n in b if n != 1]


def with_rank(x: Value, rank: int) -> Value:
    return reshape(x, (1,) * (rank - x.rank) + x.shape)


def broadcast(x: Value, shape: Iterable[int]) -> Value:
    shape = tuple(map(int, shape))
    if x.shape == shape:
        return x
    if np.broadcast_shapes(x.shape, shape) != shape:
        raise ValueError(f"cannot broadcast {x.shape} to {shape}")
    x = unbroadcast(x)
    if x.rank and math.prod(x.shape) == math.prod(shape) != 0:
        return reshape(x, shape)
    return node("broadcast", [x], shape)


def reshape(x: Value, shape: Iterable[int]) -> Value:
    shape = tuple(map(int, shape))
    size = math.prod(x.shape)
    if -1 in shape:
        shape = replaced(shape, shape.index(-1), size // -math.prod(shape))
    if size != math.prod(shape) or min(shape, default=0) < 0:
        raise ValueError(f"cannot reshape {x.shape} to {shape}")
    if shape == x.shape:
        return x
    if x.op == "reshape":
        return reshape(x.args[0], shape)
    if x.op == "empty":
        return node("empty", (), shape)
    inner = unbroadcast(x)
    if inner.rank == 0:
        return broadcast(inner, shape)
    if x.data is not None:
        return constant(x.data.reshape(shape))
    if x.op == "broadcast" and same_but_for_ones(x.shape, shape):
        own = (1,) * (x.rank - inner.rank) + inner.shape
        extents = iter(own[axis] for axis in long_axes(x.shape))
        return broadcast(reshape(inner, [1 if n == 1 else next(extents) for n in shape]), shape)
    return node("reshape", [x], shape)


def peel(x: Value) -> tuple[Value, list[int | None]]:
    """The value and axes that `arrange` makes `x` from. Axes of size 1 come out as None."""
    axes: list[int | None] = [None if n == 1 else axis for axis, n in enumerate(x.shape)]
    while True:
        if x.op == "transpose":
            source = dict(enumerate(x.options["perm"]))
        elif x.op == "reshape" and same_but_for_ones(x.shape, x.args[0].shape):
            source = dict(zip(long_axes(x.shape), long_axes(x.args[0].shape), strict=True))
        else:
            return x, axes
        x, axes = x.args[0], [None if axis is None else source[axis] for axis in axes]


def arrange(x: Value, axes: Axes) -> Value:
    """Each axis of the result is the given one of `x`, or new. Those left out have size 1."""
    shape = [1 if axis is None else x.shape[axis] for axis in axes]
    if x.op == "broadcast":
        inner = x.args[0]
        return broadcast(arrange(with_rank(inner, x.rank), axes) if inner.rank else inner, shape)
    base, sources = peel(x)
    picked = [sources[axis] for axis in axes if axis is not None]
    order = [axis for axis in picked if axis is not None]
    if order == sorted(order):
        return reshape(base, shape)
    ones = [axis for axis, n in enumerate(base.shape) if n == 1]
    if len(shape) == base.rank:
        moved = iter(order)
        perm = [ones.pop(0) if n == 1 else next(moved) for n in shape]
    else:
        perm = ones + order
    if base.data is not None:
        return constant(base.data.transpose(perm).reshape(shape))
    result = node("transpose", [base], [base.shape[axis] for axis in perm], perm=tuple(perm))
    return reshape(result, shape)


def transpose(x: Value, perm: Iterable[int]) -> Value:
    perm = [axis_of(x, axis) for axis in perm]
    if sorted(perm) != list(range(x.rank)):
        raise ValueError(f"{perm} is no permutation of {x.rank} axes")
    return arrange(x, perm)


def in_order(outputs: Iterable[Value]) -> list[Value]:
    """Everything that the outputs depend on, arguments first."""
    done: dict[Value, None] = {}
    stack = list(outputs)[::-1]
    while stack:
        if waiting := [arg for arg in stack[-1].args if arg not in done]:
            stack += waiting[::-1]
        else:
            done[stack.pop()] = None
    return list(done)


def rewrite(outputs: Sequence[Value], rule: Callable[[Value, list[Value]], Value]) -> list[Value]:
    """Replaces each value by `rule(value, its new arguments)`."""
    new: dict[Value, Value] = {}
    for value in in_order(outputs):
        new[value] = rule(value, [new[arg] for arg in value.args]) if value.args else value
        assert new[value].shape == value.shape, value.op
    return [new[output] for output in outputs]
