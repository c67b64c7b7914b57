"""Ops along axes: reductions, norms, orderings and products."""

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from kerncheck.tracing import ir, movement
from kerncheck.tracing.elementwise import apply
from kerncheck.tracing.ir import Value
from kerncheck.tracing.session import unsupported

Labels = Sequence[Hashable]


def axes_of(x: Value, axes: Any) -> tuple[int, ...]:
    if axes is None or x.rank == 0:
        return tuple(range(x.rank))
    return tuple(sorted({ir.axis_of(x, axis) for axis in movement.as_tuple(axes)}))


def along(op: str, x: Value, axes: Any, *others: Value, **options: Any) -> Value:
    """An op that keeps the rank of `x`. None stands for all axes."""
    axes = axes_of(x, axes)
    if not axes:
        return ir.reshape(along(op, movement.unsqueeze(x, -1), -1, *others, **options), x.shape)
    data = ir.known(x) if op in ("sum", "max", "min", "cumsum") else None
    if data is not None and data.dtype.kind in "bi" and not options:
        whole = np.cumsum(data, *axes) if op == "cumsum" else None
        return ir.constant(getattr(np, op)(data, axes, keepdims=True) if whole is None else whole)
    if op == "sum" and count(x, axes) == 0:
        return ir.constant(np.zeros(x.shape, np.int64).sum(axes, keepdims=True))
    extent = 1 if op in ir.REDUCTIONS else options.get("k")
    shape = [extent if axis in axes and extent is not None else n for axis, n in enumerate(x.shape)]
    return ir.node(op, [x, *others], shape, axes=axes, **options)


def reduce(op: str, x: Value, axes: Any, keepdims: Any = False) -> Value:
    if op in ("any", "all"):
        op, x = "max" if op == "any" else "min", apply("ne", x, 0)
    result = along(op, x, axes)
    return result if keepdims else movement.squeeze(result, axes_of(x, axes))


def count(x: Value, axes: Any) -> int:
    return math.prod(x.shape[axis] for axis in axes_of(x, axes))


def variance(x: Value, axes: Any, correction: float, keepdims: Any) -> Value:
    squares = apply("square", apply("sub", x, along("mean", x, axes)))
    total = reduce("sum", squares, axes, keepdims)
    return apply("div", total, float(max(count(x, axes) - correction, 0)))


def norm(x: Value, order: float | None, axes: Any, keepdims: Any) -> Value:
    if order is None or order == 2:
        return apply("sqrt", reduce("sum", apply("square", x), axes, keepdims))
    if order == 0:
        return reduce("sum", apply("ne", x, 0), axes, keepdims)
    if op := {1: "sum", math.inf: "max", -math.inf: "min"}.get(order):
        return reduce(op, apply("abs", x), axes, keepdims)
    powers = apply("pow", apply("abs", x), float(order))
    return apply("pow", reduce("sum", powers, axes, keepdims), 1 / order)


def affine(x: Value, gain: Value | None, bias: Value | None) -> Value:
    x = x if gain is None else apply("mul", x, gain)
    return x if bias is None else apply("add", x, bias)


def layernorm(x: Value, axes: Any, eps: float, gain: Value | None, bias: Value | None) -> Value:
    """The gain and bias are part of the op, which lets a kernel fold the mean into the bias."""
    gain = gain or (bias and ir.constant(1.0))
    return along("layernorm", x, axes, *filter(None, (gain, bias)), eps=eps)


def sort(x: Value, axis: int, descending: bool = False) -> list[Value]:
    options = {"descending": True} if descending else {}
    return [along(op, x, axis, **options) for op in ("sort", "argsort")]


def topk(x: Value, axis: int, k: int, largest: bool = True) -> list[Value]:
    if not largest:
        values, indices = topk(apply("neg", x), axis, k)
        return [apply("neg", values), indices]
    return [along(op, x, axis, k=int(k)) for op in ("topk", "argtopk")]


def matmul(a: Value, b: Value) -> Value:
    if b.rank == 1:
        return movement.squeeze(matmul(a, movement.unsqueeze(b, 1)), [-1])
    if a.rank == 1:
        return movement.squeeze(matmul(movement.unsqueeze(a, 0), b), [-2])
    if a.shape[-1] != b.shape[-2]:
        raise ValueError(f"the inner sizes of {a.shape} and {b.shape} differ")
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    return ir.node("matmul", [a, b], (*batch, a.shape[-2], b.shape[-1]))


def _labelled(x: Value, own: Labels, wanted: Labels) -> Value:
    return ir.arrange(x, [own.index(label) if label in own else None for label in wanted])


def _summed(x: Value, labels: Labels, kept: Labels) -> tuple[Value, Labels]:
    gone = [axis for axis, label in enumerate(labels) if label not in kept]
    return reduce("sum", x, gone) if gone else x, [label for label in labels if label in kept]


def contract(a: Value, left: Labels, b: Value, right: Labels, result: Labels) -> Value:
    """An einsum of two. Spare free axes become batch axes, so that no reshape hides a pattern."""
    a, left = _summed(a, left, [*right, *result])
    b, right = _summed(b, right, [*left, *result])
    inner = [label for label in left if label not in result]
    if not inner:
        return apply("mul", _labelled(a, left, result), _labelled(b, right, result))
    row = next((label for label in reversed(result) if label not in right), object())
    column = next((label for label in reversed(result) if label not in left), object())
    batch = [label for label in result if label not in (row, column)]
    a, b = _labelled(a, left, [*batch, row, *inner]), _labelled(b, right, [*batch, column, *inner])
    free = len(batch) + 1
    sizes = np.broadcast_shapes(a.shape[free:], b.shape[free:])
    a, b = (
        movement.merge(ir.broadcast(x, x.shape[:free] + sizes), range(free, x.rank)) for x in (a, b)
    )
    return _labelled(matmul(a, movement.swap(b)), [*batch, row, column], result)


def einsum(equation: str, operands: Sequence[Value]) -> Value:
    def labels(term: str, rank: int) -> list[Hashable]:
        before, dots, after = term.partition("...")
        return [*before, *range(len(before + after) - rank if dots else 0, 0), *after]

    given, arrow, wanted = equation.replace(" ", "").partition("->")
    terms = [labels(term, x.rank) for term, x in zip(given.split(","), operands, strict=True)]
    if any(not len(set(t)) == len(t) == x.rank for t, x in zip(terms, operands, strict=True)):
        raise unsupported("an einsum with a repeated index")
    if len(operands) > 2:
        # The order of the products decides the error, and the frameworks choose their own.
        raise unsupported("an einsum of more than two tensors")
    if not arrow:
        wanted = "..." + "".join(sorted(c for c in given if c.isalpha() and given.count(c) == 1))
    spare = len({label for term in terms for label in term if isinstance(label, int)})
    result = labels(wanted, len(wanted.replace("...", "")) + spare)
    if len(operands) == 1:
        return _labelled(*_summed(operands[0], terms[0], result), result)
    return contract(operands[0], terms[0], operands[1], terms[1], result)


def tensordot(a: Value, b: Value, left: Any, right: Any, batch: Any = ((), ())) -> Value:
    """The result has the batch axes, the free axes of `a`, and then those of `b`."""
    own, other = ([*movement.as_tuple(x), *y] for x, y in zip((left, right), batch, strict=True))
    pairs = {ir.axis_of(b, j): ir.axis_of(a, i) for i, j in zip(own, other, strict=True)}
    labels = [pairs.get(axis, a.rank + axis) for axis in range(b.rank)]
    free = [label for label in (*range(a.rank), *labels) if label not in pairs.values()]
    return contract(a, range(a.rank), b, labels, [*batch[0], *free])
