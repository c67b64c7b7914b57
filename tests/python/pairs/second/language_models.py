"""Norms, feed-forward blocks, routing and losses of language models."""

import jax
import jax.numpy as jnp
import torch
import torch.nn.functional as F
from torch import nn


def rms_norm(x, w):
    return x * torch.rsqrt(x.square().mean(-1, keepdim=True) + 1e-6) * w


class RMSNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, w):
        r = torch.rsqrt((x * x).sum(-1, keepdim=True) / x.shape[-1] + 1e-6)
        unit = x * r
        ctx.save_for_backward(unit, r, w)
        return unit * w

    @staticmethod
    def backward(ctx, g):
        unit, r, w = ctx.saved_tensors
        gw = g * w
        return r * (gw - unit * (gw * unit).mean(-1, keepdim=True)), (g * unit).sum(0)


def rms_norm_fused_backward(x, w):
    return RMSNorm.apply(x, w)


def rms_norm_upcast(x, w):
    return rms_norm(x.float(), w.float()).to(x.dtype)


def rms_norm_cast_before_weight(x, w):
    h = x.float()
    h = h * torch.rsqrt(h.pow(2).mean(-1, keepdim=True) + 1e-6)
    return w * h.to(x.dtype)


def rms_norm_squares_in_half(x, w):
    variance = x.pow(2).float().mean(-1, keepdim=True)
    return (x.float() * torch.rsqrt(variance + 1e-6) * w.float()).to(x.dtype)


class GatedMLP(nn.Module):
    def __init__(self, width, hidden, seed):
        super().__init__()
        gen = torch.Generator().manual_seed(seed)
        self.gate = nn.Parameter(torch.randn(hidden, width, generator=gen) / width**0.5)
        self.up = nn.Parameter(torch.randn(hidden, width, generator=gen) / width**0.5)
        self.down = nn.Parameter(torch.randn(width, hidden, generator=gen) / hidden**0.5)
        self.requires_grad_(False)

    def forward(self, x):
        gate, up, down = (p.to(x.dtype) for p in (self.gate, self.up, self.down))
        return F.linear(F.silu(F.linear(x, gate)) * F.linear(x, up), down)


MLP = GatedMLP(32, 88, 0)
EXPERTS = [GatedMLP(16, 24, seed) for seed in range(1, 5)]


def mlp_block(x):
    return x + MLP(F.rms_norm(x, (32,), eps=1e-6))


def mlp_block_packed_projection(x):
    h = F.rms_norm(x, (32,), eps=1e-6)
    gate, up = (h @ torch.cat([MLP.gate, MLP.up]).to(x.dtype).T).chunk(2, -1)
    return torch.addmm(x, gate * torch.sigmoid(gate) * up, MLP.down.to(x.dtype).T)


def moe_per_token(x, router):
    top, chosen = router.topk(2, -1)
    every = torch.stack([expert(x) for expert in EXPERTS], 1)
    picked = every[torch.arange(len(x))[:, None], chosen]
    return (top.softmax(-1)[..., None] * picked).sum(1)


def moe_dispatch(x, router, capacity):
    top, chosen = router.topk(2, -1)
    weight = top.softmax(-1)
    out = torch.zeros_like(x)
    for e, expert in enumerate(EXPERTS):
        token, slot = (i[:capacity] for i in torch.where(chosen == e))
        out = out.index_add(0, token, expert(x[token]) * weight[token, slot, None])
    return out


def moe_dispatch_by_expert(x, router):
    return moe_dispatch(x, router, len(x))


def moe_dispatch_fixed_buffer(x, router):
    return moe_dispatch(x, router, 32)


def labels_for(logits):
    return (torch.arange(len(logits)) * 7 + 3) % logits.shape[-1]


def token_loss(logits):
    return F.cross_entropy(logits, labels_for(logits), reduction="none")


def vocab_parallel_loss(logits):
    shards = logits.chunk(4, -1)
    top = torch.stack([s.amax(-1) for s in shards]).amax(0)
    total = sum((s - top[:, None]).exp().sum(-1) for s in shards)
    target = logits.gather(1, labels_for(logits)[:, None])[:, 0]
    return total.log() - (target - top)


def mean_token_loss(logits):
    return token_loss(logits).mean()


def loss_mean_of_chunk_means(logits):
    chunks = zip(logits.split(16), labels_for(logits).split(16), strict=True)
    return torch.stack([F.cross_entropy(a, b) for a, b in chunks]).mean()


def loss_with_z_penalty(logits):
    return token_loss(logits) + 1e-4 * logits.logsumexp(-1).square()


class ZLoss(torch.autograd.Function):
    @staticmethod
    def forward(ctx, logits):
        ctx.save_for_backward(logits)
        return loss_with_z_penalty(logits)

    @staticmethod
    def backward(ctx, g):
        (logits,) = ctx.saved_tensors
        hot = F.one_hot(labels_for(logits), logits.shape[-1])
        scale = 1 + 1e-4 * logits.logsumexp(-1, keepdim=True)
        return g[:, None] * (logits.softmax(-1) * scale - hot)


def z_loss_fused_backward(logits):
    return ZLoss.apply(logits)


def lora(x, w, a, b):
    return x @ w.T + (16 / a.shape[0]) * (x @ a.T @ b.T)


def lora_low_rank_addmm(x, w, a, b):
    return torch.addmm(F.linear(x, w), F.linear(x, a), b.T, alpha=16 / len(a))


def repetition_penalty(logits):
    seen = torch.arange(logits.shape[-1]) % 3 == 0
    return torch.where(seen, torch.where(logits > 0, logits / 1.1, logits * 1.1), logits)


def repetition_penalty_divides_all(logits):
    out = logits.clone()
    out[:, ::3] /= 1.1
    return out


def swiglu(gate, up):
    return jax.nn.silu(gate) * up


@jax.custom_vjp
def swiglu_recomputed(gate, up):
    return gate * jax.nn.sigmoid(gate) * up


def swiglu_forward(gate, up):
    return swiglu_recomputed(gate, up), (gate, up)


def swiglu_backward(saved, g):
    gate, up = saved
    s = jax.nn.sigmoid(gate)
    return g * up * (s + gate * s * (1 - s)), g * (gate * s)


swiglu_recomputed.defvjp(swiglu_forward, swiglu_backward)


def geglu(gate, up):
    return F.gelu(gate) * up


def geglu_tanh_form(gate, up):
    return 0.5 * gate * (1 + torch.tanh(0.7978845608028654 * (gate + 0.044715 * gate**3))) * up


def linear_recurrence(decay, x):
    def step(h, inputs):
        h = inputs[0] * h + inputs[1]
        return h, h

    return jax.lax.scan(step, jnp.zeros_like(x[0]), (decay, x))[1]


def linear_recurrence_parallel_scan(decay, x):
    def combine(left, right):
        return left[0] * right[0], right[0] * left[1] + right[1]

    return jax.lax.associative_scan(combine, (decay, x))[1]


def projection_upcast(x, w):
    return (x.float() @ w.float()).to(x.dtype)


def projection_accumulated_in_bf16(x, w):
    acc = x.new_zeros(x.shape[0], w.shape[1])
    for k in range(0, x.shape[1], 4):
        acc = acc + x[:, k : k + 4] @ w[k : k + 4]
    return acc


PAIRS = [
    dict(
        name="rms_norm_fused_backward",
        correct=True,
        candidate=rms_norm_fused_backward,
        reference=rms_norm,
        why="The backward projects out the normalised direction, as autograd does.",
        options=dict(shapes=[("t", "d"), ("d",)], dims={"d": (2, 256)}, grad=True, arrays="torch"),
    ),
    dict(
        name="rms_norm_cast_before_weight",
        correct=True,
        candidate=rms_norm_cast_before_weight,
        reference=rms_norm_upcast,
        why="Statistics stay in float32 and there is one extra rounding before the weight.",
        options=dict(
            shapes=[("t", "d"), ("d",)],
            dims={"d": (1, 512)},
            dtype="bf16",
            contract="storage",
            arrays="torch",
        ),
    ),
    dict(
        name="rms_norm_squares_in_half",
        correct=False,
        candidate=rms_norm_squares_in_half,
        reference=rms_norm_upcast,
        why="Squares are taken before the upcast and overflow for activations above 256.",
        options=dict(shapes=[("t", "d"), ("d",)], dtype="f16", arrays="torch"),
    ),
    dict(
        name="mlp_block_packed_projection",
        correct=True,
        candidate=mlp_block_packed_projection,
        reference=mlp_block,
        why="Gate and up weights are packed into one product and the residual is fused.",
        options=dict(shapes=[("t", 32)], dtype="bf16", contract="storage", arrays="torch"),
    ),
    dict(
        name="moe_dispatch_by_expert",
        correct=True,
        candidate=moe_dispatch_by_expert,
        reference=moe_per_token,
        why="Each token reaches the same two experts with the same weights.",
        options=dict(shapes=[("t", 16), ("t", 4)], arrays="torch"),
    ),
    dict(
        name="moe_dispatch_fixed_buffer",
        correct=False,
        candidate=moe_dispatch_fixed_buffer,
        reference=moe_per_token,
        why="Tokens beyond the 32 slots of an expert are dropped.",
        options=dict(shapes=[("t", 16), ("t", 4)], dims={"t": (1, 96)}, arrays="torch"),
    ),
    dict(
        name="vocab_parallel_loss",
        correct=True,
        candidate=vocab_parallel_loss,
        reference=token_loss,
        why="Vocabulary shards share the global maximum before their sums are added.",
        options=dict(shapes=[("t", "v")], dims={"v": (1, 1000)}, arrays="torch"),
    ),
    dict(
        name="loss_mean_of_chunk_means",
        correct=False,
        candidate=loss_mean_of_chunk_means,
        reference=mean_token_loss,
        why="A ragged last chunk gets the same weight as a full one.",
        options=dict(shapes=[("t", "v")], arrays="torch"),
    ),
    dict(
        name="z_loss_fused_backward",
        correct=False,
        candidate=z_loss_fused_backward,
        reference=loss_with_z_penalty,
        why="The backward of the squared log-partition lacks its factor of two.",
        options=dict(shapes=[("t", "v")], grad=True, arrays="torch"),
    ),
    dict(
        name="lora_low_rank_addmm",
        correct=True,
        candidate=lora_low_rank_addmm,
        reference=lora,
        why="The adapter scale and the sum are fused into addmm.",
        options=dict(
            shapes=[("t", "i"), ("o", "i"), ("r", "i"), ("o", "r")],
            dims={"r": (1, 16)},
            arrays="torch",
        ),
    ),
    dict(
        name="repetition_penalty_divides_all",
        correct=False,
        candidate=repetition_penalty_divides_all,
        reference=repetition_penalty,
        why="Negative logits are divided too, which rewards repetition.",
        options=dict(shapes=[("b", "v")], dtype="bf16", arrays="torch"),
    ),
    dict(
        name="swiglu_recomputed",
        correct=True,
        candidate=swiglu_recomputed,
        reference=swiglu,
        why="The backward recomputes the sigmoid and applies the product rule.",
        options=dict(shapes=[("t", "d")] * 2, arrays="jax", grad=True),
    ),
    dict(
        name="geglu_tanh_form",
        correct=False,
        candidate=geglu_tanh_form,
        reference=geglu,
        why="The tanh approximation differs from exact GELU by up to 5e-4.",
        options=dict(shapes=[("t", "d")] * 2, arrays="torch"),
    ),
    dict(
        name="linear_recurrence_parallel_scan",
        correct=True,
        candidate=linear_recurrence_parallel_scan,
        reference=linear_recurrence,
        why="Composing affine steps is associative.",
        options=dict(shapes=[("t", "d")] * 2, arrays="jax", tensors={"decay": {"range": [0.5, 1]}}),
    ),
    dict(
        name="projection_accumulated_in_bf16",
        correct=False,
        candidate=projection_accumulated_in_bf16,
        reference=projection_upcast,
        why="The accumulator is rounded to bfloat16 after every four products.",
        options=dict(
            shapes=[("t", "k"), ("k", "n")],
            dims={"t": (1, 8), "k": (1, 2048), "n": (1, 16)},
            dtype="bf16",
            arrays="torch",
        ),
    ),
]
