"""Activations, gates and softmax variants."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import torch
import torch.nn.functional as F


def gelu_tanh(x):
    return 0.5 * x * (1 + torch.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


def gelu_sigmoid_form(x):
    return x * torch.sigmoid(1.5957691216057308 * x * (1 + 0.044715 * x * x))


def gelu_mistyped(x):
    return 0.5 * x * (1 + torch.tanh(math.sqrt(2 / math.pi) * (x + 0.044175 * x**3)))


def swiglu(gate, up):
    return F.silu(gate) * up


def swiglu_fused(gate, up):
    g = gate.float()
    return (g * torch.sigmoid(g) * up.float()).to(gate.dtype)


def hardswish_clamped(x):
    return x * (x / 6 + 0.5).clamp(0, 1)


def hardswish(x):
    return x * (F.relu6(x + 3) / 6)


def softplus(x):
    return np.logaddexp(x, 0)


def softplus_split(x):
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


def softplus_direct(x):
    return np.log(1 + np.exp(x))


def softmax(x):
    return torch.softmax(x, dim=-1)


def softmax_two_level(x):
    tiles = x.split(32, dim=-1)
    peak = torch.stack([t.amax(-1, keepdim=True) for t in tiles]).amax(0)
    weights = [torch.exp(t - peak) for t in tiles]
    total = sum(w.sum(-1, keepdim=True) for w in weights)
    return torch.cat(weights, dim=-1) * total.reciprocal()


def softmax_padded(x):
    n = x.shape[-1]
    return torch.softmax(F.pad(x, (0, -n % 8)), dim=-1)[..., :n]


def log_softmax(x):
    return jax.nn.log_softmax(x, axis=-1)


def log_softmax_shifted(x):
    z = x - x.max(-1, keepdims=True)
    return z - jnp.log(jnp.exp(z).sum(-1, keepdims=True))


def log_of_softmax(x):
    return jnp.log(jax.nn.softmax(x, axis=-1))


def mish(x):
    return F.mish(x)


def mish_composed(x):
    return x * torch.tanh(F.softplus(x))


def soft_cap(x):
    return 30 * torch.tanh(x / 30)


def soft_cap_from_exp(x):
    e = torch.exp(x / 15)
    return 30 * (e - 1) / (e + 1)


PAIRS = [
    dict(
        name="gelu_as_sigmoid",
        correct=True,
        candidate=gelu_sigmoid_form,
        reference=gelu_tanh,
        why="Half of 1 + tanh(u) is sigmoid(2u).",
        options=dict(shapes=[("m", "n")], arrays="torch"),
    ),
    dict(
        name="gelu_swapped_digits",
        correct=False,
        candidate=gelu_mistyped,
        reference=gelu_tanh,
        why="The cubic coefficient is 0.044175 instead of 0.044715.",
        options=dict(shapes=[("m", "n")], arrays="torch"),
    ),
    dict(
        name="swiglu_fused_bf16",
        correct=True,
        candidate=swiglu_fused,
        reference=swiglu,
        why="The same gate is computed in float32 and rounded once.",
        options=dict(shapes=[("m", "n"), ("m", "n")], arrays="torch", dtype="bf16"),
    ),
    dict(
        name="hardswish_as_clamp",
        correct=True,
        candidate=hardswish_clamped,
        reference=hardswish,
        why="The division by six is moved inside the clamp.",
        options=dict(shapes=[("b", "c", "n")], arrays="torch"),
    ),
    dict(
        name="softplus_split_by_sign",
        correct=True,
        candidate=softplus_split,
        reference=softplus,
        why="This is the usual stable expansion of logaddexp(x, 0).",
        options=dict(shapes=[("m", "n")], arrays="numpy"),
    ),
    dict(
        name="softplus_overflows",
        correct=False,
        candidate=softplus_direct,
        reference=softplus,
        why="The exponential overflows for inputs above about 88.",
        options=dict(shapes=[("m", "n")], arrays="numpy"),
    ),
    dict(
        name="softmax_tiled",
        correct=True,
        candidate=softmax_two_level,
        reference=softmax,
        why="The maximum and the sum are reduced tile by tile.",
        options=dict(shapes=[("m", "n")], arrays="torch", dims={"n": (1, 512)}),
    ),
    dict(
        name="softmax_zero_padding",
        correct=False,
        candidate=softmax_padded,
        reference=softmax,
        why="Rows are padded with zero instead of minus infinity.",
        options=dict(shapes=[("m", "n")], arrays="torch"),
    ),
    dict(
        name="log_softmax_by_hand",
        correct=True,
        candidate=log_softmax_shifted,
        reference=log_softmax,
        why="It is the max-shifted definition written out.",
        options=dict(shapes=[("m", "n")], arrays="jax"),
    ),
    dict(
        name="log_softmax_underflows",
        correct=False,
        candidate=log_of_softmax,
        reference=log_softmax,
        why="Small probabilities underflow to zero before the logarithm.",
        options=dict(shapes=[("m", "n")], arrays="jax"),
    ),
    dict(
        name="mish_eager_f16",
        correct=True,
        candidate=mish_composed,
        reference=mish,
        why="It is the definition of Mish, rounded after each step.",
        options=dict(shapes=[("m", "n")], arrays="torch", dtype="f16", contract="storage"),
    ),
    dict(
        name="soft_cap_overflows",
        correct=False,
        candidate=soft_cap_from_exp,
        reference=soft_cap,
        why="Large logits give infinity over infinity instead of the cap.",
        options=dict(shapes=[("m", "n")], arrays="torch"),
    ),
]
