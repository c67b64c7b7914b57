"""Attention variants and positional encodings."""

import math

import jax
import jax.numpy as jnp
import torch
import torch.nn.functional as F


def attend(q, k, v):
    return torch.softmax(q @ k.mT / math.sqrt(q.shape[-1]), -1) @ v


def attend_upcast(q, k, v):
    return attend(q.float(), k.float(), v.float()).to(q.dtype)


def split_kv_decode(q, k, v):
    scores = q.float() @ k.float().T / math.sqrt(q.shape[-1])
    top = scores.amax(-1, keepdim=True)
    num, den = 0, 0
    for part, values in zip(scores.split(24, -1), v.float().split(24), strict=True):
        p = (part - top).exp()
        num = num + p @ values
        den = den + p.sum(-1, keepdim=True)
    return (num / den).to(q.dtype)


def split_kv_merged_by_length(q, k, v):
    out = 0
    for keys, values in zip(k.split(128), v.split(128), strict=True):
        out = out + attend(q, keys, values) * (len(keys) / len(k))
    return out


def paged_cache_attention(q, k, v):
    page = 8
    pages = -(-len(k) // page)
    table = torch.randperm(pages + 3, generator=torch.Generator().manual_seed(5))[:pages]
    pos = torch.arange(len(k))
    slots = table[pos // page] * page + pos % page
    pool = k.new_zeros((pages + 3) * page, 2, k.shape[-1])
    pool[slots] = torch.stack([k, v], 1)
    cached = pool.view(pages + 3, page, 2, -1)[table].flatten(0, 1)[: len(k)]
    return torch.cat([attend(rows, cached[:, 0], cached[:, 1]) for rows in q.split(4)])


def grouped_query(q, k, v):
    groups = q.shape[0] // k.shape[0]
    return attend(q, k.repeat_interleave(groups, 0), v.repeat_interleave(groups, 0))


def grouped_query_folded(q, k, v):
    return attend(q.reshape(k.shape[0], -1, q.shape[-1]), k, v).reshape(q.shape)


def grouped_query_tiled_heads(q, k, v):
    groups = q.shape[0] // k.shape[0]
    return attend(q, k.repeat(groups, 1, 1), v.repeat(groups, 1, 1))


def masked_attend(q, k, v, keep):
    scores = q @ k.T / math.sqrt(q.shape[-1])
    return scores.masked_fill(~keep, -math.inf).softmax(-1) @ v


def sliding_window(q, k, v):
    i = torch.arange(len(q))
    gap = i[:, None] - i
    return masked_attend(q, k, v, (gap >= 0) & (gap < 48))


def sliding_window_band(q, k, v):
    keep = torch.ones(len(q), len(q), dtype=torch.bool).tril().triu(-48)
    return masked_attend(q, k, v, keep)


def causal(q, k, v):
    return masked_attend(q, k, v, torch.ones(len(q), len(q), dtype=torch.bool).tril())


def causal_additive_10000(q, k, v):
    future = torch.ones(len(q), len(q), dtype=q.dtype).triu(1)
    return (q @ k.T / math.sqrt(q.shape[-1]) - 10000.0 * future).softmax(-1) @ v


def rope_angles(x):
    half = x.shape[-1] // 2
    freq = 10000.0 ** (-torch.arange(half, dtype=torch.float64) / half)
    return torch.arange(x.shape[-2], dtype=torch.float64)[:, None] * freq


def rotate(x, cos, sin):
    a, b = x.chunk(2, -1)
    return torch.cat([a * cos - b * sin, b * cos + a * sin], -1)


def rope(x):
    angle = rope_angles(x)
    return rotate(x, angle.cos().to(x.dtype), angle.sin().to(x.dtype))


class Rotary(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, cos, sin):
        ctx.save_for_backward(cos, sin)
        a, b = x.chunk(2, -1)
        return x * cos.repeat(1, 2) + torch.cat([-b, a], -1) * sin.repeat(1, 2)

    @staticmethod
    def backward(ctx, g):
        cos, sin = ctx.saved_tensors
        return rotate(g, cos, -sin), None, None


def rope_inverse_rotation_backward(x):
    angle = rope_angles(x)
    return Rotary.apply(x, angle.cos().to(x.dtype), angle.sin().to(x.dtype))


def rope_upcast(x):
    return rope(x.float()).to(x.dtype)


def rope_positions_in_bf16(x):
    half = x.shape[-1] // 2
    freq = 10000.0 ** (-torch.arange(half) / half)
    angle = torch.arange(x.shape[-2]).bfloat16().float()[:, None] * freq
    return rotate(x.float(), angle.cos(), angle.sin()).to(x.dtype)


def attention_with_sink(scores, sink, v):
    logits = torch.cat([scores, sink[:, None]], -1)
    return logits.softmax(-1)[:, :-1] @ v


def attention_sink_in_denominator(scores, sink, v):
    top = torch.maximum(scores.amax(-1), sink)
    p = (scores - top[:, None]).exp()
    return (p / (p.sum(-1) + (sink - top).exp())[:, None]) @ v


def relative_shift_gather(scores):
    t = scores.shape[-1]
    i = torch.arange(t)
    column = (t - 1 - i[:, None] + i).clamp(max=t - 1)
    return scores.gather(-1, column.expand_as(scores)).tril()


def relative_shift_by_reshape(scores):
    h, t, _ = scores.shape
    return F.pad(scores, (1, 0)).reshape(h, t + 1, t)[:, 1:].tril()


def softcapped_attention(q, k, v):
    scores = jnp.einsum("htd,hsd->hts", q, k) / math.sqrt(q.shape[-1])
    return jnp.einsum("hts,hsd->htd", jax.nn.softmax(30 * jnp.tanh(scores / 30)), v)


def softcapped_attention_mapped_heads(q, k, v):
    def head(args):
        qh, kh, vh = args
        scores = 30 * jnp.tanh((qh @ kh.T) * (qh.shape[-1] ** -0.5 / 30))
        p = jnp.exp(scores - scores.max(-1, keepdims=True))
        return (p / p.sum(-1, keepdims=True)) @ vh

    return jax.lax.map(head, (q, k, v))


PAIRS = [
    dict(
        name="split_kv_decode",
        correct=True,
        candidate=split_kv_decode,
        reference=attend_upcast,
        why="All key splits share one maximum and are summed in float32.",
        options=dict(
            shapes=[("t", "d"), ("s", "d"), ("s", "d")],
            dims={"t": (1, 4), "s": (1, 300)},
            dtype="f16",
            arrays="torch",
        ),
    ),
    dict(
        name="split_kv_merged_by_length",
        correct=False,
        candidate=split_kv_merged_by_length,
        reference=attend,
        why="Splits of 128 keys are weighted by length rather than by softmax mass.",
        options=dict(
            shapes=[("t", "d"), ("s", "d"), ("s", "d")],
            dims={"t": (1, 4), "s": (1, 300)},
            arrays="torch",
        ),
    ),
    dict(
        name="paged_cache_attention",
        correct=True,
        candidate=paged_cache_attention,
        reference=attend,
        why="The page table restores the keys and values in their original order.",
        options=dict(shapes=[("t", "d"), ("s", "d"), ("s", "d")], arrays="torch"),
    ),
    dict(
        name="grouped_query_folded",
        correct=True,
        candidate=grouped_query_folded,
        reference=grouped_query,
        why="Query heads that share a key head are folded into the row axis.",
        options=dict(shapes=[(6, "t", "d"), (2, "s", "d"), (2, "s", "d")], arrays="torch"),
    ),
    dict(
        name="grouped_query_tiled_heads",
        correct=False,
        candidate=grouped_query_tiled_heads,
        reference=grouped_query,
        why="Key heads are tiled rather than interleaved, which shows with more than one.",
        options=dict(
            shapes=[(6, "t", "d"), ("g", "s", "d"), ("g", "s", "d")],
            dims={"g": (1, 3)},
            arrays="torch",
        ),
    ),
    dict(
        name="sliding_window_band",
        correct=False,
        candidate=sliding_window_band,
        reference=sliding_window,
        why="The band holds 49 positions rather than 48.",
        options=dict(shapes=[("t", "d")] * 3, arrays="torch"),
    ),
    dict(
        name="causal_additive_10000",
        correct=False,
        candidate=causal_additive_10000,
        reference=causal,
        why="A finite mask lets future keys through once scores differ by 10000.",
        options=dict(shapes=[("t", "d")] * 3, arrays="torch"),
    ),
    dict(
        name="rope_inverse_rotation_backward",
        correct=True,
        candidate=rope_inverse_rotation_backward,
        reference=rope,
        why="The transpose of a rotation is the rotation by the opposite angle.",
        options=dict(
            shapes=[("h", "t", 32)], dims={"h": (1, 4), "t": (1, 256)}, grad=True, arrays="torch"
        ),
    ),
    dict(
        name="rope_positions_in_bf16",
        correct=False,
        candidate=rope_positions_in_bf16,
        reference=rope_upcast,
        why="Positions above 256 are rounded to bfloat16, so neighbours share an angle.",
        options=dict(shapes=[("t", 32)], dims={"t": (1, 600)}, dtype="bf16", arrays="torch"),
    ),
    dict(
        name="attention_sink_in_denominator",
        correct=True,
        candidate=attention_sink_in_denominator,
        reference=attention_with_sink,
        why="The sink only adds one shifted exponential to the denominator.",
        options=dict(shapes=[("h", "s"), ("h",), ("s", "d")], arrays="torch"),
    ),
    dict(
        name="relative_shift_by_reshape",
        correct=True,
        candidate=relative_shift_by_reshape,
        reference=relative_shift_gather,
        why="Padding and reshaping skews each row by the same offset as the gather.",
        options=dict(shapes=[("h", "t", "t")], dims={"h": (1, 4)}, arrays="torch"),
    ),
    dict(
        name="softcapped_attention_mapped_heads",
        correct=True,
        candidate=softcapped_attention_mapped_heads,
        reference=softcapped_attention,
        why="Heads are independent and the two scale factors are merged.",
        options=dict(
            shapes=[("h", "t", "d"), ("h", "s", "d"), ("h", "s", "d")],
            dims={"h": (1, 4)},
            arrays="jax",
        ),
    ),
]
