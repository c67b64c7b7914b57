"""JAX's spellings of the ops that compute. A spelling is one way to write an op in a framework.
Findings save its name, which must therefore never change."""

from .jax_movement import grid
from .program import Spelling, Spellings, Step, calls, only


def _binary(function: str, primitive: str, operator: str = "") -> dict[str, Spelling]:
    infix = {operator: f"{{a}} {operator} {{b}}"} if operator else {}
    return calls(function) | infix | only(lambda s: s.aligned, calls(primitive))


def _reduction(name: str, more: str = "") -> dict[str, Spelling]:
    arguments = "{axis}, keepdims={keep}" + more
    return calls(f"jnp.{name}", "{a}, " + arguments) | {name: f"{{a}}.{name}({arguments})"}


def _by_rows(function: str) -> Spelling:
    """Reduces each row on its own."""
    return lambda s: s.a.rank == 2 and not s.keep and f"jax.vmap({function}, {1 - s.axis})({s.a})"


def _arg(name: str) -> dict[str, Spelling]:
    return {
        f"jnp.{name}": f"jnp.{name}({{a}}, {{axis}}, keepdims={{keep}}).astype(jnp.{{type}})",
        f"lax.{name}": lambda s: not s.keep and f"lax.{name}({s.a}, {s.axis}, jnp.{s.type})",
    }


def _top(which: int) -> str:
    top = f"lax.top_k(jnp.moveaxis({{a}}, {{axis}}, -1), {{k}})[{which}]"
    return f"jnp.moveaxis({top}, -1, {{axis}}).astype(jnp.{{type}})"


def _affine(s: Step, normal: str) -> str:
    return normal + "".join(f" {sign} {x}" for sign, x in zip("*+", s.inputs[1:], strict=False))


def _conv(s: Step) -> str:
    padding = [(width, width) for width in s.padding]
    product = (
        f"lax.conv_general_dilated({s.a}, {s.b}, {s.stride}, {padding}, "
        f"rhs_dilation={s.dilation}, feature_group_count={s.groups})"
    )
    return product + "".join(f" + {x}.reshape({(-1, *[1] * len(padding))})" for x in s.inputs[2:])


def _attention(s: Step) -> str:
    heads = ", ".join(f"{x}.reshape(-1, {x.shape[-2]}, 1, {x.shape[-1]})" for x in s.inputs)
    return f"jax.nn.dot_product_attention({heads}, is_causal={bool(s.causal)}).reshape({s.shape})"


def _spread(s: Step, x: Step) -> str:
    """A scale or a zero point for each element."""
    if s.grain == "block":
        return f"jnp.repeat({x}, {s.block}, {s.axis})[{s.at(f':{s.n}')}].astype('f')"
    return (f"{x}.reshape({s.along(-1, 1)})" if s.grain else str(x)) + ".astype('f')"


def _codes(s: Step) -> str:
    quotient = f"{s.a} / {_spread(s, s.b)}"
    if "f" in s.to:
        return f"jnp.clip({quotient}, *{s.codes})"
    offset = "".join(f" + {_spread(s, x)}" for x in s.inputs[2:])
    return f"jnp.clip(jnp.round({quotient}){offset}, *{s.codes})"


def _real(s: Step, codes: str) -> str:
    offset = "".join(f" - {_spread(s, x)}" for x in s.inputs[2:])
    return f"({codes}{offset}) * {_spread(s, s.b)}"


def _is_matrices(s: Step) -> bool:
    return bool(s.a.rank == s.b.rank == 2)


ARITHMETIC: Spellings = {
    **{
        name: calls(f"jnp.{name} lax.{name}")
        for name in "square sqrt exp exp2 expm1 log log1p sin cos tanh floor ceil sign".split()
    },
    "neg": {"-": "-{a}"} | calls("jnp.negative lax.neg"),
    "abs": calls("jnp.abs abs"),
    "relu": calls("jax.nn.relu") | {"jnp.maximum": "jnp.maximum({a}, 0)"},
    "reciprocal": calls("jnp.reciprocal lax.reciprocal") | {"/": "1 / {a}", "**": "{a} ** -1"},
    "rsqrt": calls("lax.rsqrt"),
    "log2": calls("jnp.log2"),
    "erf": calls("lax.erf jax.scipy.special.erf"),
    "sigmoid": calls("jax.nn.sigmoid lax.logistic jax.scipy.special.expit"),
    "silu": calls("jax.nn.silu"),
    "gelu": {"jax.nn.gelu": lambda s: f"jax.nn.gelu({s.a}, {s.approximate == 'tanh'})"},
    "trunc": calls("jnp.trunc"),
    "round": calls("jnp.round jnp.rint"),
    "add": _binary("jnp.add", "lax.add", "+"),
    "sub": _binary("jnp.subtract", "lax.sub", "-"),
    "mul": _binary("jnp.multiply", "lax.mul", "*"),
    "div": _binary("jnp.divide", "lax.div", "/"),
    "pow": _binary("jnp.power", "lax.pow", "**"),
    "maximum": _binary("jnp.maximum jnp.fmax", "lax.max"),
    "minimum": _binary("jnp.minimum jnp.fmin", "lax.min"),
    "fmod": _binary("jnp.fmod", "lax.rem"),
    "remainder": _binary("jnp.remainder", "", "%"),
    "floor_divide": _binary("jnp.floor_divide", "", "//"),
    "clamp": calls("jnp.clip")
    | {"lax.clamp": lambda s: s.aligned and f"lax.clamp({s.b}, {s.a}, {s.c})"},
    "less": _binary("jnp.less", "lax.lt", "<"),
    "less_equal": _binary("jnp.less_equal", "lax.le", "<="),
    "greater": _binary("jnp.greater", "lax.gt", ">"),
    "greater_equal": _binary("jnp.greater_equal", "lax.ge", ">="),
    "equal": _binary("jnp.equal", "lax.eq", "=="),
    "not_equal": _binary("jnp.not_equal", "lax.ne", "!="),
    "logical_and": _binary("jnp.logical_and", "lax.bitwise_and", "&"),
    "logical_or": _binary("jnp.logical_or", "lax.bitwise_or", "|"),
    "logical_not": calls("jnp.logical_not") | {"~": "~{a}"},
    "arange": {
        "jnp.arange": "jnp.arange({stop}, dtype=jnp.{type})",
        "lax.iota": "lax.iota(jnp.{type}, {stop})",
    },
    "sum": _reduction("sum", ", dtype=jnp.{type}")
    | only(lambda s: s.is_float, {"vmap": _by_rows("jnp.sum")}),
    "mean": _reduction("mean") | {"vmap": _by_rows("jnp.mean")},
    "max": _reduction("max") | {"vmap": _by_rows("jnp.max")},
    "min": _reduction("min") | {"vmap": _by_rows("jnp.min")},
    "logsumexp": calls("jax.nn.logsumexp", "{a}, {axis}, keepdims={keep}"),
    "argmax": _arg("argmax"),
    "argmin": _arg("argmin"),
    "cumsum": only(
        lambda s: not s.exclusive,
        {
            "jnp.cumsum": "jnp.cumsum({a}, {axis}, jnp.{type})",
            "lax.cumsum": "lax.cumsum({a}, {axis})",
            "lax.associative_scan": "lax.associative_scan(lax.add, {a}, axis={axis})",
        },
    )
    | {
        "jnp.cumulative_sum": lambda s: (
            s.exclusive
            and f"jnp.cumulative_sum({s.a}, axis={s.axis}, dtype=jnp.{s.type}, "
            f"include_initial=True)[{s.at(':-1')}]"
        )
    },
    "softmax": calls("jax.nn.softmax", "{a}, {axis}"),
    "log_softmax": calls("jax.nn.log_softmax", "{a}, {axis}"),
    "layernorm": {"jax.nn.standardize": lambda s: _affine(s, f"jax.nn.standardize({s.a})")},
    "rmsnorm": {
        "lax.rsqrt": lambda s: _affine(
            s, f"{s.a} * lax.rsqrt(jnp.mean({s.a} ** 2, -1, keepdims=True) + 1e-5)"
        )
    },
    "sort": {
        "jnp.sort": "jnp.sort({a}, {axis}, descending={descending})",
        "lax.sort": lambda s: not s.descending and f"lax.sort({s.a}, {s.axis})",
    },
    "argsort": {
        "jnp.argsort": "jnp.argsort({a}, {axis}, descending={descending}).astype(jnp.{type})"
    },
    "topk": {"lax.top_k": _top(0)},
    "argtopk": {"lax.top_k": _top(1)},
    "matmul": {"@": "{a} @ {b}"}
    | calls("jnp.matmul")
    | only(lambda s: s.b.rank <= 2, calls("jnp.dot"))
    | only(
        _is_matrices,
        {
            "jnp.einsum": "jnp.einsum('ik,kj->ij', {all})",
            "lax.dot_general": "lax.dot_general({all}, (((1,), (0,)), ((), ())))",
            "rows": "jax.vmap(lambda row: row @ {b})({a})",
            "columns": "jax.vmap(lambda column: {a} @ column, 1, 1)({b})",
        },
    ),
    "conv": {"lax.conv_general_dilated": _conv},
    # Its softmax is in f32 whatever the dtype.
    "attention": only(lambda s: s.dtype != "f64", {"jax.nn.dot_product_attention": _attention}),
    "scatter_add": {"at.add": lambda s: f"{s.a}.at[{grid(s)}].add({s.c})"},
    "segment_sum": calls("jax.ops.segment_sum", "{all}, {segments}"),
    "quantize": only(
        lambda s: s.a.dtype == "f32", {"round": lambda s: f"{_codes(s)}.astype(jnp.{s.type})"}
    ),
    "dequantize": {"scale": lambda s: _real(s, f"{s.a}.astype('f')")},
    "fake_quantize": only(
        lambda s: s.dtype == "f32" and "f" not in s.to, {"round": lambda s: _real(s, _codes(s))}
    ),
    "qmatmul": only(
        lambda s: s.dtype == "f32",
        {"after": "{a} @ {b}.astype('f') * {c} * {d}", "before": "({a} * {c}) @ ({b} * {d})"},
    ),
}
