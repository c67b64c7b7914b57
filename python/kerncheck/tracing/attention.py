"""Builds the attention op, and finds it in softmax(q @ k.T) @ v under any order of axes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial, reduce
from typing import Any

import numpy as np

from kerncheck.tracing import ir, movement, rows
from kerncheck.tracing.algebra import Product, either_way
from kerncheck.tracing.casts import MANTISSA, is_optional
from kerncheck.tracing.elementwise import ELEMENTWISE, apply, close, is_truth, number
from kerncheck.tracing.ir import Value

# A logit this low has no weight beside any other that arithmetic can tell from it.
_AS_GOOD_AS_MASKED = -1e30
# From here down, the oracle takes a bias for a mask, and judges only where it works as one.
_MEANT_AS_MASK = -1e4


def _causality(mask: Value, queries: int, keys: int) -> dict[str, Any] | None:
    data = ir.unbroadcast(mask).data
    if data is not None and np.all(data == np.tri(queries, keys, dtype=bool)):
        return {"causal": True}
    if (
        data is not None
        and queries < keys
        and np.all(data == np.tri(queries, keys, keys - queries))
    ):
        return {"causal": True, "align": "last"}
    return None


def _conjuncts(mask: Value) -> list[Value]:
    mask = ir.unbroadcast(mask)
    if mask.op == "logical_and":
        return [part for arg in mask.args for part in _conjuncts(arg)]
    if mask.op == "logical_not" and mask.args[0].op == "logical_not":
        return _conjuncts(mask.args[0].args[0])
    return [mask if is_truth(mask) else apply("ne", mask, 0)]


def attention(
    qkv: Sequence[Value],
    scale: float | None,
    masks: Sequence[Value] = (),
    biases: Sequence[Value] = (),
    causal: bool = False,
) -> Value:
    """`k` and `v` broadcast against `q`, except that they may have fewer heads."""
    rank = max(x.rank for x in (*qkv, *masks, *biases))
    q, k, v = (ir.with_rank(x, rank) for x in qkv)
    shared = np.broadcast_shapes(k.shape[:-2], v.shape[:-2])
    grouped = rank > 2 and 1 < shared[-1] < q.shape[-3]
    batch = np.broadcast_shapes(
        (*shared[:-1], 1) if grouped else shared, *(x.shape[:-2] for x in (q, *masks, *biases))
    )
    q = ir.broadcast(q, batch + q.shape[-2:])
    k, v = (ir.broadcast(x, batch[:-1] + shared[-1:] + x.shape[-2:]) for x in (k, v))
    options: dict[str, Any] = {"causal": True} if causal else {}
    masks, added, kept = list(masks), [], []
    for bias in map(ir.unbroadcast, biases):
        if bias.data is not None and np.all((bias.data == 0) | (bias.data == -math.inf)):
            masks.append(ir.constant(bias.data == 0))
        else:
            added.append(bias)
    for mask in (part for whole in masks for part in _conjuncts(whole)):
        if mask.data is not None and mask.data.all():
            continue
        if not options and (found := _causality(mask, q.shape[-2], k.shape[-2])):
            options = found
        else:
            kept.append(mask)
    if scale is not None and not close(scale, 1 / math.sqrt(q.shape[-1] or 1)):
        options["scale"] = scale
    args = [q, k, v]
    for parts, op in ((kept, "logical_and"), (added, "add")):
        args += [ir.with_rank(reduce(partial(apply, op), parts), rank)] if parts else []
    if added:
        options["biased"] = True
    return ir.node("attention", args, (*q.shape[:-1], v.shape[-1]), **options)


def _opened(x: Value) -> Value:
    """An elementwise op with the layout changes that follow it moved to its arguments."""
    base, axes = ir.peel(x)
    if base is x or base.op not in ELEMENTWISE:
        return x
    args = [ir.arrange(ir.with_rank(a, base.rank), axes) if a.rank else a for a in base.args]
    return ir.node(base.op, args, x.shape, **base.options)


def _unscaled(x: Value) -> tuple[Value, float]:
    opened = _opened(x)
    for rest, factor in {"mul": either_way(opened), "div": [opened.args]}.get(opened.op, []):
        if (value := number(factor)) is not None and 0 < value < math.inf:
            inner, scale = _unscaled(rest)
            return inner, scale * value if opened.op == "mul" else scale / value
    return x, 1.0


@dataclass
class _Logits:
    """The input of an attention's softmax, taken apart into q @ k.T, a scale, masks and biases."""

    product: Value
    scale: float
    masks: list[Value] = field(default_factory=list)
    biases: list[Value] = field(default_factory=list)
    finite: bool = False  # Whether the masks stand for a very low logit, and not for -inf.


def _logits(x: Value, depth: int = 5) -> _Logits | None:
    x, scale = _unscaled(x)
    if ir.peel(x)[0].op == "matmul":
        return _Logits(x, scale)
    x, found = _opened(x), None
    for rest, bias in either_way(x) if x.op == "add" and depth else ():
        if not found and (found := _logits(rest, depth - 1)):
            found.biases.append(bias)
            found = None if found.finite else found
    for side in (1, 2) if x.op == "where" and depth else ():
        fill = number(x.args[3 - side])
        if not found and fill is not None and fill * scale <= _AS_GOOD_AS_MASKED:
            found = _logits(x.args[side], depth - 1)
            if not found or (found.masks and (found.finite or fill > -math.inf)):
                return None
            found.masks.append(x.args[0] if side == 1 else apply("logical_not", x.args[0]))
            found.finite = fill > -math.inf
        elif not found and fill is not None and fill * scale <= _MEANT_AS_MASK:
            found = _logits(x.args[side], depth - 1)
            if not found or found.finite:
                return None
            fills = (0.0, fill) if side == 1 else (fill, 0.0)
            found.biases.append(apply("where", x.args[0], *fills))
    if found and scale != 1:
        found.scale *= scale
        found.biases = [apply("mul", bias, scale) for bias in found.biases]
    return found


def _may_round(dtype: str, v: Value) -> bool:
    """Whether the op itself lets its probabilities be rounded to `dtype`: the narrowest in `v`."""
    stated = {x.options.get("dtype", x.options.get("to")) for x in ir.in_order([v])}
    floats = [name for name in MANTISSA if name in stated]
    narrowest = min(floats, key=MANTISSA.__getitem__, default="f64")
    return dtype == narrowest or (dtype == "f32" and narrowest != "f64")


def _attend(weights: Value, v: Value) -> Value | None:
    """The product of [..., keys] and [..., keys, width], of one rank."""
    roundings = []
    while is_optional(opened := _opened(weights)):
        weights = opened.args[0]
        roundings.append(opened.options["to"])
    softmax, axes = ir.peel(weights)
    if softmax.op != "softmax":
        return None
    summed = [axis for axis in softmax.options["axes"] if softmax.shape[axis] != 1]
    logits = _logits(ir.arrange(softmax.args[0], axes))
    if not logits or summed != [axis for axis in axes[-1:] if axis is not None]:
        return None
    # Each operand gets every axis of the logits, and then its width.
    rank = weights.rank
    product, axes = ir.peel(ir.with_rank(logits.product, rank))
    if product.op != "matmul":
        return None
    a, b = (ir.with_rank(x, product.rank) for x in product.args)
    a, b = movement.unsqueeze(a, -2), movement.unsqueeze(movement.swap(b), -3)
    q, k = (ir.arrange(x, [*axes, product.rank]) for x in (a, b))
    q, k = (q, k) if q.shape[-2] == 1 else (k, q)
    if q.shape[-2] != 1 or k.shape[-2] != weights.shape[-1]:
        return None
    (q, q_scale), (k, k_scale), v = _unscaled(q), _unscaled(k), movement.unsqueeze(v, -3)
    if not all(_may_round(dtype, v) for dtype in roundings):
        return None
    masks, biases = ([ir.with_rank(x, rank) for x in xs] for xs in (logits.masks, logits.biases))
    if logits.finite:
        # A row with no key left has equal logits, which a query of zeros also gives.
        live = rows.reduce("any", masks[0], -1, keepdims=True)
        if number(live) != 1:
            masks = [apply("logical_or", masks[0], apply("logical_not", live))]
            q = apply("where", movement.unsqueeze(live, -1), q, 0.0)
            biases = [apply("where", live, bias, 0.0) for bias in biases]

    def query_likeness(axis: int) -> tuple[bool, int, int]:
        varies = [ir.with_rank(ir.unbroadcast(x), rank).shape[axis] > 1 for x in (*masks, *biases)]
        return q.shape[axis] > 1, sum(varies), axis

    free = [axis for axis in range(rank - 1) if k.shape[axis] == v.shape[axis] == 1]
    if not free:
        return None
    query = max(free, key=query_likeness)
    # An axis that only the queries have goes where the op lets heads share keys.
    batch = [axis for axis in range(rank - 1) if axis != query]
    batch.sort(key=lambda axis: axis in free and q.shape[axis] > 1)
    q = ir.broadcast(q, ir.replaced(q.shape, query, weights.shape[query]))
    order = [*batch, query, rank - 1]
    result = attention(
        [ir.arrange(q, [*batch, query, rank])]
        + [ir.arrange(x, [*batch, rank - 1, rank]) for x in (k, v)],
        logits.scale * q_scale * k_scale,
        [ir.arrange(x, order) for x in masks],
        [ir.arrange(x, order) for x in biases],
    )
    return ir.transpose(result, map(order.index, range(rank)))


def find_attention(product: Value) -> Value | None:
    if not any(ir.peel(x)[0].op in ("softmax", "cast") for x in product.args):
        return None
    a, b = (ir.with_rank(x, product.rank) for x in product.args)
    if found := _attend(a, b):
        return found
    found = _attend(movement.swap(b), movement.swap(a))
    return found and movement.swap(found)


def find_late_division(v: Value, weights: Value, total: Value, softmax: Value) -> Value | None:
    """Attention that divides by the sum of the weights after the second product."""
    factors = Product(v)
    for factor in factors.above if total is rows.along("sum", weights, -1) else ():
        # JAX drops batch axes of size 1 around a product.
        product = factor.args[0] if factor.op == "reshape" else factor
        if product.op != "matmul":
            continue
        left, values = product.args
        rows_agree = product.shape[:-1] == left.shape[:-1] and left.shape[-1] == weights.shape[-1]
        if not rows_agree or factor.shape[:-1] != weights.shape[:-1]:
            continue
        own = left.args[0] if left.op == "reshape" else left
        if own is weights or (is_optional(own) and own.args[0] is weights):
            normed = softmax if own is weights else apply("cast", softmax, **own.options)
            found = find_attention(rows.matmul(ir.reshape(normed, left.shape), values))
            return found and factors.replace([factor], [total], ir.reshape(found, factor.shape))
    return None
