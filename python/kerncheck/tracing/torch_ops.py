"""What each ATen op computes."""

from typing import Any

from kerncheck.tracing import (
    casts,
    elementwise,
    ir,
    movement,
    rows,
    scans,
    torch_indexing,
    torch_layers,
    torch_rearranging,
    torch_windows,
)
from kerncheck.tracing.elementwise import apply, number
from kerncheck.tracing.ir import Value
from kerncheck.tracing.session import unsupported
from kerncheck.tracing.torch_call import Call, Rule, each, scaled

PLAIN_NUMBERS = {"alpha", "beta", "correction", "ord", "p", "threshold"}
# These take a scalar in float32, where the others may round it to the tensor's dtype.
UNROUNDED_SCALARS = {"mul", "div", "pow", "leaky_relu", "addcmul", "addcdiv"}

SPLITS = ("split", "split_with_sizes", "chunk", "unsafe_split", "unsafe_chunk")

_SPELLINGS = {
    "subtract": "sub",
    "multiply": "mul",
    "divide": "div",
    "true_divide": "div",
    "clip": "clamp",
    "concat": "cat",
    "concatenate": "cat",
    "_unsafe_index": "index",
    "_unsafe_index_put": "index_put",
    "__and__": "bitwise_and",
    "__iand__": "bitwise_and",
    "__or__": "bitwise_or",
    "__ior__": "bitwise_or",
    "__xor__": "bitwise_xor",
    "__lshift__": "bitwise_left_shift",
    "__rshift__": "bitwise_right_shift",
}


def base_name(name: str) -> str:
    """One name for an op, its aliases and its in-place form."""
    name = name if name.startswith("__") else name.removesuffix("_")
    return _SPELLINGS.get(name, name)


def _dims(a: Call) -> Any:
    return None if a.dim in (None, []) else a.dim


def _reduction(op: str) -> Rule:
    return lambda a: rows.reduce(op, a.self, _dims(a), a.keepdim)


def _extreme(op: str) -> Rule:
    def rule(a: Call) -> Any:
        if a.other is not None:
            return apply(f"{op}imum", a.self, a.other)
        return [_reduction(name)(a) for name in (op, f"arg{op}")[: len(a.shapes)]]

    return rule


def _variance(a: Call) -> Value:
    correction = a.correction if a.correction is not None else a.unbiased is not False
    return rows.variance(a.self, _dims(a), correction, a.keepdim)


def _div(a: Call) -> Value:
    if a.rounding_mode == "trunc" and a.result_dtype in casts.MANTISSA:
        return apply("trunc", apply("div", a.self, a.other))  # The quotient is rounded first.
    if a.rounding_mode:
        return elementwise.divide_whole(a.self, a.other, a.rounding_mode)
    return apply("div", a.self, a.other)


def _sort(a: Call) -> list[Value]:
    a.ignore("stable")
    return rows.sort(a.self, a.dim, a.descending)


def _topk(a: Call) -> list[Value]:
    results = rows.topk(a.self, a.dim, a.k, a.largest)
    if a.sorted:
        return results
    # The values of an unsorted top k come in an order that nothing specifies.
    indices = results[1]
    unordered = ir.node("argtopk", indices.args, indices.shape, **indices.options, sorted=False)
    return [ir.node("unordered", (), indices.shape), unordered]


def _split(a: Call) -> list[Value]:
    dim = a.dim or 0
    return movement.split(a.self, dim, [shape[dim] for shape in a.shapes])


def _joined(a: Call) -> list[Value]:
    return [x for x in a.tensors if x.shape != (0,)] or a.tensors


def _repeat_interleave(a: Call) -> Value:
    if isinstance(a.repeats, Value):
        raise unsupported("repeat_interleave with a tensor of counts")
    a.ignore("output_size")
    return movement.repeat(a.self, a.repeats, a.dim)


def _pad(a: Call) -> Value:
    if a.mode not in (None, "constant"):
        raise unsupported(f"padding in {a.mode} mode")
    pairs = [a.pad[i : i + 2] for i in range(0, len(a.pad), 2)]
    fill = a.value if isinstance(a.value, Value) else casts.scalar(a.value or 0, a.result_dtype)
    if a.result_dtype in casts.LIMITS:
        fill = casts.cast(fill, "f64", a.result_dtype)
    return movement.pad(a.self, [(0, 0)] * (a.self.rank - len(pairs)) + pairs[::-1], fill)


def _stored(a: Call, key: str) -> Value:
    """An argument as it is once put into the result."""
    value: Value = getattr(a, key)
    literal = number(value) is not None
    if literal and a.result_dtype in casts.MANTISSA:
        return value
    return casts.cast(value, "f64" if literal else a.dtype_of(key), a.result_dtype)


def _filled(value: int) -> Rule:
    return lambda a: ir.broadcast(casts.scalar(value, a.result_dtype), a.shapes[0])


def _filled_with(key: str) -> Rule:
    return lambda a: ir.broadcast(_stored(a, key), a.shapes[0])


def _running_extreme(op: str) -> Rule:
    return lambda a: [
        scans.running(f"{op}imum", a.self, a.dim),
        ir.missing(f"the indices of torch's cum{op}", a.shapes[1]),
    ]


def _unary(name: str) -> Rule:
    return lambda a: elementwise.call(name, a.self)


def _binary(name: str) -> Rule:
    return lambda a: elementwise.call(name, a.self, a.other)


def _bitwise(name: str) -> Rule:
    return lambda a: elementwise.bitwise(name, a.result_dtype, *filter(None, (a.self, a.other)))


# The result's shape and dtype say all that the other arguments of these do.
BY_RESULT: dict[str, Rule] = {
    **each(
        "view reshape _unsafe_view _reshape_alias view_as reshape_as flatten unflatten squeeze "
        "unsqueeze alias detach clone contiguous",
        lambda a: ir.reshape(a.self, a.shapes[0]),
    ),
    **each("expand expand_as broadcast_to", lambda a: ir.broadcast(a.self, a.shapes[0])),
    **dict.fromkeys(SPLITS, _split),
    **each("zeros zeros_like new_zeros zero _efficientzerotensor", _filled(0)),
    **each("ones ones_like new_ones", _filled(1)),
    **each("full full_like new_full", _filled_with("fill_value")),
    **each(
        "empty empty_like new_empty empty_strided new_empty_strided empty_permuted",
        lambda a: ir.node("empty", (), a.shapes[0]),
    ),
    "fill": _filled_with("value"),
    "scalar_tensor": _filled_with("s"),
    "_to_copy": lambda a: a.self,
    "copy": lambda a: ir.broadcast(
        casts.cast(a.src, a.dtype_of("src"), a.result_dtype), a.shapes[0]
    ),
}

_UNARY = (*elementwise.FUNCTIONS, *elementwise.STEPS, "neg", "abs", "square", "reciprocal", "rsqrt")
_UNARY += ("erf", "erfc", "log10", "round", "relu", "sigmoid", "silu", "logical_not")
_UNARY += tuple(elementwise.TRIGONOMETRY)
_BINARY = (*elementwise.COMPARISONS, "mul", "maximum", "minimum", "fmod", "remainder", "logaddexp")
_BINARY += ("logical_and", "logical_or", "logical_xor", "floor_divide", "hypot")

RULES: dict[str, Rule] = {
    **BY_RESULT,
    **torch_indexing.RULES,
    **torch_layers.RULES,
    **torch_rearranging.RULES,
    **torch_windows.RULES,
    **{name: _unary(name) for name in (*_UNARY, "isnan", "isinf", "isfinite")},
    **{name: _binary(name) for name in _BINARY},
    **{f"bitwise_{name}": _bitwise(name) for name in ("and", "or", "xor", "not")},
    **{f"bitwise_{name}": _binary(name) for name in ("left_shift", "right_shift")},
    **{op: _reduction(op) for op in ("sum", "mean", "logsumexp", "argmax", "argmin", "any", "all")},
    **{f"a{op}": _reduction(op) for op in ("max", "min")},
    **{op: _extreme(op) for op in ("max", "min")},
    "add": lambda a: apply("add", a.self, scaled(a.other, a.alpha)),
    "sub": lambda a: apply("sub", a.self, scaled(a.other, a.alpha)),
    "rsub": lambda a: apply("sub", a.other, scaled(a.self, a.alpha)),
    "div": _div,
    "pow": lambda a: elementwise.power(a.self, a.exponent),
    "addcmul": lambda a: apply(
        "add", a.self, apply("mul", apply("mul", a.tensor1, a.tensor2), a.value)
    ),
    **each("clamp clamp_min clamp_max", lambda a: elementwise.clamp(a.self, a.min, a.max)),
    "hardtanh": lambda a: elementwise.clamp(a.self, a.min_val, a.max_val),
    "where": lambda a: apply("where", a.condition, a.self, a.other),
    "masked_fill": lambda a: apply("where", a.mask, _stored(a, "value"), a.self),
    "tril": lambda a: elementwise.triangle(a.self, a.diagonal, upper=False),
    "triu": lambda a: elementwise.triangle(a.self, a.diagonal, upper=True),
    "var": _variance,
    "std": lambda a: apply("sqrt", _variance(a)),
    "var_mean": lambda a: [_variance(a), _reduction("mean")(a)],
    "linalg_vector_norm": lambda a: rows.norm(a.self, a.ord, _dims(a), a.keepdim),
    "norm": lambda a: rows.norm(a.self, a.p, _dims(a), a.keepdim),
    "cumsum": lambda a: rows.along("cumsum", a.self, a.dim),
    "prod": lambda a: scans.product(a.self, _dims(a), a.keepdim),
    "cumprod": lambda a: scans.running("mul", a.self, a.dim),
    **{f"cum{op}": _running_extreme(op) for op in ("max", "min")},
    "logcumsumexp": lambda a: scans.running_logsumexp(a.self, a.dim),
    "sort": _sort,
    "topk": _topk,
    "t": lambda a: ir.transpose(a.self, reversed(range(a.self.rank))),
    "transpose": lambda a: movement.swap(a.self, a.dim0, a.dim1),
    "permute": lambda a: ir.transpose(a.self, a.dims),
    "slice": lambda a: movement.cut(a.self, a.dim, a.start, a.end, a.step),
    "select": lambda a: movement.select(a.self, a.dim, a.index),
    "unbind": lambda a: [movement.select(a.self, a.dim, i) for i in range(len(a.shapes))],
    "flip": lambda a: movement.flip(a.self, a.dims),
    "roll": lambda a: movement.roll(a.self, a.shifts, a.dims or None),
    "cat": lambda a: movement.concat(_joined(a), a.dim),
    "stack": lambda a: movement.stack(a.tensors, a.dim),
    "repeat": lambda a: movement.tile(a.self, a.repeats),
    "repeat_interleave": _repeat_interleave,
    **each("pad constant_pad_nd", _pad),
}
