"""Normalisation layers and running statistics."""

import jax
import jax.numpy as jnp
import numpy as np
import torch
import torch.nn.functional as F


def layer_norm(x, weight, bias):
    mean = x.mean(-1, keepdim=True)
    var = (x - mean).square().mean(-1, keepdim=True)
    return (x - mean) / torch.sqrt(var + 1e-5) * weight + bias


def layer_norm_library(x, weight, bias):
    return F.layer_norm(x, x.shape[-1:], weight, bias, 1e-5)


def layer_norm_moments(x, weight, bias):
    mean = x.mean(-1, keepdim=True)
    var = (x.square().mean(-1, keepdim=True) - mean.square()).clamp_min(0)
    return (x - mean) * torch.rsqrt(var + 1e-5) * weight + bias


def rms_norm(x, weight):
    return F.rms_norm(x, x.shape[-1:], weight, 1e-6)


def rms_norm_llama(x, weight):
    h = x.float()
    h = h * torch.rsqrt(h.pow(2).mean(-1, keepdim=True) + 1e-6)
    return weight * h.to(x.dtype)


def rms_norm_half_squares(x, weight):
    mean_square = (x * x).float().mean(-1, keepdim=True)
    return (x.float() * torch.rsqrt(mean_square + 1e-6) * weight.float()).to(x.dtype)


def add_rms_norm(x, residual, weight):
    h = x + residual
    return h / jnp.sqrt(jnp.mean(h**2, axis=-1, keepdims=True) + 1e-6) * (1 + weight)


def add_rms_norm_rows(x, residual, weight):
    def row(h):
        return h * jax.lax.rsqrt(jnp.sum(h * h) / h.size + 1e-6) * (1 + weight)

    return jax.vmap(row)(x + residual)


def add_rms_norm_eps_outside(x, residual, weight):
    h = x + residual
    return h / (jnp.sqrt(jnp.mean(h**2, axis=-1, keepdims=True)) + 1e-6) * (1 + weight)


def standardise(x):
    var, mean = torch.var_mean(x, dim=-1, correction=0, keepdim=True)
    return (x - mean) * torch.rsqrt(var + 1e-5)


def group_norm(x):
    groups = [standardise(g.flatten(1)).view_as(g) for g in x.chunk(3, dim=1)]
    return torch.cat(groups, dim=1)


def group_norm_reshaped(x):
    return standardise(x.reshape(x.shape[0], 3, -1)).reshape(x.shape)


def group_norm_interleaved(x):
    b, c, n = x.shape
    groups = x.reshape(b, c // 3, 3, n).transpose(1, 2)
    out = standardise(groups.flatten(2)).reshape(groups.shape)
    return out.transpose(1, 2).reshape(x.shape)


def variance(x):
    return x.var(axis=0)


def variance_corrected(x):
    d = x - x.mean(axis=0)
    return (np.square(d).sum(axis=0) - d.sum(axis=0) * d.mean(axis=0)) / len(x)


def variance_by_shard(x):
    shards = [x[i : i + 32] for i in range(0, len(x), 32)]
    return sum(len(s) * s.var(axis=0) for s in shards) / len(x)


def batch_norm_eval(x, mean, var, weight):
    return (x - mean[:, None]) / torch.sqrt(var[:, None] + 1e-5) * weight[:, None]


def batch_norm_eval_scaled(x, mean, var, weight):
    scale = weight * torch.rsqrt(var + 1e-5)
    return ((x.transpose(1, 2) - mean) * scale).transpose(1, 2)


def running_variance(x, var):
    return 0.9 * var + 0.1 * x.var(0, correction=1)


def running_variance_biased(x, var):
    return 0.9 * var + 0.1 * x.var(0, correction=0)


def unit_rows(x):
    return F.normalize(x, dim=-1, eps=1e-6)


def unit_rows_rsqrt(x):
    return x * torch.rsqrt(x.square().sum(-1, keepdim=True).clamp_min(1e-12))


PAIRS = [
    dict(
        name="layer_norm_library",
        correct=True,
        candidate=layer_norm_library,
        reference=layer_norm,
        why="The library kernel computes the same two moments.",
        options=dict(shapes=[("m", "n"), ("n",), ("n",)], arrays="torch", dims={"n": (1, 512)}),
    ),
    dict(
        name="layer_norm_one_pass",
        correct=False,
        candidate=layer_norm_moments,
        reference=layer_norm,
        why="The one-pass variance cancels under a common offset.",
        options=dict(shapes=[("m", "n"), ("n",), ("n",)], arrays="torch"),
    ),
    dict(
        name="rms_norm_llama_bf16",
        correct=True,
        candidate=rms_norm_llama,
        reference=rms_norm,
        why="Statistics are in float32, with one more rounding before the gain.",
        options=dict(
            shapes=[("b", "t", "n"), ("n",)], arrays="torch", dtype="bf16", contract="storage"
        ),
    ),
    dict(
        name="rms_norm_squares_in_f16",
        correct=False,
        candidate=rms_norm_half_squares,
        reference=rms_norm_llama,
        why="Squaring before the upcast overflows for inputs of 256 and above.",
        options=dict(shapes=[("m", "n"), ("n",)], arrays="torch", dtype="f16", contract="storage"),
    ),
    dict(
        name="add_rms_norm_vmapped",
        correct=True,
        candidate=add_rms_norm_rows,
        reference=add_rms_norm,
        why="The same normalisation is mapped over rows.",
        options=dict(shapes=[("m", "n"), ("m", "n"), ("n",)], arrays="jax"),
    ),
    dict(
        name="add_rms_norm_eps_outside",
        correct=False,
        candidate=add_rms_norm_eps_outside,
        reference=add_rms_norm,
        why="Epsilon is added after the square root.",
        options=dict(shapes=[("m", "n"), ("m", "n"), ("n",)], arrays="jax"),
    ),
    dict(
        name="group_norm_reshaped",
        correct=True,
        candidate=group_norm_reshaped,
        reference=group_norm,
        why="A reshape forms the same groups of adjacent channels.",
        options=dict(shapes=[("b", 12, "n")], arrays="torch"),
    ),
    dict(
        name="group_norm_interleaved",
        correct=False,
        candidate=group_norm_interleaved,
        reference=group_norm,
        why="Groups take every third channel instead of adjacent ones.",
        options=dict(shapes=[("b", 12, "n")], arrays="torch"),
    ),
    dict(
        name="variance_corrected_two_pass",
        correct=True,
        candidate=variance_corrected,
        reference=variance,
        why="The correction term is zero in exact arithmetic.",
        options=dict(shapes=[("m", "n")], arrays="numpy"),
    ),
    dict(
        name="variance_ignores_shard_means",
        correct=False,
        candidate=variance_by_shard,
        reference=variance,
        why="The variance between shards is lost once there are over 32 rows.",
        options=dict(shapes=[("m", "n")], arrays="numpy"),
    ),
    dict(
        name="batch_norm_channels_last",
        correct=True,
        candidate=batch_norm_eval_scaled,
        reference=batch_norm_eval,
        why="Gain and inverse deviation are multiplied first.",
        options=dict(
            shapes=[("b", "c", "n"), ("c",), ("c",), ("c",)],
            arrays="torch",
            tensors={"var": {"range": [0.01, 10]}},
        ),
    ),
    dict(
        name="running_variance_biased",
        correct=False,
        candidate=running_variance_biased,
        reference=running_variance,
        why="The running estimate lacks Bessel's correction.",
        options=dict(
            shapes=[("m", "c"), ("c",)],
            arrays="torch",
            dims={"m": (2, 512)},
            tensors={"var": {"range": [0.01, 10]}},
        ),
    ),
    dict(
        name="l2_normalise_rsqrt",
        correct=True,
        candidate=unit_rows_rsqrt,
        reference=unit_rows,
        why="The squared norm is clamped at the square of epsilon.",
        options=dict(shapes=[("m", "n")], arrays="torch"),
    ),
]
