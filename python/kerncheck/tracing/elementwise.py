"""Elementwise ops, and what is known about constant operands."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from kerncheck.tracing import ir, movement
from kerncheck.tracing.ir import Value
from kerncheck.tracing.session import SESSION, unsupported

COMPARISONS = {
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "eq": np.equal,
    "ne": np.not_equal,
}
LOGIC = {name: getattr(np, name) for name in ("logical_and", "logical_or", "logical_not")}
STEPS = {name: getattr(np, name) for name in ("floor", "ceil", "trunc", "sign")}
FUNCTIONS = {"sqrt", "exp", "exp2", "expm1", "log", "log2", "log1p", "sin", "cos", "tanh"}

_EXACT: dict[str, Any] = {
    **COMPARISONS,
    **LOGIC,
    **STEPS,
    **{name: getattr(np, name) for name in ("where", "maximum", "minimum", "abs")},
    "neg": np.negative,
}
_EXACT_IF_WHOLE: dict[str, Any] = {
    **{name: getattr(np, name) for name in ("add", "square", "fmod", "remainder", "floor_divide")},
    "sub": np.subtract,
    "mul": np.multiply,
}
_ON_NUMBERS: dict[str, Any] = {
    **_EXACT_IF_WHOLE,
    **{name: getattr(np, name) for name in (*FUNCTIONS, "reciprocal")},
    "neg": np.negative,
    "div": np.divide,
    "pow": np.power,
    "rsqrt": lambda x: 1 / np.sqrt(x),
}
ELEMENTWISE = {*_EXACT, *_ON_NUMBERS}
ELEMENTWISE |= {"erf", "round", "relu", "sigmoid", "silu", "gelu", "clamp", "cast", "quantize"}


def number(x: Value, depth: int = 6) -> float | None:
    """The value of an expression of scalars, before any optional rounding."""
    x = ir.unbroadcast(x)
    if x.rank or not depth:
        return None
    if x.data is not None:
        return float(x.data)
    if x.op == "cast" and x.options.get("optional"):
        return number(x.args[0], depth - 1)
    args = [number(arg, depth - 1) for arg in x.args]
    return float(_ON_NUMBERS[x.op](*args)) if x.op in _ON_NUMBERS and None not in args else None


def close(a: float | None, b: float) -> bool:
    return a is not None and math.isclose(a, b, rel_tol=SESSION.get().tolerance)


def _folded(op: str, args: Sequence[Value]) -> Value | None:
    data = [arg.data for arg in args if arg.data is not None]
    if len(data) < len(args):
        return None
    if op in _EXACT:
        return ir.constant(_EXACT[op](*data))
    if op in _EXACT_IF_WHOLE and all(np.all(x == np.rint(x)) for x in data):
        result = _EXACT_IF_WHOLE[op](*(x + 0 if x.dtype == bool else x for x in data))
        if result.dtype.kind == "i" or np.all(np.abs(result) <= 2**24):
            return ir.constant(result)
    return None


def _simplified(op: str, args: Sequence[Value]) -> Value | None:
    first, last = args[0], args[-1]
    if op == "mul" and first is last:
        return apply("square", first)
    if op == "neg" == first.op:
        return first.args[0]
    if op == "where" and first.data is not None and first.rank == 0:
        return args[1 if first.data else 2]
    for a, b in ((first, last), (last, first)):
        if a.data is not None and a.rank == 0:
            if a.data == {"maximum": -math.inf, "minimum": math.inf}.get(op):
                return b
            if op == "logical_and" and a.data and is_truth(b):
                return b
    return None


def is_truth(x: Value) -> bool:
    x = ir.unmoved(x)
    if x.data is not None:
        return bool(x.data.dtype == bool)
    return x.op in COMPARISONS or x.op in LOGIC or x.options.get("dtype") == "bool"


def _is_statistic(x: Value, depth: int = 4) -> bool:
    if x.op in ELEMENTWISE and depth:
        return any(arg.shape == x.shape and _is_statistic(arg, depth - 1) for arg in x.args)
    return x.op in ir.REDUCTIONS


def apply(op: str, *operands: Any, **options: Any) -> Value:
    given = [ir.lift(x) for x in operands]
    shape = np.broadcast_shapes(*(x.shape for x in given))
    args = [ir.unbroadcast(x) for x in given]
    if result := _folded(op, args) or _simplified(op, args):
        return ir.broadcast(result, shape)
    own = np.broadcast_shapes(*(x.shape for x in args))
    # Arithmetic on reductions is done before their axes are dropped, whichever way it was written.
    tensors = [x for x in args if number(x) is None]
    if tensors and all(x.op == "reshape" and x.shape == own for x in tensors):
        inner = [x.args[0] for x in tensors]
        if len({x.shape for x in inner}) == 1 and all(map(_is_statistic, inner)):
            kept = apply(op, *(x.args[0] if x in tensors else x for x in args), **options)
            return ir.broadcast(ir.reshape(kept, own), shape)
    return ir.broadcast(ir.node(op, args, own, **options), shape)


def rebuild(x: Value, args: Sequence[Value]) -> Value:
    """The same op on other arguments of the same shapes."""
    if tuple(args) == x.args:
        return x
    if x.op in ELEMENTWISE:
        return apply(x.op, *args, **x.options)
    if x.op == "transpose":
        return ir.transpose(args[0], x.options["perm"])
    if x.op in ("reshape", "broadcast"):
        return (ir.reshape if x.op == "reshape" else ir.broadcast)(args[0], x.shape)
    return ir.node(x.op, args, x.shape, **x.options)


def power(x: Value, y: Value) -> Value:
    exponent = None if ir.known(y) is None else number(y)
    if exponent in (0.5, -0.5):
        result = apply("sqrt" if exponent == 0.5 else "rsqrt", x)
    elif exponent is None or not exponent.is_integer() or not 0 < abs(exponent) <= 16:
        return apply("pow", x, y)
    else:
        result = x
        for bit in bin(int(abs(exponent)))[3:]:
            result = apply("square", result)
            result = apply("mul", result, x) if bit == "1" else result
        result = apply("reciprocal", result) if exponent < 0 else result
    return ir.broadcast(result, np.broadcast_shapes(x.shape, y.shape))


def clamp(x: Value, low: Any, high: Any) -> Value:
    x = x if low is None else apply("maximum", x, low)
    return x if high is None else apply("minimum", x, high)


def divide_whole(a: Value, b: Value, rounding: str = "floor") -> Value:
    left, right = ir.known(a), ir.known(b)
    if left is not None and right is not None and left.dtype.kind == right.dtype.kind == "i":
        return ir.constant((left - np.fmod(left, right) * (rounding == "trunc")) // right)
    if rounding == "floor":
        return apply("floor_divide", a, b)
    return apply("floor_divide", apply("sub", a, apply("fmod", a, b)), b)


def _shift(count: Value) -> Value:
    data = ir.known(count)
    if data is None or not np.all((data >= 0) & (data < 32)):
        raise unsupported("a shift by a variable count")
    return ir.constant(1 << data)


def bitwise(op: str, dtype: str, *args: Value) -> Value:
    """`op` is and, or, xor or not."""
    if dtype == "bool":
        return apply("ne" if op == "xor" else f"logical_{op}", *args)
    data = [values for arg in args if (values := ir.known(arg)) is not None]
    if op == "not":
        return apply("sub", -1, args[0])
    if len(data) == 2:
        return ir.constant(getattr(np, f"bitwise_{op}")(*data))
    for x, mask in (args, args[::-1]):
        bits = int(number(mask) or 0)
        if op == "and" and 0 < bits < 2**32 and bits & (bits + 1) == 0:
            return apply("remainder", x, apply("add", mask, 1))
    raise unsupported(f"a bitwise {op} of integers")


def triangle(x: Value, diagonal: int, upper: bool) -> Value:
    rows, columns = x.shape[-2:]
    keep = ~np.tri(rows, columns, diagonal - 1, bool) if upper else np.tri(rows, columns, diagonal)
    return apply("where", keep != 0, x, False if is_truth(x) else 0)


def logaddexp(a: Any, b: Any) -> Value:
    # Equal infinities have no difference, so only a finite operand makes this formula whole.
    if not any(math.isfinite(n) for x in (a, b) if (n := number(ir.lift(x))) is not None):
        shape = np.broadcast_shapes(a.shape, b.shape)
        pair = movement.stack([ir.broadcast(x, shape) for x in (a, b)], -1)
        return ir.reshape(ir.node("logsumexp", [pair], (*shape, 1), axes=(len(shape),)), shape)
    tail = apply("exp", apply("neg", apply("abs", apply("sub", a, b))))
    return apply("add", apply("maximum", a, b), apply("log1p", tail))


def _sinh(x: Value) -> Value:
    return apply("mul", apply("sub", apply("expm1", x), apply("expm1", apply("neg", x))), 0.5)


def _cosh(x: Value) -> Value:
    return apply("mul", apply("add", apply("exp", x), apply("exp", apply("neg", x))), 0.5)


def _asinh(x: Value) -> Value:
    square = apply("square", x)
    excess = apply("div", square, apply("add", apply("sqrt", apply("add", square, 1.0)), 1.0))
    return apply("mul", apply("sign", x), apply("log1p", apply("add", apply("abs", x), excess)))


def _acosh(x: Value) -> Value:
    below, above = apply("sub", x, 1.0), apply("add", x, 1.0)
    root = apply("mul", apply("sqrt", below), apply("sqrt", above))
    return apply("log1p", apply("add", below, root))


def _atanh(x: Value) -> Value:
    return apply("mul", apply("sub", apply("log1p", x), apply("log1p", apply("neg", x))), 0.5)


def _hypot(a: Value, b: Value) -> Value:
    # C's hypot of an infinity and a NaN is infinite, and a spec's maximum of them is either one.
    infinite = apply("logical_or", call("isinf", a), call("isinf", b))
    root = apply("sqrt", apply("add", apply("square", a), apply("square", b)))
    return apply("where", infinite, apply("maximum", apply("abs", a), apply("abs", b)), root)


# Each is a function of one tensor, in a form that does not cancel.
TRIGONOMETRY: dict[str, Callable[[Value], Value]] = {
    "tan": lambda x: apply("div", apply("sin", x), apply("cos", x)),
    "sinh": _sinh,
    "cosh": _cosh,
    "asinh": _asinh,
    "acosh": _acosh,
    "atanh": _atanh,
}

# Functions that the frameworks share and a spec lacks.
DERIVED: dict[str, Callable[..., Value]] = {
    **TRIGONOMETRY,
    "pow": power,
    "hypot": _hypot,
    "logaddexp": logaddexp,
    "erfc": lambda x: apply("sub", 1.0, apply("erf", x)),
    "log10": lambda x: apply("div", apply("log", x), math.log(10)),
    "isnan": lambda x: apply("ne", x, x),
    "isinf": lambda x: apply("eq", apply("abs", x), math.inf),
    "isfinite": lambda x: apply("lt", apply("abs", x), math.inf),
    "logical_xor": lambda a, b: apply("ne", apply("ne", a, 0), apply("ne", b, 0)),
    "floor_divide": divide_whole,
    "left_shift": lambda x, count: apply("mul", x, _shift(count)),
    "right_shift": lambda x, count: divide_whole(x, _shift(count)),
}


def call(name: str, *args: Value) -> Value:
    return DERIVED[name](*args) if name in DERIVED else apply(name, *args)
