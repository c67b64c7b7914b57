"""Recognises ops such as softmax in a formula that spells them out. The oracle accepts any sound
algorithm for a named op, but holds a formula to its own steps.

Each rule takes a value whose arguments are already rewritten, and returns an equal value or None.
"""

import math
from collections.abc import Callable, Iterator, Sequence

from kerncheck.tracing import ir
from kerncheck.tracing.algebra import (
    Polynomial,
    Product,
    either_way,
    nearby,
    polynomial,
    reduced_axes,
    same_polynomial,
)
from kerncheck.tracing.attention import find_attention, find_late_division
from kerncheck.tracing.casts import INDEX_OPS, LIMITS, is_whole
from kerncheck.tracing.elementwise import DERIVED, apply, close, number, rebuild
from kerncheck.tracing.ir import Value
from kerncheck.tracing.rows import along, count, sort, topk

_CODES = {
    (LIMITS[to][0] + narrow, LIMITS[to][1]): {"to": to} | ({"narrow": True} if narrow else {})
    for to in ("i4", "i8", "i16", "u4", "u8", "u16")
    for narrow in ((0, 1) if to[0] == "i" else (0,))
}


def _mean(v: Value) -> Value | None:
    for total, factor in either_way(v) if v.op == "mul" else [v.args]:
        n = count(total.args[0], total.options["axes"]) if total.op == "sum" else 0
        if n and (number(factor) == n if v.op == "div" else close(number(factor), 1 / n)):
            return along("mean", total.args[0], total.options["axes"])
    return None


def _unshifted(x: Value, axes: tuple[int, ...]) -> Value:
    """`x` before its maximum was subtracted."""
    if x.op != "sub":
        return x
    row, peak = x.args
    if peak.op == "where" and number(peak.args[2]) == 0:
        peak = peak.args[1] if peak.args[0] is DERIVED["isfinite"](peak.args[1]) else peak
    covered = reduced_axes(peak, "max", row)
    spans = covered is not None and all(axis in covered or row.shape[axis] == 1 for axis in axes)
    return row if spans else x


def _shift_invariant(v: Value) -> Value | None:
    return along(v.op, _unshifted(v.args[0], v.options["axes"]), v.options["axes"])


def _softmax(v: Value) -> Value | None:
    product = Product(v)
    for total in product.below:
        sums = ir.unmoved(total)
        for weights in (*product.above, *sums.args) if sums.op == "sum" else ():
            if weights.op == "exp" and (axes := reduced_axes(total, "sum", weights)) is not None:
                result = along("softmax", _unshifted(weights.args[0], axes), axes)
                found = product.replace([weights], [total], result)
                return found or find_late_division(v, weights, total, result)
    return None


def _logsumexp(v: Value) -> Value | None:
    total = v.args[0].args[0] if v.args[0].op == "abs" else v.args[0]
    if total.op == "sum" and total.args[0].op == "exp":
        return along("logsumexp", total.args[0].args[0], total.options["axes"])
    return None


def _shifted_back(v: Value) -> Value | None:
    for total, peak in either_way(v):
        if total.op == "logsumexp":
            x, axes = total.args[0], total.options["axes"]
            if (row := _unshifted(x, axes)) is not x and x.args[1] is peak:
                return along("logsumexp", row, axes)
    return None


def _log_softmax(v: Value) -> Value | None:
    x, total = v.args
    if total.op == "logsumexp" and total.args[0] is x:
        return along("log_softmax", _unshifted(x, total.options["axes"]), total.options["axes"])
    return None


def _spreads(variance: Value) -> Iterator[tuple[Value, tuple[int, ...]]]:
    """What `variance` is the mean square of, and along which axes."""
    if variance.op == "mean" and variance.args[0].op == "square":
        yield variance.args[0].args[0], variance.options["axes"]
    elif variance.op == "relu":
        yield from _spreads(variance.args[0])


def _variance(v: Value) -> Value | None:
    """Rewrites E[x^2] - E[x]^2 as a variance. As written it cancels, and would excuse any kernel
    that cancels too."""
    for x, axes in _spreads(v.args[0]) if v.args[0].op == "mean" else ():
        mean = along("mean", x, axes)
        if v.args[1] is apply("square", mean):
            return along("mean", apply("square", apply("sub", x, mean)), axes)
    return None


def _norm(v: Value) -> Value | None:
    for root in Product(v).below:
        if root.op != "sqrt":
            continue
        inside = root.args[0]
        sums = either_way(inside) if inside.op == "add" else [(inside, ir.constant(0.0))]
        for variance, added in sums:
            eps = number(added)
            for x, axes in _spreads(variance) if eps is not None and 0 <= eps < math.inf else ():
                centred = x.op == "sub" and x.args[0].shape == x.shape
                if centred and x.args[1] is along("mean", x.args[0], axes):
                    result = along("layernorm", x.args[0], axes, eps=eps)
                else:
                    result = along("rmsnorm", x, axes, eps=eps)
                if found := Product(v, x).replace([x], [root], result):
                    return found
    return None


def _affine(v: Value) -> Value | None:
    for norm, other in either_way(v):
        takes_gain = v.op == "mul" and norm.op in ("layernorm", "rmsnorm") and len(norm.args) == 1
        takes_bias = v.op == "add" and norm.op == "layernorm" and len(norm.args) < 3
        if (takes_gain or takes_bias) and norm.shape == v.shape:
            varying = ir.long_axes(ir.with_rank(other, v.rank).shape)
            if set(varying) <= set(norm.options["axes"]):
                unit = [ir.constant(1.0)] if takes_bias and len(norm.args) == 1 else []
                return ir.node(norm.op, [*norm.args, *unit, other], v.shape, **norm.options)
    return None


def _sigmoid(v: Value) -> Value | None:
    product = Product(v)
    for total in product.below:
        for one, power in either_way(total) if total.op == "add" else ():
            if number(one) == 1 and power.op == "exp":
                x = power.args[0]
                rising = product.replace([power], [total], apply("sigmoid", x))
                return rising or product.replace([], [total], apply("sigmoid", apply("neg", x)))
    return None


def _silu(v: Value) -> Value | None:
    for gate in Product(v).above:
        if gate.op == "sigmoid":
            x = gate.args[0]
            if found := Product(v, x).replace([x, gate], [], apply("silu", x)):
                return found
    return None


def _gelu(v: Value) -> Value | None:
    slope = math.sqrt(2 / math.pi)
    inner: dict[str, Polynomial] = {
        "erf": {(1,): math.sqrt(0.5)},
        "tanh": {(1,): slope, (3,): slope * 0.044715},
    }
    for curve in (near for near in nearby(v) if near.op in inner):
        for x in nearby(curve.args[0]):
            for sign in (1, -1):
                wanted = {powers: sign * c for powers, c in inner[curve.op].items()}
                if same_polynomial(polynomial(curve.args[0], [x]), wanted) and same_polynomial(
                    polynomial(v, [x, curve]), {(1, 0): 0.5, (1, 1): sign * 0.5}
                ):
                    return apply("gelu", x, **({"approximate": "tanh"} if (3,) in wanted else {}))
    return None


def _clamp(v: Value) -> Value | None:
    for x, limit in either_way(v):
        if v.op == "minimum" and x.op == "relu":
            return apply("clamp", x.args[0], 0.0, limit)
        if {v.op, x.op} == {"minimum", "maximum"}:
            inner, other = x.args if number(x.args[0]) is None else x.args[::-1]
            if v.op == "minimum":
                return apply("clamp", inner, other, limit)
            low, high = number(limit), number(other)
            if low is not None and high is not None and low <= high:
                return apply("clamp", inner, limit, other)
        if v.op == "maximum" and limit is ir.constant(0.0):
            return apply("relu", x)
    return None


def _quantize(v: Value) -> Value | None:
    x = v.args[0]
    if v.options["to"] not in LIMITS:
        return None
    if x.op in ("reshape", "transpose"):
        inner = _quantize(ir.node("cast", x.args, x.args[0].shape, **v.options))
        return inner and rebuild(x, [inner])
    rounded = x.op == "round" and not x.options
    x = x.args[0] if rounded else x
    if x.op != "clamp" or any(limit.data is None for limit in x.args[1:]):
        return None
    x, low, high = x.args[0], number(x.args[1]), number(x.args[2])
    codes = next((codes for limits, codes in _CODES.items() if limits == (low, high)), None)
    least, most = LIMITS[v.options["to"]]
    if not codes or low is None or high is None or low < least or high > most:
        return None
    zero: list[Value] = []
    if not rounded:
        for term, offset in either_way(x) if x.op == "add" else ():
            if term.op == "round" and is_whole(offset):
                x, zero = term, [offset]
                break
        if x.op != "round" or x.options:
            return None
        x = x.args[0]
    x, scale = x.args if x.op == "div" else (x, ir.constant(1.0))
    return ir.node("quantize", [ir.broadcast(x, v.shape), scale, *zero], v.shape, **codes)


def _ordering(v: Value) -> Value | None:
    """A sort that is then reversed or cut short, so that its ties stay open."""
    source, axis, picks = v.args[0], v.options["axis"], v.options["picks"]
    if source.op not in ("sort", "argsort") or source.options["axes"] != (axis,):
        return None
    x, descending = source.args[0], source.options.get("descending", False)
    n, which = x.shape[axis], source.op == "argsort"
    if picks == range(n)[::-1][: len(picks)]:
        descending = not descending
    elif picks != range(len(picks)):
        return None
    if len(picks) == n:
        return sort(x, axis, descending)[which]
    return topk(x, axis, len(picks), descending)[which] if which or descending else None


def _transposed(v: Value) -> Value | None:
    """Only a reshape may come between indices or codes and their output."""
    source, perm = v.args[0], v.options["perm"]
    if source.op not in (*INDEX_OPS, "quantize") or len(source.options.get("axes", ())) > 1:
        return None
    args = [ir.transpose(ir.with_rank(x, v.rank), perm) if x.rank else x for x in source.args]
    moved = {"axes": (perm.index(source.options["axes"][0]),)} if source.op in INDEX_OPS else {}
    return ir.node(source.op, args, v.shape, **source.options | moved)


_RULES: dict[str, Sequence[Callable[[Value], Value | None]]] = {
    "mul": (_mean, _softmax, _norm, _affine, _sigmoid, _silu, _gelu),
    "div": (_mean, _softmax, _norm, _sigmoid, _silu, _gelu),
    "add": (_shifted_back, _affine, _gelu),
    "sub": (_log_softmax, _variance),
    "log": (_logsumexp,),
    "reciprocal": (_sigmoid,),
    "softmax": (_shift_invariant,),
    "log_softmax": (_shift_invariant,),
    "minimum": (_clamp,),
    "maximum": (_clamp,),
    "cast": (_quantize,),
    "slice": (_ordering,),
    "transpose": (_transposed,),
    "matmul": (find_attention,),
}


def _recognised(v: Value) -> Value:
    for rule in _RULES.get(v.op, ()):
        found = rule(v)
        if found is not None and found is not v:
            return ir.broadcast(_recognised(found), v.shape)
    return v


def recognise(outputs: Sequence[Value]) -> list[Value]:
    def rule(v: Value, args: list[Value]) -> Value:
        v = rebuild(v, args)
        # Rebuilding may have put a layout change on top of the op.
        if v.op in ("reshape", "broadcast"):
            return rebuild(v, [_recognised(v.args[0])])
        return _recognised(v)

    return ir.rewrite(outputs, rule)
