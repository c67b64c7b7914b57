"""Each op, as a spec and as each framework spells it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import torch
import torch.nn.functional as F

Kernel = Callable[..., Any]


@dataclass(frozen=True)
class Op:
    spec: str
    shapes: dict[str, tuple[int | str, ...]]
    torch: Kernel | None
    jax: Kernel | None
    dtypes: dict[str, str] = field(default_factory=dict)  # Of the inputs that are no floats.
    tensors: dict[str, dict[str, Any]] = field(default_factory=dict)


# A few sizes each, since JAX compiles for every shape.
DIMS = {
    "m": {"one_of": [1, 5]},
    "n": {"one_of": [4, 33, 300]},
    "t": {"one_of": [2, 19, 70]},
    "d": {"one_of": [8, 32]},
    # At other lengths, PyTorch's int8 product overruns its rows or crashes; see docs/results.md.
    "k": {"one_of": [16, 48]},
}

Shapes = dict[str, tuple[int | str, ...]]
X: Shapes = {"x": ("m", "n")}
XW: Shapes = X | {"w": ("m", "n")}
QKV: Shapes = dict.fromkeys("qkv", (1, 2, "t", "d"))
UPDATES: Shapes = {"x": ("t", 3), "i": ("m",), "u": ("m", 3)}
INDEX = {"i": "i32"}


def jax_attention(q: Any, k: Any, v: Any, mask: Any = None, causal: bool = False) -> Any:
    q, k, v = (x.swapaxes(1, 2) for x in (q, k, v))
    return jax.nn.dot_product_attention(q, k, v, mask=mask, is_causal=causal).swapaxes(1, 2)


def jax_conv(x: Any, w: Any) -> Any:
    return jax.lax.conv_general_dilated(x, w, (2, 1), [(1, 1), (1, 1)], feature_group_count=2)


def torch_quantize(x: Any) -> Any:
    return torch.fake_quantize_per_tensor_affine(x, 0.25, 3, -128, 127)


_FUNCTIONS = "abs square reciprocal sqrt exp exp2 expm1 log log2 log1p sin cos tanh"
_STEPS = "floor ceil trunc round sign"

OPS: dict[str, Op] = {
    **{
        name: Op(f"{name}(x)", X, getattr(torch, name), getattr(jnp, name))
        for name in f"{_FUNCTIONS} {_STEPS}".split()
    },
    **{
        name: Op(f"{name}(x, w)", XW, getattr(torch, name), getattr(jnp, name))
        for name in ("maximum", "minimum", "fmod", "remainder", "pow")
    },
    **{
        name: Op(f"{name}(x)", X, getattr(F, name), getattr(jax.nn, name))
        for name in ("relu", "sigmoid", "silu")
    },
    "add": Op("x + w", XW, torch.add, jnp.add),
    "mul": Op("x * w", XW, torch.mul, jnp.multiply),
    "div": Op("x / w", XW, torch.div, jnp.divide),
    "less": Op("x < w", XW, torch.lt, jnp.less),
    "rsqrt": Op("rsqrt(x)", X, torch.rsqrt, jax.lax.rsqrt),
    "erf": Op("erf(x)", X, torch.erf, jax.lax.erf),
    "gelu": Op("gelu(x)", X, F.gelu, lambda x: jax.nn.gelu(x, False)),
    "gelu-tanh": Op(
        "gelu(x, approximate='tanh')", X, lambda x: F.gelu(x, approximate="tanh"), jax.nn.gelu
    ),
    "cast-fp8": Op(
        "cast(x, to='f8e4m3fn')",
        X,
        lambda x: x.to(torch.float8_e4m3fn),
        lambda x: x.astype(jnp.float8_e4m3fn),
    ),
    "cast-int": Op("cast(x, to='i32')", X, lambda x: x.int(), lambda x: x.astype(jnp.int32)),
    "transpose": Op("transpose(x)", X, lambda x: x.T.contiguous(), jnp.transpose),
    "concat": Op("concat(x, w)", XW, lambda *xs: torch.cat(xs, -1), lambda *xs: jnp.hstack(xs)),
    "sum": Op("sum(x)", X, lambda x: x.sum(-1), lambda x: x.sum(-1)),
    "mean": Op("mean(x)", X, lambda x: x.mean(-1), lambda x: x.mean(-1)),
    "max": Op("max(x)", X, lambda x: x.amax(-1), lambda x: x.max(-1)),
    "cumsum": Op("cumsum(x)", X, lambda x: x.cumsum(-1), lambda x: x.cumsum(-1)),
    "softmax": Op("softmax(x)", X, lambda x: x.softmax(-1), jax.nn.softmax),
    "log_softmax": Op("log_softmax(x)", X, lambda x: x.log_softmax(-1), jax.nn.log_softmax),
    "logsumexp": Op(
        "logsumexp(x)", X, lambda x: x.logsumexp(-1), lambda x: jax.nn.logsumexp(x, -1)
    ),
    "layernorm": Op(
        "layernorm(x, g, b)",
        X | {"g": ("n",), "b": ("n",)},
        lambda x, g, b: F.layer_norm(x, g.shape, g, b),
        lambda x, g, b: jax.nn.standardize(x) * g + b,
    ),
    "rmsnorm": Op(
        "rmsnorm(x, g)", X | {"g": ("n",)}, lambda x, g: F.rms_norm(x, g.shape, g, 1e-5), None
    ),
    "matmul": Op("x @ w", X | {"w": ("n", "d")}, torch.matmul, jnp.matmul),
    "conv": Op(
        "conv(x, w, stride=[2, 1], padding=[1, 1], groups=2)",
        {"x": (2, 4, "m", "d"), "w": (6, 2, 3, 3)},
        lambda x, w: F.conv2d(x, w, None, (2, 1), 1, groups=2),
        jax_conv,
    ),
    "attention": Op(
        "attention(q, k, v, causal=true)",
        QKV,
        lambda q, k, v: F.scaled_dot_product_attention(q, k, v, is_causal=True),
        lambda q, k, v: jax_attention(q, k, v, causal=True),
    ),
    "attention-mask": Op(
        "attention(q, k, v, mask)",
        QKV | {"mask": (1, 1, "t", "t")},
        lambda q, k, v, mask: F.scaled_dot_product_attention(q, k, v, mask),
        jax_attention,
        {"mask": "bool"},
    ),
    "argmax": Op("argmax(x, ties='first')", X, lambda x: x.argmax(-1), lambda x: x.argmax(-1)),
    "sort": Op("sort(x)", X, lambda x: x.sort().values, jnp.sort),
    "argsort": Op("argsort(x)", X, torch.argsort, jnp.argsort),
    "topk": Op(
        "y = topk(x, k=3); i = argtopk(x, k=3)",
        X,
        lambda x: x.topk(3),
        lambda x: jax.lax.top_k(x, 3),
    ),
    "gather": Op(
        "gather(x, i)",
        X | {"i": ("t",)},
        lambda x, i: x.index_select(1, i),
        lambda x, i: x[:, i],
        INDEX,
    ),
    "scatter": Op(
        "scatter(x, i, u, axis=0)",
        UPDATES,
        lambda x, i, u: x.index_copy(0, i.long(), u),
        lambda x, i, u: x.at[i].set(u),
        INDEX,
    ),
    "scatter_add": Op(
        "scatter_add(x, i, u, axis=0)",
        UPDATES,
        lambda x, i, u: x.index_add(0, i, u),
        lambda x, i, u: x.at[i].add(u),
        INDEX,
    ),
    "segment_sum": Op(
        "segment_sum(x, i, segments=6, axis=0)",
        {"x": ("t", 3), "i": ("t",)},
        lambda x, i: torch.segment_reduce(x, "sum", lengths=i.bincount(minlength=6)),
        lambda x, i: jax.ops.segment_sum(x, i, 6, indices_are_sorted=True),
        INDEX,
        {"i": {"sorted": True}},
    ),
    "fake-quantize": Op(
        "dequantize(quantize(x, scale=0.25, zero_point=3, to='i8'), scale=0.25, zero_point=3)",
        X,
        torch_quantize,
        None,
    ),
    "qmatmul": Op(
        "qmatmul(x, w, b_scale=s)",
        {"x": ("m", "k"), "w": ("k", "n"), "s": ("n",)},
        lambda x, w, s: torch._weight_int8pack_mm(x.clone(), w.T.contiguous(), s),
        None,
        {"w": "i8"},
    ),
}
