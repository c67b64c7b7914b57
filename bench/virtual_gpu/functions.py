"""Forty public GPU functions, each with a plain PyTorch reference.

The set is model-labelled: a model wrote it from the packages' documentation and sources, without
sight of kerncheck's code or verdicts. Each value of FUNCTIONS imports its package and returns the
keyword arguments for kerncheck.check, less device and time.

Versions: liger-kernel 0.8.7, fla-core 0.6.2, flag-gems 5.0.2, causal-conv1d 1.7.0, torchao 0.18.0
and bitsandbytes 0.51.0. Inputs that a function does not differentiate are detached on both sides.
"""

import importlib
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F

Case = dict[str, Any]
FUNCTIONS: dict[str, Callable[[], dict[str, Any]]] = {}

LIGER = "liger_kernel.transformers.functional"
EPS = 1e-5
CHUNK = 64

# Shapes and size ranges that several entries share.
MN, N = ("m", "n"), ("n",)
BTD, BTHD = ("b", "t", "d"), ("b", "t", "h", "d")
ROWS = {"m": (1, 300), "n": (1, 2048)}
VOCAB = {"m": (1, 8), "n": (1, 50000)}
SEQUENCE = {"b": (1, 4), "t": (1, 300), "d": (1, 300)}
HEADS = {"b": (1, 4), "t": (1, 300), "h": (1, 4), "d": (1, 128)}
# A rotary head is given as its two halves of r entries, which keeps its size even.
ROTARY = {"b": (1, 4), "t": (1, 128), "h": (1, 8), "two": (2, 2), "r": (1, 64)}
UNIT = {"range": [0, 1]}
TRIG = {"range": [-1, 1]}
SCRATCH = {"scratch": True}


def entry(name: str, module: str) -> Callable[[Callable[[Any], Case]], Callable[[Any], Case]]:
    """Register "package.function". The decorated function receives it, imported from module."""

    def register(make: Callable[[Any], Case]) -> Callable[[Any], Case]:
        FUNCTIONS[name] = lambda: make(getattr(importlib.import_module(module), name.split(".")[1]))
        return make

    return register


def case(candidate: Any, reference: Any, shapes: Any, dims: Any, **options: Any) -> Case:
    return dict(candidate=candidate, reference=reference, shapes=shapes, dims=dims, **options)


def rms(x: Any, w: Any = None) -> Any:
    return F.rms_norm(x, x.shape[-1:], w, EPS)


def rotate(x: Any, cos: Any, sin: Any) -> Any:
    """Rotate a head of shape (..., 2, r) and return it as (..., 2 * r)."""
    (a, b), cos, sin = x.unbind(-2), cos.detach(), sin.detach()
    return torch.cat([a * cos - b * sin, b * cos + a * sin], -1)


def twice(table: Any) -> Any:
    """Turn a (t, r) rotary table into the (1, t, 2 * r) form of Hugging Face models."""
    return torch.cat([table, table], -1).detach()[None]


def by_chunk(x: Any, f: Callable[[Any], Any]) -> Any:
    return torch.cat([f(part) for part in x.split(CHUNK, 1)], 1)


def depthwise(x: Any, w: Any, bias: Any) -> Any:
    """Convolve each channel of x, of shape (b, d, t), with its row of w, without padding."""
    return (x.unfold(2, w.shape[1], 1) * w[:, None]).sum(-1) + bias[:, None]


def spread(scales: Any, like: Any, block: int) -> Any:
    """Repeat one scale a block up to the shape of like."""
    for axis, size in enumerate(like.shape):
        scales = scales.repeat_interleave(block, axis).narrow(axis, 0, size)
    return scales


def blocks(scales: Any, like: Any, block: int) -> Any:
    """Cut scales down to one for each block of like."""
    return scales[tuple(slice(-(-size // block)) for size in like.shape)].contiguous()


# fmt: off


@entry("liger_kernel.liger_swiglu", LIGER)
def liger_swiglu(f: Any) -> Case:
    return case(lambda a, b: f(a, b), lambda a, b: F.silu(a) * b, [MN, MN], ROWS,
                strides="any", contract="fast", grad=True)


@entry("liger_kernel.liger_geglu", LIGER)
def liger_geglu(f: Any) -> Case:
    return case(lambda a, b: f(a, b), lambda a, b: F.gelu(a, approximate="tanh") * b,
                [MN, MN], ROWS, grad=True)


@entry("liger_kernel.liger_relu_squared", LIGER)
def liger_relu_squared(f: Any) -> Case:
    return case(lambda x: f(x), lambda x: F.relu(x).square(), [MN], ROWS, grad=True)


@entry("liger_kernel.liger_softmax", LIGER)
def liger_softmax(f: Any) -> Case:
    return case(lambda x: f(x), lambda x: x.softmax(-1), [MN], ROWS, contract="fast", grad=True)


@entry("liger_kernel.liger_layer_norm", LIGER)
def liger_layer_norm(f: Any) -> Case:
    return case(lambda x, w, b: f(x, w, b, EPS),
                lambda x, w, b: F.layer_norm(x, w.shape, w, b, EPS), [MN, N, N], ROWS, grad=True)


@entry("liger_kernel.liger_rms_norm", LIGER)
def liger_rms_norm(f: Any) -> Case:
    return case(lambda x, w: f(x, w, EPS, in_place=False), rms, [MN, N], ROWS,
                dtype="bf16", contract="storage", grad=True)


@entry("liger_kernel.liger_fused_add_rms_norm", LIGER)
def liger_fused_add_rms_norm(f: Any) -> Case:
    return case(lambda x, r, w: f(x, r, w, EPS, in_place=False),
                lambda x, r, w: (rms(x + r, w), x + r), [MN, MN, N], ROWS, grad=True)


@entry("liger_kernel.liger_group_norm", LIGER)
def liger_group_norm(f: Any) -> Case:
    return case(
        lambda x, w, b: f(x.flatten(1, 2), w.flatten(), b.flatten(), w.numel(), len(w), EPS),
        lambda x, w, b: F.group_norm(x.flatten(1, 2), len(w), w.flatten(), b.flatten(), EPS),
        [("b", "g", "c", "n"), ("g", "c"), ("g", "c")],
        {"b": (1, 8), "g": (1, 8), "c": (1, 8), "n": (2, 512)}, grad=True)


@entry("liger_kernel.liger_dyt", LIGER)
def liger_dyt(f: Any) -> Case:
    return case(lambda x, alpha, gamma, beta: f(x, alpha, gamma, beta),
                lambda x, alpha, gamma, beta: gamma * torch.tanh(alpha * x) + beta,
                [MN, ("one",), N, N], {**ROWS, "one": (1, 1)}, grad=True)


@entry("liger_kernel.liger_poly_norm", LIGER)
def liger_poly_norm(f: Any) -> Case:
    return case(lambda x, w, b: f(x, w, b, EPS, in_place=False),
                lambda x, w, b: w[0] * rms(x**3) + w[1] * rms(x**2) + w[2] * rms(x) + b,
                [MN, ("three",), ("one",)], {**ROWS, "three": (3, 3), "one": (1, 1)}, grad=True)


@entry("liger_kernel.liger_cross_entropy", LIGER)
def liger_cross_entropy(f: Any) -> Case:
    return case(lambda x, y: f(x, y), lambda x, y: F.cross_entropy(x, y), [MN, ("m",)], VOCAB,
                dtype=["f32", "i64"], tensors={"x": SCRATCH}, contract="fast", grad=True)


@entry("liger_kernel.liger_kl_div", LIGER)
def liger_kl_div(f: Any) -> Case:
    return case(lambda x, p: f(x, p.detach(), reduction="batchmean"),
                lambda x, p: F.kl_div(x, p.detach(), reduction="batchmean"), [MN, MN], ROWS,
                tensors={"x": {"range": [-100, 0]}, "p": UNIT}, contract="fast", grad=True)


@entry("liger_kernel.liger_tvd", LIGER)
def liger_tvd(f: Any) -> Case:
    return case(lambda p, q: f(p, q.detach()), lambda p, q: (p - q.detach()).abs().mean() / 2,
                [MN, MN], ROWS, tensors={"p": UNIT, "q": UNIT}, grad=True)


@entry("liger_kernel.liger_rope", LIGER)
def liger_rope(f: Any) -> Case:
    return case(
        lambda q, k, cos, sin: f(q.flatten(3), k.flatten(3), twice(cos), twice(sin)),
        lambda q, k, cos, sin: (rotate(q, cos, sin), rotate(k, cos, sin)),
        [("b", "h", "t", "two", "r"), ("b", "g", "t", "two", "r"), ("t", "r"), ("t", "r")],
        {**ROTARY, "g": (1, 8)}, tensors=dict(q=SCRATCH, k=SCRATCH, cos=TRIG, sin=TRIG), grad=True)


@entry("fla.l2norm", "fla.modules.norm.l2norm")
def fla_l2norm(f: Any) -> Case:
    return case(lambda x: f(x), lambda x: x * (x.square().sum(-1, keepdim=True) + 1e-6).rsqrt(),
                [MN], ROWS, grad=True)


@entry("fla.rms_norm", "fla.modules.norm.layernorm")
def fla_rms_norm(f: Any) -> Case:
    return case(lambda x, w: f(x, w, None, eps=EPS), rms, [MN, N], ROWS, grad=True)


@entry("fla.swish", "fla.modules.activations")
def fla_swish(f: Any) -> Case:
    return case(lambda x: f(x), lambda x: F.silu(x), [MN], ROWS,
                strides="rows", contract="fast", grad=True)


@entry("fla.token_shift", "fla.modules.token_shift")
def fla_token_shift(f: Any) -> Case:
    return case(lambda x: f(x), lambda x: F.pad(x, (0, 0, 1, 0))[:, :-1] - x,
                [BTD], SEQUENCE, grad=True)


@entry("fla.rotary_embedding", "fla.modules.rotary")
def fla_rotary_embedding(f: Any) -> Case:
    return case(lambda x, cos, sin: f(x.flatten(3), cos.detach(), sin.detach()),
                lambda x, cos, sin: rotate(x, cos[:, None], sin[:, None]),
                [("b", "t", "h", "two", "r"), ("t", "r"), ("t", "r")], ROTARY,
                tensors={"cos": TRIG, "sin": TRIG}, grad=True)


@entry("fla.cross_entropy_loss", "fla.modules.fused_cross_entropy")
def fla_cross_entropy_loss(f: Any) -> Case:
    return case(lambda x, y: f(x, y)[0], lambda x, y: F.cross_entropy(x, y, reduction="none"),
                [MN, ("m",)], VOCAB, dtype=["f32", "i64"], contract="fast", grad=True)


@entry("fla.mean_pooling", "fla.ops.utils")
def fla_mean_pooling(f: Any) -> Case:
    return case(lambda x: f(x, CHUNK), lambda x: by_chunk(x, lambda c: c.mean(1, keepdim=True)),
                [BTHD], HEADS, grad=True)


@entry("fla.softmax_fwd", "fla.ops.utils")
def fla_softmax_fwd(f: Any) -> Case:
    return case(lambda x: f(x), lambda x: x.softmax(-1), [MN], ROWS, contract="fast")


@entry("fla.logsumexp_fwd", "fla.ops.utils.logsumexp")
def fla_logsumexp_fwd(f: Any) -> Case:
    return case(lambda x: f(x), lambda x: x.logsumexp(-1), [MN], ROWS, contract="fast")


@entry("fla.chunk_local_cumsum", "fla.ops.utils")
def fla_chunk_local_cumsum(f: Any) -> Case:
    return case(lambda g: f(g, CHUNK), lambda g: by_chunk(g, lambda c: c.cumsum(1)),
                [("b", "t", "h")], {"b": (1, 4), "t": (1, 1024), "h": (1, 8)})


@entry("flag_gems.sum_dim", "flag_gems")
def gems_sum_dim(f: Any) -> Case:
    return case(lambda x: f(x, [1]), lambda x: x.sum(1), [MN], ROWS, strides="any")


@entry("flag_gems.mean", "flag_gems")
def gems_mean(f: Any) -> Case:
    return case(lambda x: f(x), lambda x: x.mean(), [MN], ROWS, strides="any")


@entry("flag_gems.dot", "flag_gems")
def gems_dot(f: Any) -> Case:
    return case(lambda x, y: f(x, y), lambda x, y: x @ y, [N, N], {"n": (1, 20000)}, dtype="f16")


@entry("flag_gems.mv", "flag_gems")
def gems_mv(f: Any) -> Case:
    return case(lambda a, v: f(a, v), lambda a, v: a @ v, [MN, N], ROWS, strides="any")


@entry("flag_gems.softmax", "flag_gems")
def gems_softmax(f: Any) -> Case:
    return case(lambda x: f(x, 1), lambda x: x.softmax(1), [BTD], SEQUENCE, contract="fast")


@entry("flag_gems.log_softmax", "flag_gems")
def gems_log_softmax(f: Any) -> Case:
    return case(lambda x: f(x, -1), lambda x: x.log_softmax(-1), [MN], ROWS, contract="fast")


@entry("flag_gems.cumsum", "flag_gems")
def gems_cumsum(f: Any) -> Case:
    return case(lambda x: f(x, 1), lambda x: x.cumsum(1), [MN], ROWS)


@entry("flag_gems.triu", "flag_gems")
def gems_triu(f: Any) -> Case:
    return case(lambda x: f(x), lambda x: x.triu(), [MN], ROWS, strides="any")


@entry("flag_gems.argmax", "flag_gems")
def gems_argmax(f: Any) -> Case:
    return case(lambda x: f(x), lambda x: x.argmax(), [MN], ROWS)


@entry("flag_gems.rms_norm", "flag_gems")
def gems_rms_norm(f: Any) -> Case:
    return case(lambda x, w: f(x, w.shape, w, EPS), rms, [MN, N], ROWS, dtype="f16", grad=True)


@entry("flag_gems.silu_and_mul", "flag_gems")
def gems_silu_and_mul(f: Any) -> Case:
    return case(lambda a, b: f(a, b), lambda a, b: F.silu(a) * b, [MN, MN], ROWS,
                contract="fast", grad=True)


@entry("causal_conv1d.causal_conv1d_fn", "causal_conv1d")
def causal_conv1d_fn(f: Any) -> Case:
    return case(lambda x, w, bias: f(x, w, bias, activation="silu"),
                lambda x, w, bias: F.silu(depthwise(F.pad(x, (w.shape[1] - 1, 0)), w, bias)),
                [("b", "d", "t"), ("d", "k"), ("d",)], {**SEQUENCE, "k": (2, 4)},
                contract="fast", grad=True)


@entry("causal_conv1d.causal_conv1d_update", "causal_conv1d")
def causal_conv1d_update(f: Any) -> Case:
    return case(lambda x, state, w, bias: f(x, state, w, bias),
                lambda x, state, w, bias: depthwise(torch.cat([state[..., 1:], x], 2), w, bias),
                [("b", "d", "t"), ("b", "d", "k"), ("d", "k"), ("d",)],
                {**SEQUENCE, "t": (1, 8), "k": (2, 4)}, tensors={"state": SCRATCH})


@entry("torchao.fp8_blockwise_weight_dequant", "torchao.kernel.blockwise_quantization")
def fp8_blockwise_weight_dequant(f: Any) -> Case:
    return case(lambda x, s: f(x.to(torch.float8_e4m3fn), blocks(s, x, 128)),
                lambda x, s: x.to(torch.float8_e4m3fn).to(s.dtype) * spread(s, x, 128),
                [MN, ("k", "k")], {"m": (1, 512), "n": (1, 512), "k": (4, 4)},
                tensors={"x": {"range": [-448, 448]}})


@entry("torchao.fp8_blockwise_act_quant", "torchao.kernel.blockwise_quantization")
def fp8_blockwise_act_quant(f: Any) -> Case:
    # Only the scales are compared: near a tie, either 8-bit neighbour is a fair result.
    return case(lambda x: f(x.flatten(1))[1], lambda x: x.abs().amax(-1) / 448,
                [("m", "n", "block")], {"m": (1, 64), "n": (1, 8), "block": (128, 128)})


@entry("bitsandbytes.dequantize_blockwise", "bitsandbytes.backends.triton.ops")
def dequantize_blockwise(f: Any) -> Case:
    return case(lambda a, s, code: f(a.to(torch.uint8), blocks(s, a, 64), code, 64, code.dtype),
                lambda a, s, code: code[a] * spread(s, a, 64), [N, ("k",), ("codes",)],
                {"n": (1, 4096), "k": (64, 64), "codes": (256, 256)}, dtype=["i64", "f32", "f32"])
