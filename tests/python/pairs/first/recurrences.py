"""Scans, recurrent cells and optimiser steps."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import torch


def gated_scan(decay, x):
    def step(h, inputs):
        h = inputs[0] * h + inputs[1]
        return h, h

    return jax.lax.scan(step, jnp.zeros_like(x[0]), (decay, x))[1]


def gated_scan_parallel(decay, x):
    def combine(early, late):
        return early[0] * late[0], late[0] * early[1] + late[1]

    return jax.lax.associative_scan(combine, (decay, x))[1]


def gated_scan_by_division(decay, x):
    product = jnp.cumprod(decay, axis=0)
    return product * jnp.cumsum(x / product, axis=0)


def prefix_sum(x):
    return x.cumsum(-1)


def prefix_sum_blocked(x):
    carry, out = torch.zeros_like(x[:, :1]), []
    for block in x.split(32, dim=-1):
        out.append(block.cumsum(-1) + carry)
        carry = out[-1][:, -1:]
    return torch.cat(out, dim=-1)


def prefix_sum_short_carry(x):
    carry, out = torch.zeros_like(x[:, :1]), []
    for block in x.split(32, dim=-1):
        local = block.cumsum(-1)
        out.append(local + carry)
        carry = local[:, -1:]
    return torch.cat(out, dim=-1)


def returns(reward):
    out = np.empty_like(reward)
    running = np.zeros_like(reward[0])
    for t in reversed(range(len(reward))):
        running = reward[t] + 0.97 * running
        out[t] = running
    return out


def returns_doubling(reward):
    out, shift = reward.copy(), 1
    while shift < len(out):
        out[:-shift] = out[:-shift] + 0.97**shift * out[shift:]
        shift *= 2
    return out


def adamw(param, grad, m, v):
    m = 0.9 * m + 0.1 * grad
    v = 0.999 * v + 0.001 * grad * grad
    m_hat, v_hat = m / (1 - 0.9**10), v / (1 - 0.999**10)
    return param - 0.01 * (m_hat / (v_hat.sqrt() + 1e-8) + 0.1 * param)


def adamw_fused(param, grad, m, v):
    m = m.mul(0.9).add_(grad, alpha=0.1)
    v = v.mul(0.999).addcmul_(grad, grad, value=0.001)
    denom = v.sqrt().div_(math.sqrt(1 - 0.999**10)).add_(1e-8)
    return param.mul(1 - 0.01 * 0.1).addcdiv_(m, denom, value=-0.01 / (1 - 0.9**10))


def adamw_late_decay(param, grad, m, v):
    m = 0.9 * m + 0.1 * grad
    v = 0.999 * v + 0.001 * grad * grad
    m_hat, v_hat = m / (1 - 0.9**10), v / (1 - 0.999**10)
    return (param - 0.01 * m_hat / (v_hat.sqrt() + 1e-8)) * (1 - 0.01 * 0.1)


def clip_gradients(a, b):
    flat = torch.cat([a.flatten(), b])
    return flat * (1 / (flat.norm() + 1e-6)).clamp(max=1)


def clip_gradients_by_tensor(a, b):
    total = torch.stack([a.norm(), b.norm()]).norm()
    divisor = (total + 1e-6).clamp(min=1)
    return torch.cat([a.flatten() / divisor, b / divisor])


def clip_gradients_always(a, b):
    total = torch.stack([a.norm(), b.norm()]).norm()
    return torch.cat([a.flatten(), b]) / (total + 1e-6)


def gru(x, h, w_in, w_hidden):
    reset = torch.sigmoid(x @ w_in[0] + h @ w_hidden[0])
    update = torch.sigmoid(x @ w_in[1] + h @ w_hidden[1])
    new = torch.tanh(x @ w_in[2] + reset * (h @ w_hidden[2]))
    return (1 - update) * new + update * h


def gru_batched_gates(x, h, w_in, w_hidden):
    a, b = x @ w_in, h @ w_hidden
    reset, update = torch.sigmoid(a[:2] + b[:2])
    return torch.lerp(torch.tanh(torch.addcmul(a[2], reset, b[2])), h, update)


def moving_average(x):
    padded = np.pad(x, ((0, 0), (3, 0)))
    return np.lib.stride_tricks.sliding_window_view(padded, 4, axis=1).mean(-1)


def moving_average_shifts(x):
    padded = np.pad(x, ((0, 0), (3, 0)))
    return sum(0.25 * padded[:, i : i + x.shape[1]] for i in range(4))


def moving_average_prefix(x):
    total = np.pad(x, ((0, 0), (4, 0))).cumsum(axis=1)
    return (total[:, 4:] - total[:, :-4]) / 4


PAIRS = [
    dict(
        name="gated_scan_associative",
        correct=True,
        candidate=gated_scan_parallel,
        reference=gated_scan,
        why="Affine steps compose associatively.",
        options=dict(
            shapes=[("t", "d"), ("t", "d")],
            arrays="jax",
            tensors={"decay": {"range": [0.05, 0.99]}},
        ),
    ),
    dict(
        name="gated_scan_divides_by_decay",
        correct=False,
        candidate=gated_scan_by_division,
        reference=gated_scan,
        why="The cumulative decay underflows on long sequences.",
        options=dict(
            shapes=[("t", "d"), ("t", "d")],
            arrays="jax",
            dims={"t": (1, 256)},
            tensors={"decay": {"range": [0.05, 0.99]}},
        ),
    ),
    dict(
        name="prefix_sum_blocked",
        correct=True,
        candidate=prefix_sum_blocked,
        reference=prefix_sum,
        why="Each block starts from the total of all earlier blocks.",
        options=dict(shapes=[("m", "n")], arrays="torch", dims={"n": (1, 300)}),
    ),
    dict(
        name="prefix_sum_forgets_carry",
        correct=False,
        candidate=prefix_sum_short_carry,
        reference=prefix_sum,
        why="From the third block on, the carry holds only the previous block.",
        options=dict(shapes=[("m", "n")], arrays="torch", dims={"n": (1, 100)}),
    ),
    dict(
        name="returns_by_doubling",
        correct=True,
        candidate=returns_doubling,
        reference=returns,
        why="Doubling the horizon forms the same discounted sums.",
        options=dict(shapes=[("t", "b")], arrays="numpy", dims={"t": (1, 200)}),
    ),
    dict(
        name="adamw_fused",
        correct=True,
        candidate=adamw_fused,
        reference=adamw,
        why="Bias corrections and decay are folded into scalar factors.",
        options=dict(
            shapes=[("n",), ("n",), ("n",), ("n",)],
            arrays="torch",
            dims={"n": (1, 512)},
            tensors={"v": {"range": [0, 4]}},
        ),
    ),
    dict(
        name="adamw_decay_after_step",
        correct=False,
        candidate=adamw_late_decay,
        reference=adamw,
        why="Weight decay also shrinks the update, by one part in a thousand.",
        options=dict(
            shapes=[("n",), ("n",), ("n",), ("n",)],
            arrays="torch",
            dims={"n": (1, 512)},
            tensors={"v": {"range": [0, 4]}},
        ),
    ),
    dict(
        name="clip_by_norm_of_norms",
        correct=True,
        candidate=clip_gradients_by_tensor,
        reference=clip_gradients,
        why="The norm of the per-tensor norms is the global norm.",
        options=dict(shapes=[("m", "n"), ("n",)], arrays="torch"),
    ),
    dict(
        name="clip_scales_small_gradients",
        correct=False,
        candidate=clip_gradients_always,
        reference=clip_gradients,
        why="Gradients with a norm below one are scaled up.",
        options=dict(shapes=[("m", "n"), ("n",)], arrays="torch"),
    ),
    dict(
        name="gru_batched_gates",
        correct=True,
        candidate=gru_batched_gates,
        reference=gru,
        why="The gates share batched products and the blend is a lerp.",
        options=dict(shapes=[("b", "d"), ("b", "h"), (3, "d", "h"), (3, "h", "h")], arrays="torch"),
    ),
    dict(
        name="moving_average_shifts",
        correct=True,
        candidate=moving_average_shifts,
        reference=moving_average,
        why="Four shifted copies are summed instead of each window.",
        options=dict(shapes=[("m", "n")], arrays="numpy", dims={"n": (1, 256)}),
    ),
    dict(
        name="moving_average_from_prefix_sums",
        correct=False,
        candidate=moving_average_prefix,
        reference=moving_average,
        why="Differences of long prefix sums cancel, and one outlier spoils all later windows.",
        options=dict(shapes=[("m", "n")], arrays="numpy", dims={"m": (1, 8), "n": (1, 8192)}),
    ),
]
