"""PyTorch's spellings of the ops that compute. A spelling is one way to write an op in a framework.
Findings save its name, which must therefore never change."""

from collections.abc import Callable

import numpy as np

from .program import Spelling, Spellings, Step, calls, only
from .torch_movement import by_element, by_slice

_DECOMPOSED = "torch.ops.quantized_decomposed"


def _unary(name: str, others: str = "") -> dict[str, Spelling]:
    return calls(f"torch.{name} {others}") | {"in-place": f"{{a}}.clone().{name}_()"}


def _has_number(s: Step) -> bool:
    return bool(s.b.leaf == "constant" and s.b.rank == 0)


def _binary(name: str, operator: str = "") -> dict[str, Spelling]:
    """The spellings of a binary op. One passes a constant scalar as a Python number, which reaches
    other code in PyTorch."""
    found = calls(f"torch.{name}") | ({operator: f"{{a}} {operator} {{b}}"} if operator else {})
    return found | only(_has_number, {"number": f"torch.{name}({{a}}, {{b.value}})"})


def _reduction(names: str, then: str = "") -> dict[str, Spelling]:
    return {name: f"{{a}}.{name}({{axis}}, {{keep}}){then}" for name in names.split()}


def _extreme(name: str, which: int) -> dict[str, Spelling]:
    both = f"{{a}}.aminmax(dim={{axis}}, keepdim={{keep}})[{which}]"
    return _reduction(f"a{name}") | _reduction(name, ".values") | {"aminmax": both}


def _arg(name: str) -> dict[str, Spelling]:
    return _reduction(f"arg{name}", ".to(torch.{type})") | _reduction(
        name, ".indices.to(torch.{type})"
    )


def _norm(name: str) -> dict[str, Spelling]:
    def spelling(s: Step) -> str:
        more = "".join(f", {x}" for x in s.inputs[1:])
        return f"{name}({s.a}, [{s.shape[-1]}]{more}, eps=1e-5)"

    return {name: spelling}


def _conv(s: Step) -> str:
    settings = f"stride={s.stride}, padding={s.padding}, dilation={s.dilation}, groups={s.groups}"
    return f"F.conv{s.rank - 2}d({s.all}, {settings})"


def _by_tensor(s: Step) -> bool:
    return not s.grain and all(x.leaf == "constant" for x in s.inputs[1:])


def _numbers(s: Step) -> str:
    return f"{s.b.value}, {s.c.value if s.inputs[2:] else 0}"


def _channels(s: Step, dtype: str) -> str:
    zeros = f"{s.c}.{dtype}()" if s.inputs[2:] else f"torch.zeros({s.n}).{dtype}()"
    return f"{s.b}, {zeros}, {s.axis}"


def _groups(s: Step, codes: Step) -> object:
    """The scales, zero points and the rest, for blocks along a matrix's rows."""
    zeros = str(s.c) if s.inputs[2:] else f"torch.zeros_like({s.b})"
    return (
        s.grain == "block"
        and (s.rank, s.axis, s.n % s.block, codes.dtype) == (2, 1, 0, "i8")
        and f"{s.b}, {zeros}, -128, 127, torch.int8, {s.block}"
    )


def _limits(codes: Step) -> str:
    return f"{np.iinfo(codes.type).min}, {np.iinfo(codes.type).max}, torch.{codes.type}"


def _decomposed(op: str, codes_of: Callable[[Step], Step]) -> dict[str, Spelling]:
    return only(
        lambda s: codes_of(s).dtype in ("i8", "u8", "i16") and s.b.dtype == "f32",
        {
            "per_tensor": lambda s: (
                _by_tensor(s)
                and f"{_DECOMPOSED}.{op}_per_tensor({s.a}, {_numbers(s)}, {_limits(codes_of(s))})"
            ),
            "per_channel": lambda s: (
                s.grain == "channel"
                and f"{_DECOMPOSED}.{op}_per_channel({s.a}, {_channels(s, 'long')}, "
                f"{_limits(codes_of(s))})"
            ),
            "per_channel_group": lambda s: (
                _groups(s, codes_of(s))
                and f"{_DECOMPOSED}.{op}_per_channel_group({s.a}, {_groups(s, codes_of(s))})"
            ),
        },
    )


_UNARY = "neg abs square sign reciprocal sqrt rsqrt exp exp2 expm1 log log2 log1p sin cos tanh erf"

ARITHMETIC: Spellings = {
    **{name: _unary(name) for name in f"{_UNARY} floor ceil trunc round".split()},
    "relu": _unary("relu", "F.relu") | {"clamp_min": "{a}.clamp_min(0)"},
    "sigmoid": _unary("sigmoid", "torch.special.expit"),
    "silu": calls("F.silu"),
    "gelu": {"F.gelu": "F.gelu({a}, approximate='{approximate}')"},
    "add": _binary("add", "+"),
    "sub": _binary("sub", "-")
    | {"alpha": lambda s: s.is_float and f"torch.add({s.all}, alpha=-1)"},
    "mul": _binary("mul", "*"),
    "div": _binary("div", "/"),
    "pow": _binary("pow", "**"),
    "maximum": calls("torch.maximum torch.fmax torch.clamp_min"),
    "minimum": calls("torch.minimum torch.fmin torch.clamp_max"),
    "fmod": _binary("fmod"),
    "remainder": _binary("remainder", "%"),
    "floor_divide": _binary("floor_divide", "//")
    | {"div": "torch.div({all}, rounding_mode='floor')"},
    "clamp": calls("torch.clamp"),
    "less": _binary("lt", "<"),
    "less_equal": _binary("le", "<="),
    "greater": _binary("gt", ">"),
    "greater_equal": _binary("ge", ">="),
    "equal": _binary("eq", "=="),
    "not_equal": _binary("ne", "!="),
    "logical_and": calls("torch.logical_and") | {"&": "{a} & {b}"},
    "logical_or": calls("torch.logical_or") | {"|": "{a} | {b}"},
    "logical_not": calls("torch.logical_not") | {"~": "~{a}"},
    "arange": {"torch.arange": "torch.arange({stop}, dtype=torch.{type})"},
    "sum": {"sum": "{a}.sum({axis}, {keep}, dtype=torch.{type})"},
    "mean": _reduction("mean"),
    "max": _extreme("max", 1),
    "min": _extreme("min", 0),
    "logsumexp": _reduction("logsumexp"),
    "argmax": _arg("max"),
    "argmin": _arg("min"),
    "cumsum": only(lambda s: not s.exclusive, {"cumsum": "{a}.cumsum({axis}, dtype=torch.{type})"}),
    "softmax": calls("torch.softmax F.softmax", "{a}, {axis}"),
    "log_softmax": calls("torch.log_softmax", "{a}, {axis}"),
    "layernorm": _norm("F.layer_norm"),
    "rmsnorm": _norm("F.rms_norm"),
    "sort": {"sort": lambda s: f"{s.a}.sort({s.axis}, {bool(s.descending)}).values"},
    "argsort": {
        "argsort": lambda s: f"{s.a}.argsort({s.axis}, {bool(s.descending)}).to(torch.{s.type})"
    },
    "topk": {"topk": "{a}.topk({k}, {axis}).values"},
    "argtopk": {"topk": "{a}.topk({k}, {axis}).indices.to(torch.{type})"},
    "matmul": {
        "@": "{a} @ {b}",
        "torch.mm": lambda s: s.a.rank == s.b.rank == 2 and f"torch.mm({s.all})",
        "F.linear": lambda s: s.b.rank == 2 and f"F.linear({s.a}, {s.b}.t())",
        "torch.einsum": lambda s: (
            min(s.a.rank, s.b.rank) > 1 and f"torch.einsum('...ik,...kj->...ij', {s.all})"
        ),
    },
    "conv": {"F.conv": _conv},
    "attention": {
        "sdpa": lambda s: f"F.scaled_dot_product_attention({s.all}, is_causal={bool(s.causal)})"
    },
    "scatter_add": only(
        by_element,
        {
            "scatter_add": "{a}.scatter_add({axis}, {b}.long(), {c})",
            "scatter_reduce": "{a}.scatter_reduce({axis}, {b}.long(), {c}, 'sum')",
        },
    )
    | only(by_slice, {"index_add": "{a}.index_add({axis}, {b}, {c})"}),
    "segment_sum": {
        "index_add": "{a}.new_zeros({shape}).index_add(0, {b}, {a})",
        "index_put": "{a}.new_zeros({shape}).index_put([{b}], {a}, accumulate=True)",
    },
    "quantize": _decomposed("quantize", lambda s: s),
    "dequantize": _decomposed("dequantize", lambda s: s.a),
    "fake_quantize": only(
        lambda s: s.dtype == "f32" and "f" not in s.to,
        {
            "per_tensor": lambda s: (
                _by_tensor(s)
                and f"torch.fake_quantize_per_tensor_affine({s.a}, {_numbers(s)}, *{s.codes})"
            ),
            "per_channel": lambda s: (
                s.grain == "channel"
                and f"torch.fake_quantize_per_channel_affine({s.a}, {_channels(s, 'int')}, "
                f"*{s.codes})"
            ),
        },
    ),
    "qmatmul": only(lambda s: s.dtype == "f32", {"after": "{a} @ {b}.float() * {c} * {d}"}),
}
