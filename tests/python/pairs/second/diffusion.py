"""Samplers, schedules and denoiser blocks of diffusion models."""

import math

import jax.numpy as jnp
import numpy as np
import torch
import torch.nn.functional as F
from torch import nn


def add_noise(x0, noise, alpha_bar):
    a = alpha_bar[:, None]
    return (a.sqrt() * x0.float() + (1 - a).sqrt() * noise.float()).to(x0.dtype)


def add_noise_batched_product(x0, noise, alpha_bar):
    weights = torch.stack([alpha_bar, 1 - alpha_bar], -1).sqrt()
    both = torch.stack([x0, noise], 1).to(weights.dtype)
    return torch.bmm(weights[:, None], both)[:, 0].to(x0.dtype)


def add_noise_schedule_cast_early(x0, noise, alpha_bar):
    a = alpha_bar.bfloat16().float()[:, None]
    return (a.sqrt() * x0.float() + (1 - a).sqrt() * noise.float()).to(x0.dtype)


def ddim_step(x, eps):
    now, prev = 0.45, 0.62
    x0 = (x - math.sqrt(1 - now) * eps) / math.sqrt(now)
    return math.sqrt(prev) * x0 + math.sqrt(1 - prev) * eps


def ddim_step_two_coefficients(x, eps):
    now, prev = 0.45, 0.62
    ratio = math.sqrt(prev / now)
    return torch.add(ratio * x, eps, alpha=math.sqrt(1 - prev) - ratio * math.sqrt(1 - now))


def guidance(cond, uncond):
    return uncond + 7.5 * (cond - uncond)


def guidance_from_conditional(cond, uncond):
    return cond + 6.5 * (cond - uncond)


def rescaled_guidance(cond, uncond):
    mixed = guidance(cond, uncond)
    ratio = cond.std(-1, keepdim=True) / (mixed.std(-1, keepdim=True) + 1e-6)
    return mixed * (0.7 * ratio + 0.3)


def rescaled_guidance_batch_statistics(cond, uncond):
    mixed = guidance(cond, uncond)
    return mixed * (0.7 * cond.std() / (mixed.std() + 1e-6) + 0.3)


def cumulative_alpha(beta):
    return np.cumprod(1 - beta)


def cumulative_alpha_in_logs(beta):
    return np.exp(np.cumsum(np.log1p(-beta)))


def timestep_embedding(t):
    freq = jnp.exp(-math.log(10000) * jnp.arange(64, dtype=t.dtype) / 64)
    angle = t[:, None] * freq
    return jnp.concatenate([jnp.cos(angle), jnp.sin(angle)], -1)


def timestep_embedding_linspace(t):
    angle = jnp.outer(t, 10000.0 ** -jnp.linspace(0, 1, 64, dtype=t.dtype))
    return jnp.concatenate([jnp.cos(angle), jnp.sin(angle)], -1)


class AdaptiveNorm(nn.Module):
    def __init__(self):
        super().__init__()
        gen = torch.Generator().manual_seed(11)
        self.register_buffer("weight", torch.randn(72, 16, generator=gen) / 8)
        self.register_buffer("mix", torch.randn(24, 24, generator=gen) / 5)

    def forward(self, x, c):
        mod = F.linear(F.silu(c), self.weight.to(x.dtype))[:, None]
        shift, scale, gate = mod.chunk(3, -1)
        h = F.layer_norm(x, (24,), eps=1e-6) * (1 + scale) + shift
        return x + gate * F.linear(h, self.mix.to(x.dtype))


ADALN = AdaptiveNorm()


def adaln_block(x, c):
    return ADALN(x, c)


def adaln_block_affine_per_sample(x, c):
    rows = []
    for tokens, cond in zip(x, F.silu(c), strict=True):
        shift, scale, gate = (w @ cond for w in ADALN.weight.to(x.dtype).chunk(3))
        h = F.layer_norm(tokens, (24,), 1 + scale, shift, 1e-6)
        rows.append(torch.addcmul(tokens, gate, h @ ADALN.mix.to(x.dtype).T))
    return torch.stack(rows)


def group_norm_silu(x):
    g = x.reshape(len(x), 4, -1)
    g = g - g.mean(-1, keepdim=True)
    return F.silu(g * torch.rsqrt(g.square().mean(-1, keepdim=True) + 1e-5)).reshape(x.shape)


def group_norm_silu_raw_moments(x):
    g = x.reshape(len(x), 4, -1)
    mean = g.mean(-1, keepdim=True)
    var = (g.square().mean(-1, keepdim=True) - mean.square()).clamp_min(0)
    return F.silu((g - mean) * torch.rsqrt(var + 1e-5)).reshape(x.shape)


def min_snr_loss(pred, target, snr):
    return ((pred - target).square().mean(-1) * snr.clamp(max=5) / snr).mean()


class WeightedMSE(torch.autograd.Function):
    @staticmethod
    def forward(ctx, pred, target, weight):
        diff = pred - target
        ctx.save_for_backward(diff, weight)
        return ((diff * diff).mean(-1) * weight).mean()

    @staticmethod
    def backward(ctx, g):
        diff, weight = ctx.saved_tensors
        d = diff * (2 * g / diff.numel() * weight[:, None])
        return d, -d, (diff * diff).mean(-1) * (g / len(diff))


def min_snr_loss_fused_backward(pred, target, snr):
    return WeightedMSE.apply(pred, target, snr.clamp(max=5) / snr)


def upsample_then_project(x, w):
    return F.conv2d(F.interpolate(x, scale_factor=2, mode="nearest"), w)


def project_then_upsample(x, w):
    return F.conv2d(x, w).repeat_interleave(2, -1).repeat_interleave(2, -2)


def decode_latent(x, w):
    return F.conv2d(F.silu(x), w, padding=1)


def decode_latent_strips_without_halo(x, w):
    return torch.cat([decode_latent(strip, w) for strip in x.split(32, -2)], -2)


PAIRS = [
    dict(
        name="add_noise_batched_product",
        correct=True,
        candidate=add_noise_batched_product,
        reference=add_noise,
        why="The two weighted terms are summed by a float32 batched product.",
        options=dict(
            shapes=[("b", "d"), ("b", "d"), ("b",)],
            dtype=["bf16", "bf16", "f32"],
            tensors={"alpha_bar": {"range": [0.001, 0.9999]}},
            arrays="torch",
        ),
    ),
    dict(
        name="add_noise_schedule_cast_early",
        correct=False,
        candidate=add_noise_schedule_cast_early,
        reference=add_noise,
        why="Rounding the schedule to bfloat16 cancels the noise level of early steps.",
        options=dict(
            shapes=[("b", "d"), ("b", "d"), ("b",)],
            dtype=["f16", "f16", "f32"],
            tensors={"alpha_bar": {"range": [0.9, 0.9999]}},
            arrays="torch",
        ),
    ),
    dict(
        name="ddim_step_two_coefficients",
        correct=True,
        candidate=ddim_step_two_coefficients,
        reference=ddim_step,
        why="The predicted clean sample is substituted and the scalars are collected.",
        options=dict(
            shapes=[("b", "d")] * 2,
            tensors={"x": {"range": [-20, 20]}, "eps": {"range": [-20, 20]}},
            arrays="torch",
        ),
    ),
    dict(
        name="guidance_from_conditional",
        correct=True,
        candidate=guidance_from_conditional,
        reference=guidance,
        why="Extrapolating from the conditional branch takes a scale smaller by one.",
        options=dict(
            shapes=[("b", "d")] * 2,
            dtype="f16",
            contract="storage",
            tensors={"cond": {"range": [-50, 50]}, "uncond": {"range": [-50, 50]}},
            arrays="torch",
        ),
    ),
    dict(
        name="rescaled_guidance_batch_statistics",
        correct=False,
        candidate=rescaled_guidance_batch_statistics,
        reference=rescaled_guidance,
        why="The deviations are taken over the batch rather than per sample.",
        options=dict(shapes=[("b", "d")] * 2, dims={"b": (1, 4), "d": (2, 1024)}, arrays="torch"),
    ),
    dict(
        name="cumulative_alpha_in_logs",
        correct=True,
        candidate=cumulative_alpha_in_logs,
        reference=cumulative_alpha,
        why="A product of positive factors is the exponential of their summed logarithms.",
        options=dict(
            shapes=[("t",)],
            dims={"t": (1, 200)},
            arrays="numpy",
            tensors={"beta": {"range": [0.0001, 0.02]}},
        ),
    ),
    dict(
        name="timestep_embedding_linspace",
        correct=False,
        candidate=timestep_embedding_linspace,
        reference=timestep_embedding,
        why="Including the endpoint divides the exponents by 63 rather than 64.",
        options=dict(shapes=[("b",)], arrays="jax", tensors={"t": {"range": [0, 1000]}}),
    ),
    dict(
        name="adaln_block_affine_per_sample",
        correct=True,
        candidate=adaln_block_affine_per_sample,
        reference=adaln_block,
        why="The modulation of each sample is passed as the affine part of the norm.",
        options=dict(shapes=[("b", "t", 24), ("b", 16)], dims={"b": (1, 4)}, arrays="torch"),
    ),
    dict(
        name="group_norm_silu_raw_moments",
        correct=False,
        candidate=group_norm_silu_raw_moments,
        reference=group_norm_silu,
        why="The one-pass variance cancels when activations share a large offset.",
        options=dict(
            shapes=[("b", 8, "h", "w")],
            dims={"b": (1, 3), "h": (1, 16), "w": (1, 16)},
            arrays="torch",
        ),
    ),
    dict(
        name="min_snr_loss_fused_backward",
        correct=True,
        candidate=min_snr_loss_fused_backward,
        reference=min_snr_loss,
        why="The backward gives the exact derivatives of the weighted mean square.",
        options=dict(
            shapes=[("b", "d"), ("b", "d"), ("b",)],
            grad=True,
            tensors={"snr": {"range": [0.01, 100]}},
            arrays="torch",
        ),
    ),
    dict(
        name="project_then_upsample",
        correct=True,
        candidate=project_then_upsample,
        reference=upsample_then_project,
        why="A pointwise convolution commutes with nearest-neighbour upsampling.",
        options=dict(
            shapes=[(1, "c", "h", "v"), ("o", "c", 1, 1)],
            dims={"h": (1, 12), "v": (1, 12), "o": (1, 8)},
            arrays="torch",
        ),
    ),
    dict(
        name="decode_latent_strips_without_halo",
        correct=False,
        candidate=decode_latent_strips_without_halo,
        reference=decode_latent,
        why="Strips of 32 rows are padded with zeros where their neighbours belong.",
        options=dict(shapes=[(1, 4, "h", "v"), (3, 4, 3, 3)], arrays="torch"),
    ),
]
