"""Changes of dtype: which round, which wrap around, and which change nothing."""

import math
from functools import cache
from typing import Any

import ml_dtypes
import numpy as np

from kerncheck.arrays import dtype_name, numpy_dtype
from kerncheck.tracing import ir
from kerncheck.tracing.elementwise import STEPS, apply, is_truth
from kerncheck.tracing.ir import Value
from kerncheck.tracing.session import unsupported

MANTISSA = {"f64": 52, "f32": 23, "f16": 10, "bf16": 7, "f8e4m3fn": 3, "f8e5m2": 2, "f4e2m1": 1}
LIMITS = {
    "bool": (0, 1),
    **{f"i{n}": (-(2 ** (n - 1)), 2 ** (n - 1) - 1) for n in (4, 8, 16, 32, 64)},
    **{f"u{n}": (0, 2**n - 1) for n in (4, 8, 16, 32, 64)},
}
HALVES = ("f16", "bf16")
INDEX_OPS = {"argmax", "argmin", "argsort", "argtopk"}

_GROWING = {"add", "sub", "mul", "neg", "abs", "square", "pow", "sum", "cumsum", "matmul", "conv"}
_GROWING |= {"scatter_add", "segment_sum"}
_ANYTHING = (-math.inf, math.inf)


@cache
def name_of(dtype: Any) -> str:
    name = dtype_name(dtype)
    # dtype_name calls some floats bytes, and they do not compute as bytes.
    if name not in MANTISSA and (name not in LIMITS or "float" in str(dtype)):
        raise unsupported(f"the dtype {dtype}")
    return name


def _fits(data: Any, dtype: str) -> bool:
    data = np.asarray(data, np.float64)
    return np.array_equal(data.astype(numpy_dtype(dtype)).astype(np.float64), data, equal_nan=True)


def scalar(value: Any, dtype: str, rounded: bool = True) -> Value:
    """A Python number, as an operand of arithmetic in `dtype`."""
    if dtype not in MANTISSA:
        return ir.constant(value)
    result = ir.constant(float(value))
    if rounded and MANTISSA[dtype] < MANTISSA["f32"] and not _fits(value, dtype):
        return cast(result, "f64", dtype)
    return result


def bounds(x: Value, depth: int = 6) -> tuple[float, float]:
    x = ir.unmoved(x)
    if x.data is not None:
        return (x.data.min().item(), x.data.max().item()) if x.data.size else (0, 0)
    if is_truth(x):
        return 0, 1
    if x.op in INDEX_OPS:
        return 0, math.prod(x.args[0].shape[axis] for axis in x.options["axes"]) - 1
    if x.op == "input" or not depth:
        return LIMITS.get(x.options.get("dtype", ""), _ANYTHING)
    parts = [bounds(arg, depth - 1) for arg in x.args] or [_ANYTHING]
    (a, b), (c, d) = parts[0], parts[-1]
    match x.op:
        case "maximum":
            return max(a, c), max(b, d)
        case "minimum":
            return min(a, c), min(b, d)
        case "add":
            return a + c, b + d
        case "sub":
            return a - d, b - c
        case "mul" if math.isfinite(a + b + c + d):
            return min(a * c, a * d, b * c, b * d), max(a * c, a * d, b * c, b * d)
        case "sum" | "cumsum" if math.isfinite(a + b):
            count = math.prod(x.args[0].shape[axis] for axis in x.options["axes"])
            return min(a, 0) * count, max(b, 0) * count
        case "div" if c == d > 0:
            return a / c, b / c
        case "remainder" if c > 0:
            return 0, d - is_whole(x)
        case "floor" | "round":
            return float(np.floor(a)), float(np.floor(b) if x.op == "floor" else np.ceil(b))
        case "cast" if x.options["to"] in LIMITS:
            low, high = LIMITS[x.options["to"]]
            return max(float(np.floor(a)), low), min(float(np.ceil(b)), high)
        case "gather" | "take_along":
            return a, b
    return _ANYTHING


def is_whole(x: Value, depth: int = 6) -> bool:
    x = ir.unmoved(x)
    if x.data is not None:
        return bool(np.all(x.data == np.rint(x.data)))
    if x.op in (*STEPS, "round", "quantize", "floor_divide") or is_truth(x):
        return True
    if x.options.get("dtype", x.options.get("to")) in LIMITS:
        return True
    closed = x.op in ("add", "sub", "mul", "neg", "maximum", "minimum", "clamp", "remainder")
    return closed and depth > 0 and all(is_whole(arg, depth - 1) for arg in x.args)


def _wrapped(x: Value, dtype: str, held: tuple[float, float]) -> Value | None:
    """`x` modulo the size of an integer dtype, or None if that is too wide for exact arithmetic."""
    low, high = LIMITS[dtype]
    if low <= held[0] and held[1] <= high:
        return x
    if dtype == "bool":
        return apply("ne", x, 0)
    if (data := ir.known(x)) is not None:
        return ir.constant(data.astype(numpy_dtype(dtype)))
    if high >= 2**16:
        return None
    if low == 0:
        return apply("remainder", x, high + 1)
    return apply("add", apply("remainder", apply("sub", x, low), high + 1 - low), low)


def settled(x: Value, dtype: str) -> Value:
    """The result of arithmetic in `dtype`. Signed integers of 32 bits or more must not overflow."""
    op = ir.unmoved(x).op
    if dtype in MANTISSA:
        tiny = MANTISSA[dtype] < MANTISSA["bf16"] and op in (*_GROWING - {"neg", "abs"}, "div")
        return apply("cast", x, to=dtype) if tiny else x
    if op not in _GROWING and op != "constant":
        return x
    x = apply("round", x) if op == "pow" else x  # A spec's pow is not known to be whole.
    result = _wrapped(x, dtype, bounds(x))
    if result is None and dtype.startswith("u"):
        raise unsupported(f"arithmetic in {dtype} that may wrap around")
    return result or x


@cache
def _holds(source: str, target: str) -> bool:
    """Whether a floating-point dtype has every value of another dtype."""
    if source in LIMITS:
        return bool(max(map(abs, LIMITS[source])) <= 2 << MANTISSA[target])
    largest = [float(ml_dtypes.finfo(numpy_dtype(name)).max) for name in (source, target)]
    return MANTISSA[source] <= MANTISSA[target] and largest[0] <= largest[1]


def cast(x: Value, source: str, target: str) -> Value:
    data = ir.unbroadcast(x).data
    if source == target:
        return x
    if data is not None and (target in LIMITS or _fits(data, target)):
        kind = numpy_dtype(target) if target in LIMITS else np.float64
        return ir.broadcast(ir.constant(data.astype(kind)), x.shape)
    if target == "bool":
        return x if is_truth(x) else apply("ne", x, 0)
    if target in LIMITS and source in LIMITS:
        (a, b), (c, d) = bounds(x), LIMITS[source]
        return _wrapped(x, target, (max(a, c), min(b, d))) or apply("cast", x, to=target)
    if target in LIMITS:
        return apply("cast", x, to=target)
    origin = ir.unmoved(x).options
    earlier = origin.get("dtype", origin.get("to", source))
    if target == "f64" or _holds(source, target) or _holds(earlier, target):
        return x
    if source in LIMITS and max(map(abs, bounds(x))) <= 2 ** (MANTISSA[target] + 1):
        return x
    if target == "f32" or target in HALVES:
        return apply("cast", x, to=target, optional=True)
    return apply("cast", x, to=target)


def is_optional(x: Value) -> bool:
    return x.op == "cast" and "optional" in x.options
