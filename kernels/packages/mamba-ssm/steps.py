"""mamba-ssm's decoding steps, and their plain forms."""

import math

import torch
from mamba_ssm.ops.triton.mamba3.mamba3_mimo_rotary_step import apply_rotary_qk_inference_fwd
from mamba_ssm.ops.triton.selective_state_update import selective_state_update
from torch import Tensor


def update(state: Tensor, x: Tensor, dt: Tensor, a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    """Every optional argument has its default."""
    return selective_state_update(state.clone(), x, dt, a, b, c)


def plain_update(state: Tensor, x: Tensor, dt: Tensor, a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    new = state * torch.exp(dt[..., None] * a) + (dt * x)[..., None] * b[..., None, :]
    return (new * c[..., None, :]).sum(-1)


def pooled_update(
    pool: Tensor,
    x: Tensor,
    dt: Tensor,
    a: Tensor,
    b: Tensor,
    c: Tensor,
    d: Tensor,
    bias: Tensor,
    slots: Tensor,
) -> Tensor:
    """Each request's state is in the slot of the pool that `slots` names."""
    return selective_state_update(pool, x, dt, a, b, c, d, dt_bias=bias, state_batch_indices=slots)


def plain_pooled_update(
    pool: Tensor,
    x: Tensor,
    dt: Tensor,
    a: Tensor,
    b: Tensor,
    c: Tensor,
    d: Tensor,
    bias: Tensor,
    slots: Tensor,
) -> Tensor:
    return plain_update(pool[slots], x, dt + bias, a, b, c) + x * d


def rotate_halves(q: Tensor, k: Tensor, angle: Tensor, turn: Tensor, dt: Tensor) -> object:
    return apply_rotary_qk_inference_fwd(q, k, angle, turn, dt, rotate_pairwise=False)


def rotate_halves_in_place(q: Tensor, k: Tensor, angle: Tensor, turn: Tensor, dt: Tensor) -> object:
    return apply_rotary_qk_inference_fwd(
        q.clone(), k.clone(), angle.clone(), turn, dt, inplace=True, rotate_pairwise=False
    )


def plain_rotate_halves(
    q: Tensor, k: Tensor, angle: Tensor, turn: Tensor, dt: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    angle = angle + torch.tanh(turn) * dt[..., None] * math.pi
    cos, sin = angle.cos()[:, None], angle.sin()[:, None]

    def rotated(x: Tensor) -> Tensor:
        first, second = x.chunk(2, -1)
        return torch.cat([first * cos - second * sin, first * sin + second * cos], -1)

    return rotated(q), rotated(k), angle
