"""Reference functions as users write them, for the tracer and for the oracle behind it."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import torch
import torch.nn.functional as F
from scipy import special

Shapes = list[tuple[int, ...]]

# (id, arrays, function, input shapes, input dtypes). Integer inputs index an axis of 3 or more.
REFERENCES: list[tuple[str, str, Callable[..., Any], Shapes, list[str]]] = []
# For an id, a piece of text that its spec has.
EXPECTED: dict[str, str] = {}

X = [(3, 8)]
XX = [(3, 8), (3, 8)]
XG = [(3, 8), (8,)]
XGB = [(3, 8), (8,), (8,)]
QKV = [(2, 4, 5, 8)] * 3
GQA = [(2, 4, 5, 8), (2, 2, 7, 8), (2, 2, 7, 8)]
BTHD = [(2, 5, 4, 8), (2, 7, 2, 8), (2, 7, 2, 8)]


def add(
    arrays: str,
    name: str,
    function: Callable[..., Any],
    shapes: Shapes = X,
    expected: str = "",
    dtypes: str = "f32",
) -> None:
    """The last of `dtypes` stands for the remaining inputs too."""
    given = dtypes.split()
    each = given + given[-1:] * (len(shapes) - len(given))
    REFERENCES.append((f"{arrays}-{name}", arrays, function, shapes, each))
    EXPECTED[f"{arrays}-{name}"] = expected


def shared(arrays: str, xp: Any, erf: Any) -> None:
    """What NumPy and JAX spell alike."""

    def softmax(x: Any, axis: Any = -1) -> Any:
        e = xp.exp(x - x.max(axis, keepdims=True))
        return e / e.sum(axis, keepdims=True)

    def logsumexp(x: Any) -> Any:
        peak = x.max(-1)
        return peak + xp.log(xp.exp(x - peak[..., None]).sum(-1))

    def log_softmax(x: Any) -> Any:
        z = x - xp.max(x, axis=-1, keepdims=True)
        return z - xp.log(xp.sum(xp.exp(z), axis=-1, keepdims=True))

    def layernorm(x: Any, g: Any, b: Any) -> Any:
        return (x - x.mean(-1, keepdims=True)) / xp.sqrt(x.var(-1, keepdims=True) + 1e-5) * g + b

    def one_pass(x: Any, g: Any, b: Any) -> Any:
        mean = x.mean(-1, keepdims=True)
        var = xp.maximum((x * x).mean(-1, keepdims=True) - mean**2, 0.0)
        return (x - mean) * ((var + 1e-6) ** -0.5 * g) + b

    def rmsnorm(x: Any, g: Any) -> Any:
        wide = x.astype(np.float32)
        return (g * wide / xp.sqrt((wide**2).sum(-1) / x.shape[-1] + 1e-6)[..., None]).astype(
            x.dtype
        )

    def causal(q: Any, k: Any, v: Any) -> Any:
        logits = xp.einsum("bhqd,bhkd->bhqk", q, k) / math.sqrt(q.shape[-1])
        mask = xp.tril(xp.ones(logits.shape[-2:], bool))
        return xp.einsum("bhqk,bhkd->bhqd", softmax(xp.where(mask, logits, -xp.inf)), v)

    def tokens_first(q: Any, k: Any, v: Any) -> Any:
        k, v = (xp.repeat(x, q.shape[2] // x.shape[2], axis=2) for x in (k, v))
        return xp.einsum(
            "bkqh,bkhd->bqhd", softmax(xp.einsum("bqhd,bkhd->bkqh", q * 0.25, k), 1), v
        )

    def late_division(q: Any, k: Any, v: Any) -> Any:
        logits = q @ k.swapaxes(-1, -2)
        e = xp.exp(logits - logits.max(-1, keepdims=True))
        return e @ v / e.sum(-1, keepdims=True)

    def masked(fill: float) -> Callable[..., Any]:
        return lambda q, k, v, m: softmax(xp.where(m, q @ k.swapaxes(-1, -2), fill)) @ v

    def tanh_gelu(x: Any) -> Any:
        return 0.5 * x * (1 + xp.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))

    def dynamic(x: Any) -> Any:
        scale = xp.abs(x).max(-1, keepdims=True) / 127 + 1e-8
        return xp.clip(xp.round(x / scale), -127, 127).astype(np.int8), scale

    def rope(x: Any) -> Any:
        half = x.shape[-1] // 2
        angles = xp.arange(x.shape[0])[:, None] * 100.0 ** (-xp.arange(half) / half)
        a, b = x[..., :half], x[..., half : 2 * half]
        c, s = xp.cos(angles).astype(x.dtype), xp.sin(angles).astype(x.dtype)
        return xp.concatenate([a * c - b * s, a * s + b * c], -1)

    table: list[tuple[Any, ...]] = [
        ("softmax", softmax, X, "= softmax(x0)"),
        ("softmax-f16", softmax, X, "= softmax(x0)", "f16"),
        ("softmax-axes", lambda x: softmax(x, (0, 2)), [(3, 4, 5)], "softmax("),
        ("softmax-naive", lambda x: xp.exp(x) / xp.exp(x).sum(0), X, "softmax("),
        ("logsumexp", logsumexp, X, "= logsumexp(x0)"),
        ("log-softmax", log_softmax, X, "= log_softmax(x0)"),
        ("layernorm", layernorm, XGB, "= layernorm(x0, x1, x2, eps=1e-05)"),
        ("layernorm-f64", layernorm, XGB, "= layernorm(x0, x1, x2, eps=1e-05)", "f64"),
        ("layernorm-one-pass", one_pass, XGB, "= layernorm(x0, x1, x2, eps=1e-06)"),
        ("rmsnorm", rmsnorm, XG, "= rmsnorm(x0, x1, eps=1e-06)", "f16"),
        ("causal", causal, QKV, "= attention(x0, x1, x2, causal=true)"),
        ("tokens-first", tokens_first, BTHD, "attention("),
        ("late-division", late_division, QKV, "= attention(x0, x1, x2, scale=1.0)"),
        ("low-mask", masked(-1e30), [*QKV, (5, 5)], "attention(", "f32 f32 f32 bool"),
        ("soft-mask", masked(-5.0), [*QKV, (5, 5)], "softmax(", "f32 f32 f32 bool"),
        ("gelu", lambda x: 0.5 * x * (1 + erf(x / math.sqrt(2))), X, "= gelu(x0)"),
        ("gelu-tanh", tanh_gelu, X, "= gelu(x0, approximate='tanh')"),
        ("gelu-tanh-f16", tanh_gelu, X, "= gelu(x0, approximate='tanh')", "f16"),
        ("almost-gelu", lambda x: 0.5 * x * (1 + erf(x * 0.707)), X, "erf("),
        ("sigmoid", lambda x: 1 / (1 + xp.exp(-x)), X, "= sigmoid(x0)"),
        ("swiglu", lambda x, y: y * x / (1 + xp.exp(-x)), XX, "silu(x0)"),
        ("scalar-f16", lambda x: x * 0.1, X, "cast(0.1, to='f16', optional=true)", "f16"),
        ("dynamic-int8", dynamic, X, "to='i8', narrow=true"),
        (
            "affine-u8",
            lambda x: xp.clip(xp.round(x / 0.1) + 7, 0, 255).astype(np.uint8),
            X,
            "zero_point=",
        ),
        ("fp8", lambda x: x.astype(ml_dtypes.float8_e4m3fn), X, "cast(x0, to='f8e4m3fn')"),
        ("wrap", lambda x, y: (x * 60 - y).astype(np.float32), XX, "remainder(", "i8"),
        ("nibbles", lambda x: xp.stack([(x * 37) & 15, (x * 37) >> 4], -1), X, "", "u8"),
        ("rope", rope),
        (
            "steps",
            lambda x: (xp.floor(x), xp.ceil(x), xp.trunc(x), xp.sign(x), xp.round(x)),
            X,
            "trunc(",
        ),
        ("remainders", lambda x, y: (x % y, xp.fmod(x, y), xp.floor(x / y)), XX, "remainder("),
        ("whole", lambda i: (i // 2, (i - 1) % 2, -i, i * i, ~i), X, "", "i32"),
        ("powers", lambda x: (x**2, x**5, x**-3, xp.abs(x) ** 1.5, 2.0**x)),
        ("logs", lambda x: (xp.log1p(x * x), xp.expm1(x), xp.log2(x * x), xp.logaddexp(x, 0.0))),
        ("logic", lambda x, y: ((x > y) & ~(x < 0) | (y >= 1), (x > 0).any(0), (x > y).sum()), XX),
        (
            "statistics",
            lambda x: (x.mean(), x.std(0, ddof=1), x.min((0, 1)), xp.linalg.norm(x, axis=1)),
        ),
        ("cumsum", lambda x: (x.cumsum(0), xp.cumsum(x))),
        ("arg", lambda x: (x.argmax(0), x.argmin(), xp.argsort(x), xp.sort(x, axis=0))),
        ("argtopk", lambda x: xp.argsort(-x)[:, :2], X, "= argtopk(x0, k=2)"),
        (
            "moves",
            lambda x: (x.T[::-2], xp.roll(x, 3, 1), xp.flip(x), xp.tile(x, (2, 1, 2)), x[-1, None]),
        ),
        ("pad", lambda x: (xp.pad(x, ((1, 0), (2, 1)), constant_values=2.0), xp.triu(x, 1))),
        ("split", lambda x: xp.split(xp.concatenate([x, -x], 1), 2, 1)),
        ("products", lambda a, b: (a @ b, b @ a.T, xp.dot(b, b), xp.outer(b, b)), XG),
        ("tensordot", lambda a, b: xp.tensordot(a, b, ((0, 2), (2, 1))), [(3, 4, 5), (2, 5, 3)]),
        ("einsum", lambda a, b: xp.einsum("...ij,kj", a, b), [(3, 4, 5), (2, 5)]),
        ("int-matmul", lambda a, b: a.astype(np.int32) @ b.astype(np.int32).T, XX, "@", "i8"),
        (
            "take",
            lambda x, i: (x[i], x[:, i], xp.take(x, i, axis=1)),
            [(3, 8), (4, 2)],
            "gather(x0, x1",
            "f32 i32",
        ),
        (
            "take-along",
            lambda x, i: xp.take_along_axis(x, i, 1),
            [(3, 8), (3, 4)],
            "take_along(x0, x1",
            "f32 i32",
        ),
        ("pick", lambda x, i: x[xp.arange(len(x)), i], [(3, 8), (3,)], "take_along(", "f32 i32"),
        ("scalars", lambda x, y: (x * y + 1, x.sum(), y), [(), ()]),
    ]
    for row in table:
        add(arrays, *row)


shared("numpy", np, special.erf)
shared("jax", jnp, jax.scipy.special.erf)


def numpy_in_place(x: Any, y: Any) -> Any:
    out = np.empty_like(x)
    out[:, ::2] = x[:, ::2]
    out[:, 1::2] = -y[:, 1::2]
    out[:, :1] += y[:, -1:]
    out[out < 0] = 0
    out -= y
    return out, x


def numpy_add_at(x: Any, i: Any) -> Any:
    out = np.zeros_like(x)
    np.add.at(out, i, x)
    return out


add("numpy", "in-place", numpy_in_place, XX)
add("numpy", "add-at", numpy_add_at, [(3, 8), (3,)], "scatter_add(", "f32 i64")
add("numpy", "many-parts", lambda x: np.stack([x * i for i in range(70)]), X, "concat(")
add("numpy", "whole-power", lambda i: 2**i, X, "round(", "i32")
add("numpy", "expit", lambda x: x * special.expit(x), X, "= silu(x0)")
add(
    "numpy",
    "bf16",
    lambda x: x.astype(ml_dtypes.bfloat16).astype(np.float32) * 3,
    X,
    "optional=true",
)


def jax_conv(x: Any, w: Any) -> Any:
    layouts = ("NHWC", "HWIO", "NHWC")
    return jax.lax.conv_general_dilated(x, w, (2, 1), "SAME", None, (1, 2), layouts, 2)


def jax_attention(**options: Any) -> Callable[..., Any]:
    return lambda q, k, v, *mask: jax.nn.dot_product_attention(q, k, v, None, *mask, **options)


INDEXED = [(3, 8), (3,)]
_JAX: list[tuple[Any, ...]] = [
    ("nn-softmax", jax.nn.softmax, X, "= softmax(x0)", "bf16"),
    ("nn-log-softmax", jax.nn.log_softmax, X, "= log_softmax(x0)", "bf16"),
    ("nn-logsumexp", lambda x: jax.nn.logsumexp(x, 0), X, "= logsumexp(x0, axis=0)"),
    ("nn-logsumexp-all", jax.nn.logsumexp, X, "logsumexp("),
    ("nn-standardize", jax.nn.standardize, X, "= layernorm(x0, eps=1e-05)"),
    ("nn-gelu", jax.nn.gelu, X, "= gelu(x0, approximate='tanh')", "bf16"),
    ("nn-gelu-erf", lambda x: jax.nn.gelu(2 * x, False), X, "= gelu(_t0)", "bf16"),
    ("nn-silu", jax.checkpoint(jax.nn.silu), X, "= silu(x0)"),
    ("nn-relu", jax.nn.relu, X, "= relu(x0)"),
    (
        "nn-others",
        lambda x: (jax.nn.softplus(x), jax.nn.elu(x), jax.nn.leaky_relu(x), jax.nn.relu6(x)),
    ),
    ("nn-attention", jax_attention(), QKV, "attention("),
    ("nn-attention-gqa", jax_attention(is_causal=True), BTHD, "causal=true", "bf16"),
    ("nn-attention-mask", jax_attention(), [*BTHD, (2, 4, 5, 7)], "attention(", "f32 f32 f32 bool"),
    ("one-hot", lambda i: jax.nn.one_hot(i, 3), [(8,)], "", "i32"),
    ("top-k", lambda x: jax.lax.top_k(x, min(2, x.shape[1])), X, "argtopk(x0, k=2)"),
    ("descending", lambda x: jnp.argsort(x, descending=True), X, "= argsort(x0, descending=true)"),
    ("conv", jax_conv, [(2, 6, 5, 4), (3, 2, 2, 6)], "conv("),
    ("at-add", lambda x, i: x.at[i].add(x), INDEXED, "scatter_add(x0, x1", "f32 i32"),
    ("at-set", lambda x, i: x.at[:, i].set(1.0), INDEXED, "scatter(x0, x1", "f32 i32"),
    ("at-slices", lambda x: (x.at[0].set(1.0), x.at[:, 1:4].add(2.0), x.at[:, ::2].set(0.0))),
    (
        "segment-sum",
        lambda x, i: jax.ops.segment_sum(x, i - 1, 2),
        INDEXED,
        "segment_sum(",
        "f32 i32",
    ),
    ("take-clip", lambda x, i: jnp.take(x, i * 3 - 1, 0, mode="clip"), INDEXED, "", "f32 i32"),
    (
        "dynamic",
        lambda x, i: (x[i[0]], jax.lax.dynamic_slice_in_dim(x, i[0], 1, 1)),
        INDEXED,
        "",
        "f32 i32",
    ),
    ("vmap", jax.vmap(lambda x, i: x[i] * x.sum()), INDEXED, "", "f32 i32"),
]
for _row in _JAX:
    add("jax", *_row)


def hf_rmsnorm(x: Any, g: Any) -> Any:
    wide = x.to(torch.float32)
    wide = wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-6)
    return g * wide.to(x.dtype)


def torch_layernorm(x: Any, g: Any, b: Any) -> Any:
    var, mean = torch.var_mean(x, -1, keepdim=True, unbiased=False)
    return g * (x - mean) * torch.rsqrt(var + 1e-5) + b


def hf_attention(q: Any, k: Any, v: Any) -> Any:
    k, v = (x.repeat_interleave(q.shape[1] // x.shape[1], 1) for x in (k, v))
    logits = torch.matmul(q, k.transpose(2, 3)) * q.shape[-1] ** -0.5
    future = torch.ones(logits.shape[-2:], dtype=torch.bool, device=q.device).triu(1)
    logits.masked_fill_(future, float("-inf"))
    weights = F.softmax(logits, dim=-1, dtype=torch.float32).to(q.dtype)
    return F.dropout(weights, p=0.0) @ v


def additive_mask(q: Any, k: Any, v: Any) -> Any:
    mask = torch.full((q.shape[-2], k.shape[-2]), -torch.inf).triu(1)
    return (q @ k.mT / math.sqrt(q.size(-1)) + mask).softmax(-1) @ v


def torch_in_place(x: Any, y: Any) -> Any:
    out = torch.empty(x.shape)
    out[:, :1] = y[:, -1:]
    out[:, 1:] = x[:, 1:]
    out[0] += 1
    out[out < 0] = 0
    x.mul_(2).add_(out)
    return out, x


def torch_rope(x: Any) -> Any:
    half = x.shape[-1] // 2
    angles = torch.outer(torch.arange(len(x)).float(), 1 / 100 ** (torch.arange(half) / half))
    a, b = x[:, : 2 * half : 2], x[:, 1::2]
    pairs = [a * angles.cos() - b * angles.sin(), a * angles.sin() + b * angles.cos()]
    return torch.stack(pairs, -1).flatten(-2)


def sdpa(**options: Any) -> Callable[..., Any]:
    return lambda *args: F.scaled_dot_product_attention(*args, **options)


torch.manual_seed(0)
MLP = torch.nn.Sequential(
    torch.nn.LayerNorm(8), torch.nn.Linear(8, 6), torch.nn.GELU(), torch.nn.Dropout(0.5)
).eval()
_TORCH: list[tuple[Any, ...]] = [
    ("softmax", lambda x: x.softmax(0), X, "= softmax(x0, axis=0)", "bf16"),
    ("softmax-wide", lambda x: torch.softmax(x.float(), -1).to(x.dtype), X, "= softmax(x0)", "f16"),
    (
        "softmax-by-hand",
        lambda x: (e := (x - x.max(-1, True).values).exp()) / e.sum(-1, True),
        X,
        "= softmax(x0)",
    ),
    ("log-softmax", lambda x: (F.log_softmax(x, -1), x.logsumexp((0, 1))), X, "log_softmax(x0)"),
    (
        "layer-norm",
        lambda x, g, b: F.layer_norm(x, g.shape, g, b),
        XGB,
        "= layernorm(x0, x1, x2, eps=1e-05)",
    ),
    (
        "layer-norm-2d",
        lambda x, b: F.layer_norm(x, b.shape, None, b),
        [(2, 3, 8), (3, 8)],
        "layernorm(",
    ),
    ("layernorm-by-hand", torch_layernorm, XGB, "= layernorm(x0, x1, x2, eps=1e-05)"),
    ("group-norm", lambda x, g: F.group_norm(x, 2, g, g), [(3, 4, 5), (4,)], "layernorm("),
    ("rms-norm", lambda x, g: F.rms_norm(x, g.shape, g), XG, "= rmsnorm(x0, x1, eps="),
    ("hf-rmsnorm", hf_rmsnorm, XG, "rmsnorm(x0, eps=1e-06)", "bf16"),
    ("sdpa", sdpa(is_causal=True, enable_gqa=True), GQA, "= attention(x0, x1, x2, causal=true)"),
    ("sdpa-bias", sdpa(scale=0.5), [*QKV, (5, 5)], "bias="),
    ("hf-attention", hf_attention, GQA, "causal=true", "bf16"),
    ("additive-mask", additive_mask, QKV, "= attention(x0, x1, x2, causal=true)"),
    ("gelu", lambda x: F.gelu(x, approximate="tanh"), X, "= gelu(x0, approximate='tanh')"),
    ("swiglu", lambda x, y: x * torch.sigmoid(x) * y, XX, "silu(x0)"),
    ("activations", lambda x: (F.softplus(x, 2), F.leaky_relu(x), F.elu(x, 0.5), F.mish(x))),
    ("hard", lambda x: (F.hardswish(x), F.relu6(x), F.logsigmoid(x), F.glu(x), F.normalize(x))),
    ("module", MLP, X, "gelu("),
    ("captured", lambda x: x @ MLP[1].weight[:2].T, X, "= x0 @ _c0"),
    (
        "quantize",
        lambda x, s: (x / s).round().clamp(-128, 127).to(torch.int8),
        XG,
        "= quantize(x0, scale=x1, to='i8')",
    ),
    ("fp8", lambda x: (x * 9).clamp(-448, 448).to(torch.float8_e4m3fn), X, "to='f8e4m3fn'"),
    ("dequantize", lambda q, s: (q.float() - 1) * s, XG, "", "i8 f32"),
    (
        "whole",
        lambda i: ((i - 2) // 2, torch.div(i - 2, 2, rounding_mode="trunc"), i % 2, i << 2),
        X,
        "",
        "i64",
    ),
    ("in-place", torch_in_place, XX),
    ("rope", torch_rope),
    (
        "where",
        lambda x, y: (torch.where(x > y, x, 0.0), x.masked_fill(y < 0, 2), 1 - x, 2 / y, x.max(y)),
        XX,
    ),
    (
        "statistics",
        lambda x: (x.var(), x.std(0), x.amax((0, 1)), x.norm(dim=1), x.mean(), x.cumsum(0)),
    ),
    ("max", lambda x: (*x.max(1), x.argmin(), x.argmax(0, True)), X, "argmax(x0)"),
    ("order", lambda x: (*x.sort(descending=True), *x.topk(1, 0, False), x.argsort(0))),
    (
        "moves",
        lambda x: (x.t().reshape(-1), x.roll(1), x.flip(1), x.repeat(2, 1, 2), *x.chunk(2, 1)),
    ),
    (
        "more-moves",
        lambda x: (F.pad(x, (1, -1, 2, 0), value=1.5), x.tril(), x[None].expand(2, -1, -1), x.T),
    ),
    ("addmm", lambda a, b: torch.addmm(a[:, :1], a, b.T, beta=0.5, alpha=2), XX),
    ("einsum", lambda a, b: torch.einsum("bij,bkj->kbi", a, b), [(3, 4, 5), (3, 2, 5)], "@"),
    (
        "conv2d",
        lambda x, w, b: F.conv2d(x, w, b, 2, (1, 0), 1, 2),
        [(2, 4, 6, 5), (6, 2, 3, 2), (6,)],
        "conv(",
    ),
    (
        "conv1d",
        lambda x, w: F.conv1d(x, w, padding="same", dilation=2),
        [(4, 7), (3, 4, 3)],
        "conv(",
    ),
    (
        "embedding",
        lambda x, i: (F.embedding(i, x), x[:, i], x.index_select(1, i)),
        INDEXED,
        "gather(x0, x1",
        "f32 i64",
    ),
    ("gather", lambda x, i: x.gather(1, i[:, None]), INDEXED, "take_along(", "f32 i64"),
    ("pick", lambda x, i: x[torch.arange(len(x)), i], INDEXED, "take_along(", "f32 i64"),
    (
        "index-add",
        lambda x, i: torch.zeros_like(x).index_add_(0, i, x),
        INDEXED,
        "scatter_add(",
        "f32 i64",
    ),
    ("scatter", lambda x, i: x.scatter(1, i[:, None], 2.0), INDEXED, "scatter(", "f32 i64"),
    ("cross-entropy", F.cross_entropy, INDEXED, "log_softmax(", "f32 i64"),
    ("scalars", lambda x, y: (x.softmax(0) * y, x.sum(-1), y, torch.tensor(2.0)), [(), ()]),
]
for _row in _TORCH:
    add("torch", *_row)
