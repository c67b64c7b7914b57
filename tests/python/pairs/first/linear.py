"""Matrix products, adapters and feed-forward blocks."""

import jax
import jax.numpy as jnp
import numpy as np
import torch
import torch.nn.functional as F
from torch import nn


def matmul(a, b):
    return a @ b


def matmul_tiled(a, b):
    out = np.zeros((a.shape[0], b.shape[1]), dtype=a.dtype)
    for i in range(0, a.shape[0], 16):
        for k in range(0, a.shape[1], 32):
            out[i : i + 16] += a[i : i + 16, k : k + 32] @ b[k : k + 32]
    return out


def matmul_split_four(a, b):
    step = max(a.shape[1] // 4, 1)
    parts = [slice(i * step, (i + 1) * step) for i in range(4)]
    return sum(a[:, part] @ b[part] for part in parts)


def matmul_split_wide(a, b):
    tiles = zip(a.split(64, dim=1), b.split(64), strict=True)
    return sum(x.float() @ y.float() for x, y in tiles).to(a.dtype)


def matmul_narrow_accumulator(a, b):
    out = a.new_zeros(a.shape[0], b.shape[1])
    for k in range(a.shape[1]):
        out = torch.addr(out, a[:, k], b[k])
    return out


def matmul_half_operands(a, b):
    return a.half().to(a.dtype) @ b.half().to(b.dtype)


def lora(x, weight, down, up):
    return F.linear(x, weight) + 16 / len(down) * F.linear(F.linear(x, down), up)


def lora_merged(x, weight, down, up):
    return F.linear(x, torch.addmm(weight, up, down, alpha=16 / len(down)))


def lora_merged_root_rank(x, weight, down, up):
    return F.linear(x, torch.addmm(weight, up, down, alpha=16 / len(down) ** 0.5))


class FeedForward(nn.Module):
    def __init__(self, shards=1, bias_per_shard=False):
        super().__init__()
        rng = torch.Generator().manual_seed(11)
        self.w1 = nn.Parameter(torch.randn(96, 24, generator=rng) / 5)
        self.b1 = nn.Parameter(torch.randn(96, generator=rng) / 10)
        self.w2 = nn.Parameter(torch.randn(24, 96, generator=rng) / 10)
        self.b2 = nn.Parameter(torch.randn(24, generator=rng) / 100)
        self.shards = shards
        self.bias_per_shard = bias_per_shard
        self.requires_grad_(False)

    def forward(self, x):
        w1, b1, w2, b2 = (p.to(x.dtype) for p in self.parameters())
        n = self.shards
        shards = zip(w1.chunk(n), b1.chunk(n), w2.chunk(n, dim=1), strict=True)
        parts = [F.linear(F.gelu(F.linear(x, w, b)), v) for w, b, v in shards]
        if self.bias_per_shard:
            return x + sum(part + b2 for part in parts)
        return x + (sum(parts) + b2)


def gated_mlp(x, gate, up, down):
    return (F.silu(x @ gate) * (x @ up)) @ down


def gated_mlp_packed(x, gate, up, down):
    g, u = (x @ torch.cat([gate, up], dim=1)).chunk(2, dim=-1)
    return (F.silu(g) * u) @ down


def experts(x, router, weight):
    gates = jax.nn.softmax(x @ router, axis=-1)
    return sum(gates[:, e, None] * (x @ weight[e]) for e in range(len(weight)))


def experts_einsum(x, router, weight):
    return jnp.einsum("te,td,edn->tn", jax.nn.softmax(x @ router, axis=-1), x, weight)


CODES = torch.randint(-8, 8, (20, 64), generator=torch.Generator().manual_seed(5))


def quantised_linear(x, scale):
    return x @ (CODES.to(x.dtype) * scale.repeat_interleave(16, dim=1)).T


def quantised_linear_by_group(x, scale):
    codes = CODES.to(x.dtype).view(20, 4, 16)
    partial = torch.einsum("mgk,ngk->mng", x.unflatten(1, (4, 16)), codes)
    return (partial * scale).sum(-1)


def quantised_linear_unsigned(x, scale):
    codes = (CODES & 0xF).to(x.dtype)
    codes = torch.where(codes > 8, codes - 16, codes)
    return x @ (codes * scale.repeat_interleave(16, dim=1)).T


PAIRS = [
    dict(
        name="matmul_tiled",
        correct=True,
        candidate=matmul_tiled,
        reference=matmul,
        why="Every tile is summed, including the ragged ones.",
        options=dict(shapes=[("m", "k"), ("k", "n")], arrays="numpy", dims={"k": (1, 300)}),
    ),
    dict(
        name="split_k_drops_remainder",
        correct=False,
        candidate=matmul_split_four,
        reference=matmul,
        why="The remainder of the inner size over four is dropped.",
        options=dict(shapes=[("m", "k"), ("k", "n")], arrays="numpy", dims={"k": (1, 300)}),
    ),
    dict(
        name="split_k_bf16",
        correct=True,
        candidate=matmul_split_wide,
        reference=matmul,
        why="Partial products are summed in float32 and rounded once.",
        options=dict(
            shapes=[("m", "k"), ("k", "n")], arrays="torch", dims={"k": (1, 512)}, dtype="bf16"
        ),
    ),
    dict(
        name="matmul_bf16_accumulator",
        correct=False,
        candidate=matmul_narrow_accumulator,
        reference=matmul,
        why="The running sum is rounded to bfloat16 at every step.",
        options=dict(
            shapes=[("m", "k"), ("k", "n")], arrays="torch", dims={"k": (1, 1024)}, dtype="bf16"
        ),
    ),
    dict(
        name="matmul_operands_in_f16",
        correct=False,
        candidate=matmul_half_operands,
        reference=matmul,
        why="Float32 operands are silently rounded to float16.",
        options=dict(shapes=[("m", "k"), ("k", "n")], arrays="torch"),
    ),
    dict(
        name="lora_merged",
        correct=True,
        candidate=lora_merged,
        reference=lora,
        why="The low-rank update is added to the weight first.",
        options=dict(
            shapes=[("m", "k"), ("n", "k"), ("r", "k"), ("n", "r")],
            arrays="torch",
            dims={"r": (1, 16)},
        ),
    ),
    dict(
        name="lora_root_rank_scale",
        correct=False,
        candidate=lora_merged_root_rank,
        reference=lora,
        why="Alpha is divided by the square root of the rank.",
        options=dict(
            shapes=[("m", "k"), ("n", "k"), ("r", "k"), ("n", "r")],
            arrays="torch",
            dims={"r": (1, 16)},
        ),
    ),
    dict(
        name="mlp_tensor_parallel",
        correct=True,
        candidate=FeedForward(shards=4),
        reference=FeedForward(),
        why="Hidden units are sharded and the partial outputs summed.",
        options=dict(shapes=[("b", "t", 24)], arrays="torch", dims={"b": (1, 4)}),
    ),
    dict(
        name="mlp_bias_on_every_shard",
        correct=False,
        candidate=FeedForward(shards=2, bias_per_shard=True),
        reference=FeedForward(),
        why="The output bias is added once per shard.",
        options=dict(shapes=[("b", "t", 24)], arrays="torch", dims={"b": (1, 4)}),
    ),
    dict(
        name="gated_mlp_packed_bf16",
        correct=True,
        candidate=gated_mlp_packed,
        reference=gated_mlp,
        why="The gate and up projections share one product.",
        options=dict(
            shapes=[("t", "d"), ("d", "h"), ("d", "h"), ("h", "d")],
            arrays="torch",
            dtype="bf16",
            contract="storage",
        ),
    ),
    dict(
        name="soft_experts_einsum",
        correct=True,
        candidate=experts_einsum,
        reference=experts,
        why="One contraction replaces the loop over experts.",
        options=dict(
            shapes=[("t", "d"), ("d", "e"), ("e", "d", "n")], arrays="jax", dims={"e": (1, 6)}
        ),
    ),
    dict(
        name="int4_scale_after_product",
        correct=True,
        candidate=quantised_linear_by_group,
        reference=quantised_linear,
        why="Each group's scale is factored out of its dot product.",
        options=dict(
            shapes=[("m", 64), (20, 4)], arrays="torch", tensors={"scale": {"range": [0.001, 1]}}
        ),
    ),
    dict(
        name="int4_sign_extension",
        correct=False,
        candidate=quantised_linear_unsigned,
        reference=quantised_linear,
        why="The code for minus eight is decoded as plus eight.",
        options=dict(
            shapes=[("m", 64), (20, 4)], arrays="torch", tensors={"scale": {"range": [0.001, 1]}}
        ),
    ),
]
