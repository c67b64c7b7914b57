"""Parameter updates, gradient clipping and weight averaging."""

import math

import jax.numpy as jnp
import numpy as np
import torch

LR, BETA1, BETA2, EPS, DECAY, STEP = 0.01, 0.9, 0.999, 1e-8, 0.1, 7


def moments(g, m, v):
    return BETA1 * m + (1 - BETA1) * g, BETA2 * v + (1 - BETA2) * g * g


def adamw(p, g, m, v):
    m, v = moments(g, m, v)
    update = (m / (1 - BETA1**STEP)) / ((v / (1 - BETA2**STEP)).sqrt() + EPS)
    return p * (1 - LR * DECAY) - LR * update


def adamw_folded(p, g, m, v, eps):
    m, v = moments(g, m, v)
    size = LR * math.sqrt(1 - BETA2**STEP) / (1 - BETA1**STEP)
    return torch.addcdiv(p * (1 - LR * DECAY), m, v.sqrt() + eps, value=-size)


def adamw_folded_bias_correction(p, g, m, v):
    return adamw_folded(p, g, m, v, EPS * math.sqrt(1 - BETA2**STEP))


def adamw_epsilon_before_correction(p, g, m, v):
    return adamw_folded(p, g, m, v, EPS)


def adamw_decay_after_step(p, g, m, v):
    m, v = moments(g, m, v)
    denominator = v.sqrt() / math.sqrt(1 - BETA2**STEP) + EPS
    return (p - LR / (1 - BETA1**STEP) * m / denominator) * (1 - LR * DECAY)


def clip_global_norm(a, b):
    flat = jnp.concatenate([a.ravel(), b])
    return flat * jnp.minimum(1, 1 / (jnp.sqrt(jnp.sum(flat * flat)) + 1e-6))


def clip_global_norm_per_leaf_sums(a, b):
    norm = jnp.sqrt(sum(jnp.vdot(leaf, leaf) for leaf in (a, b)))
    divisor = jnp.maximum(norm + 1e-6, 1)
    return jnp.concatenate([(leaf / divisor).ravel() for leaf in (a, b)])


def clip_global_norm_adds_norms(a, b):
    norm = sum(jnp.linalg.norm(leaf) for leaf in (a, b))
    return jnp.concatenate([a.ravel(), b]) / jnp.maximum(norm + 1e-6, 1)


def nesterov(p, g, velocity):
    velocity = 0.9 * velocity + g
    return p - 0.1 * (g + 0.9 * velocity)


def nesterov_expanded(p, g, velocity):
    return p - (0.19 * g + 0.081 * velocity)


def adafactor_update(g):
    square = g * g + 1e-30
    row, col = square.mean(1), square.mean(0)
    return g / np.sqrt(np.outer(row / row.mean(), col))


def adafactor_update_separate_factors(g):
    square = g * g + 1e-30
    row, col = square.mean(1, keepdims=True), square.mean(0, keepdims=True)
    return g * (row / row.mean()) ** -0.5 * col**-0.5


def newton_schulz(g):
    x = g / (g.norm() + 1e-7)
    for _ in range(3):
        x = 1.5 * x - 0.5 * (x @ x.T) @ x
    return x


def newton_schulz_smaller_gram(g):
    tall = g.shape[0] > g.shape[1]
    x = (g.T if tall else g) / (g.norm() + 1e-7)
    for _ in range(3):
        x = torch.addmm(x, x @ x.T, x, beta=1.5, alpha=-0.5)
    return x.T if tall else x


def accumulate_gradients(grads):
    return grads.float().mean(0).to(grads.dtype)


def accumulate_gradients_master_buffer(grads):
    buffer = torch.zeros_like(grads[0], dtype=torch.float32)
    for g in grads:
        buffer.add_(g.float(), alpha=1 / len(grads))
    return buffer.to(grads.dtype)


def average_checkpoints(weights):
    return weights.mean(0)


def average_checkpoints_half_snapshots(weights):
    return weights.half().to(weights.dtype).mean(0)


def lion(p, g, m):
    return p - 0.01 * np.sign(0.9 * m + 0.1 * g)


def lion_momentum_updated_first(p, g, m):
    m = 0.99 * m + 0.01 * g
    return p - 0.01 * np.sign(0.9 * m + 0.1 * g)


PAIRS = [
    dict(
        name="adamw_folded_bias_correction",
        correct=True,
        candidate=adamw_folded_bias_correction,
        reference=adamw,
        why="Both corrections move into the step size and epsilon is rescaled to match.",
        options=dict(
            shapes=[("n",)] * 4,
            dims={"n": (1, 1024)},
            tensors={"v": {"range": [0, 10]}},
            arrays="torch",
        ),
    ),
    dict(
        name="adamw_epsilon_before_correction",
        correct=False,
        candidate=adamw_epsilon_before_correction,
        reference=adamw,
        why="Epsilon is added before the correction, making it twelve times too large.",
        options=dict(
            shapes=[("n",)] * 4,
            dims={"n": (1, 1024)},
            tensors={"v": {"range": [0, 10]}},
            arrays="torch",
        ),
    ),
    dict(
        name="adamw_decay_after_step",
        correct=False,
        candidate=adamw_decay_after_step,
        reference=adamw,
        why="Weight decay is applied after the step and shrinks the update too.",
        options=dict(
            shapes=[("n",)] * 4,
            dims={"n": (1, 1024)},
            tensors={"v": {"range": [0, 10]}},
            arrays="torch",
        ),
    ),
    dict(
        name="clip_global_norm_per_leaf_sums",
        correct=True,
        candidate=clip_global_norm_per_leaf_sums,
        reference=clip_global_norm,
        why="The squared global norm is the sum of squared leaf norms.",
        options=dict(shapes=[("m", "n"), ("k",)], arrays="jax"),
    ),
    dict(
        name="clip_global_norm_adds_norms",
        correct=False,
        candidate=clip_global_norm_adds_norms,
        reference=clip_global_norm,
        why="Leaf norms are added rather than combined in quadrature.",
        options=dict(shapes=[("m", "n"), ("k",)], arrays="jax"),
    ),
    dict(
        name="nesterov_expanded",
        correct=True,
        candidate=nesterov_expanded,
        reference=nesterov,
        why="The new velocity is substituted and the coefficients are collected.",
        options=dict(shapes=[("m", "n")] * 3, arrays="torch"),
    ),
    dict(
        name="adafactor_update_separate_factors",
        correct=True,
        candidate=adafactor_update_separate_factors,
        reference=adafactor_update,
        why="The inverse root of an outer product splits into row and column factors.",
        options=dict(shapes=[("m", "n")], arrays="numpy", tensors={"g": {"range": [0.001, 10]}}),
    ),
    dict(
        name="newton_schulz_smaller_gram",
        correct=True,
        candidate=newton_schulz_smaller_gram,
        reference=newton_schulz,
        why="The iteration commutes with transposition.",
        options=dict(shapes=[("m", "n")], arrays="torch"),
    ),
    dict(
        name="accumulate_gradients_master_buffer",
        correct=True,
        candidate=accumulate_gradients_master_buffer,
        reference=accumulate_gradients,
        why="Micro-batch gradients are summed in float32 and rounded once.",
        options=dict(shapes=[("k", "n")], dtype="bf16", arrays="torch"),
    ),
    dict(
        name="average_checkpoints_half_snapshots",
        correct=False,
        candidate=average_checkpoints_half_snapshots,
        reference=average_checkpoints,
        why="Float32 weights pass through float16 before they are averaged.",
        options=dict(shapes=[("k", "n")], dims={"k": (1, 10), "n": (1, 512)}, arrays="torch"),
    ),
    dict(
        name="lion_momentum_updated_first",
        correct=False,
        candidate=lion_momentum_updated_first,
        reference=lion,
        why="The momentum is updated before the sign is taken, flipping a few steps.",
        options=dict(shapes=[("n",)] * 3, dims={"n": (1, 256)}, arrays="numpy"),
    ),
]
