"""Helps to match patterns in an expression, however its operands were ordered or grouped."""

from collections import defaultdict
from collections.abc import Sequence

from kerncheck.tracing import ir
from kerncheck.tracing.elementwise import apply, close, number
from kerncheck.tracing.ir import Value

Polynomial = dict[tuple[int, ...], float]  # From the powers of the variables to a coefficient.

_RING = ("add", "sub", "mul", "div", "neg", "square")


def either_way(v: Value) -> list[tuple[Value, ...]]:
    return [v.args, v.args[::-1]]


def reduced_axes(statistic: Value, op: str, x: Value) -> tuple[int, ...] | None:
    """The axes of `x` that `statistic` is the `op` of, if it broadcasts back into line with `x`."""
    if statistic.op == op and statistic.args[0] is x:
        return tuple(statistic.options["axes"])
    if statistic.rank > x.rank:
        return None
    reduction, kept = ir.peel(ir.with_rank(statistic, x.rank))
    if reduction.op != op:
        return None
    (base, own), (source, theirs) = ir.peel(x), ir.peel(reduction.args[0])
    if base is not source or any(a is not None and theirs[a] != own[i] for i, a in enumerate(kept)):
        return None
    axes = tuple(i for i, a in enumerate(kept) if a is None and own[i] is not None)
    return axes or tuple(i for i, a in enumerate(own) if a is None)[-1:]


class Product:
    """An expression of multiplications and divisions, flattened into the factors of its numerator
    (`above`) and denominator (`below`). The value `whole` is kept as one factor."""

    def __init__(self, v: Value, whole: Value | None = None) -> None:
        self.above: list[Value] = []
        self.below: list[Value] = []
        self._whole = whole
        self._add(v, False, 4)

    def _add(self, v: Value, inverted: bool, depth: int) -> None:
        opens = v is not self._whole and depth > 0 and number(v) is None
        if opens and v.op in ("mul", "div"):
            self._add(v.args[0], inverted, depth - 1)
            self._add(v.args[1], inverted != (v.op == "div"), depth - 1)
        elif opens and v.op == "reciprocal":
            self._add(v.args[0], not inverted, depth - 1)
        elif opens and v.op == "rsqrt":
            (self.above if inverted else self.below).append(apply("sqrt", v.args[0]))
        elif number(v) != 1:
            (self.below if inverted else self.above).append(v)

    def replace(self, above: Sequence[Value], below: Sequence[Value], new: Value) -> Value | None:
        """The product with `new` in place of the given factors, if it has them all."""
        rest = {"mul": list(self.above), "div": list(self.below)}
        for factors, wanted in zip(rest.values(), (above, below), strict=True):
            for factor in wanted:
                if factor not in factors:
                    return None
                factors.remove(factor)
        for op, factors in rest.items():
            for factor in factors:
                new = apply(op, new, factor)
        return new


def nearby(v: Value, depth: int = 5) -> list[Value]:
    """`v` and what it is a polynomial of."""
    found = level = [v]
    for _ in range(depth):
        level = list({arg: None for x in level if x.op in _RING for arg in x.args})
        found = found + level
    return [x for x in dict.fromkeys(found) if number(x) is None]


def polynomial(v: Value, variables: Sequence[Value], depth: int = 7) -> Polynomial | None:
    unit = (0,) * len(variables)
    if v in variables:
        return {tuple(int(v is x) for x in variables): 1.0}
    if (value := number(v)) is not None:
        return {unit: value}
    if v.op not in _RING or not depth:
        return None
    parts = []
    for arg in v.args:
        if (part := polynomial(arg, variables, depth - 1)) is None:
            return None
        parts.append(part)
    a, b = parts[0], {unit: -1.0} if v.op == "neg" else parts[-1]
    if v.op == "div":
        if set(b) != {unit} or not b[unit]:
            return None
        b = {unit: 1 / b[unit]}
    result: Polynomial = defaultdict(float)
    if v.op in ("add", "sub"):
        result.update(a)
        for powers, c in b.items():
            result[powers] += c if v.op == "add" else -c
    else:
        for left, c in a.items():
            for right, d in b.items():
                result[tuple(map(sum, zip(left, right, strict=True)))] += c * d
    return result


def same_polynomial(a: Polynomial | None, b: Polynomial) -> bool:
    return a is not None and a.keys() == b.keys() and all(close(a[key], b[key]) for key in b)
