"""Attention blocks, masks and position encodings."""

import math

import jax
import jax.numpy as jnp
import torch
import torch.nn.functional as F


def scores(q, k):
    return q @ k.transpose(-1, -2) / math.sqrt(q.shape[-1])


def attention(q, k, v):
    return scores(q, k).softmax(-1) @ v


def flash(q, k, v, rescale_total=True):
    peak = q.new_full((len(q), 1), torch.finfo(q.dtype).min)
    total = q.new_zeros(len(q), 1)
    acc = q.new_zeros(len(q), v.shape[-1])
    for keys, values in zip(k.split(16), v.split(16), strict=True):
        s = scores(q, keys)
        new_peak = torch.maximum(peak, s.amax(-1, keepdim=True))
        p = torch.exp(s - new_peak)
        alpha = torch.exp(peak - new_peak)
        if rescale_total:
            total = total * alpha
        total = total + p.sum(-1, keepdim=True)
        acc = acc * alpha + p @ values
        peak = new_peak
    return acc / total


def flash_attention(q, k, v):
    return flash(q, k, v)


def flash_attention_stale_total(q, k, v):
    return flash(q, k, v, rescale_total=False)


def causal(q, k, v):
    future = torch.ones(len(q), len(k), dtype=torch.bool).triu(1)
    return scores(q, k).masked_fill(future, -math.inf).softmax(-1) @ v


def causal_decode(q, k, v):
    steps = [attention(q[i : i + 1], k[: i + 1], v[: i + 1]) for i in range(len(q))]
    return torch.cat(steps)


def causal_finite_penalty(q, k, v):
    future = q.new_ones(len(q), len(k)).triu(1)
    return (scores(q, k) - 10000.0 * future).softmax(-1) @ v


def window(q, k, v):
    keep = torch.ones(len(q), len(k), dtype=torch.bool).tril().triu(-47)
    return scores(q, k).masked_fill(~keep, -math.inf).softmax(-1) @ v


def window_inclusive(q, k, v):
    distance = torch.arange(len(q))[:, None] - torch.arange(len(k))
    keep = (distance >= 0) & (distance <= 48)
    return scores(q, k).masked_fill(~keep, -math.inf).softmax(-1) @ v


def grouped(q, k, v):
    return attention(q, k.repeat_interleave(3, dim=0), v.repeat_interleave(3, dim=0))


def grouped_broadcast(q, k, v):
    return attention(q.unflatten(0, (-1, 3)), k[:, None], v[:, None]).flatten(0, 1)


def grouped_tiled_heads(q, k, v):
    return attention(q, k.repeat(3, 1, 1), v.repeat(3, 1, 1))


def attention_upcast(q, k, v):
    return attention(q.float(), k.float(), v.float()).to(q.dtype)


def attention_library(q, k, v):
    out = F.scaled_dot_product_attention(q.float(), k.float(), v.float())
    return out.to(q.dtype)


def angles(positions, width):
    inv_freq = 10000.0 ** (-torch.arange(0, width, 2, dtype=torch.float64) / width)
    return positions.double()[:, None] * inv_freq


def rotate_pairs(x, theta):
    cos, sin = theta.cos().to(x.dtype), theta.sin().to(x.dtype)
    a, b = x[..., 0::2], x[..., 1::2]
    return torch.stack([a * cos - b * sin, a * sin + b * cos], dim=-1).flatten(-2)


def rotary(x):
    return rotate_pairs(x, angles(torch.arange(x.shape[-2]), x.shape[-1]))


def rotary_complex(x):
    theta = angles(torch.arange(x.shape[-2]), x.shape[-1])
    z = torch.complex(x[..., 0::2], x[..., 1::2])
    turn = torch.polar(torch.ones_like(theta), theta).to(z.dtype)
    return torch.view_as_real(z * turn).flatten(-2)


def rotary_bf16_positions(x):
    positions = torch.arange(x.shape[-2]).to(torch.bfloat16)
    return rotate_pairs(x, angles(positions, x.shape[-1]))


def cross_attention(q, k, v):
    return jax.nn.softmax(q @ k.T / math.sqrt(q.shape[-1]), axis=-1) @ v


def cross_attention_einsum(q, k, v):
    logits = jnp.einsum("td,sd->st", q * q.shape[-1] ** -0.5, k)
    return jnp.einsum("st,se->te", jax.nn.softmax(logits, axis=0), v)


def cross_attention_value_scale(q, k, v):
    return jax.nn.softmax(q @ k.T / math.sqrt(v.shape[-1]), axis=-1) @ v


def linear_attention(q, k, v):
    weights = (q @ k.T).tril()
    return weights @ v / weights.sum(-1, keepdim=True)


def linear_attention_state(q, k, v):
    state = torch.einsum("td,te->tde", k, v).cumsum(0)
    total = (q * k.cumsum(0)).sum(-1, keepdim=True)
    return torch.einsum("td,tde->te", q, state) / total


PAIRS = [
    dict(
        name="flash_attention",
        correct=True,
        candidate=flash_attention,
        reference=attention,
        why="The online softmax rescales both of its accumulators.",
        options=dict(
            shapes=[("t", "d"), ("s", "d"), ("s", "e")], arrays="torch", dims={"s": (1, 200)}
        ),
    ),
    dict(
        name="flash_stale_denominator",
        correct=False,
        candidate=flash_attention_stale_total,
        reference=attention,
        why="The denominator is not rescaled when the maximum rises.",
        options=dict(shapes=[("t", "d"), ("s", "d"), ("s", "e")], arrays="torch"),
    ),
    dict(
        name="causal_by_decoding",
        correct=True,
        candidate=causal_decode,
        reference=causal,
        why="Each query attends to its own prefix of the cache.",
        options=dict(shapes=[("t", "d"), ("t", "d"), ("t", "e")], arrays="torch"),
    ),
    dict(
        name="causal_finite_mask",
        correct=False,
        candidate=causal_finite_penalty,
        reference=causal,
        why="Future tokens leak in once logits differ by about 10000.",
        options=dict(shapes=[("t", "d"), ("t", "d"), ("t", "e")], arrays="torch"),
    ),
    dict(
        name="window_one_too_wide",
        correct=False,
        candidate=window_inclusive,
        reference=window,
        why="The window holds 49 tokens instead of 48.",
        options=dict(
            shapes=[("t", "d"), ("t", "d"), ("t", "e")], arrays="torch", dims={"t": (1, 128)}
        ),
    ),
    dict(
        name="grouped_query_broadcast",
        correct=True,
        candidate=grouped_broadcast,
        reference=grouped,
        why="Shared heads are broadcast instead of copied.",
        options=dict(shapes=[(6, "t", "d"), (2, "s", "d"), (2, "s", "d")], arrays="torch"),
    ),
    dict(
        name="grouped_query_head_order",
        correct=False,
        candidate=grouped_tiled_heads,
        reference=grouped,
        why="Using repeat for repeat_interleave pairs the wrong heads.",
        options=dict(shapes=[(6, "t", "d"), (2, "s", "d"), (2, "s", "d")], arrays="torch"),
    ),
    dict(
        name="sdpa_f16",
        correct=True,
        candidate=attention_library,
        reference=attention_upcast,
        why="The library kernel runs in float32 and is rounded once.",
        options=dict(
            shapes=[("b", "h", "t", "d"), ("b", "h", "s", "d"), ("b", "h", "s", "d")],
            arrays="torch",
            dims={"b": (1, 3), "h": (1, 4)},
            dtype="f16",
        ),
    ),
    dict(
        name="rotary_complex",
        correct=True,
        candidate=rotary_complex,
        reference=rotary,
        why="A complex product is the same plane rotation.",
        options=dict(shapes=[("h", "t", 16)], arrays="torch", dims={"h": (1, 4), "t": (1, 512)}),
    ),
    dict(
        name="rotary_positions_in_bf16",
        correct=False,
        candidate=rotary_bf16_positions,
        reference=rotary,
        why="Positions above 256 are rounded in bfloat16.",
        options=dict(shapes=[("h", "t", 16)], arrays="torch", dims={"h": (1, 4), "t": (1, 512)}),
    ),
    dict(
        name="cross_attention_prescaled",
        correct=True,
        candidate=cross_attention_einsum,
        reference=cross_attention,
        why="The scale moves to the queries and the logits are transposed.",
        options=dict(shapes=[("t", "d"), ("s", "d"), ("s", "e")], arrays="jax"),
    ),
    dict(
        name="cross_attention_wrong_width",
        correct=False,
        candidate=cross_attention_value_scale,
        reference=cross_attention,
        why="The scale uses the value width instead of the key width.",
        options=dict(shapes=[("t", "d"), ("s", "d"), ("s", "e")], arrays="jax"),
    ),
    dict(
        name="linear_attention_recurrent",
        correct=True,
        candidate=linear_attention_state,
        reference=linear_attention,
        why="Prefix sums of key-value products replace the masked matrix.",
        options=dict(
            shapes=[("t", "d"), ("t", "d"), ("t", "e")],
            arrays="torch",
            tensors={"q": {"range": [0.1, 4]}, "k": {"range": [0.1, 4]}},
        ),
    ),
]
