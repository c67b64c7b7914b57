"""FlashInfer's CUDA kernels, which it builds when first called, and the same in plain PyTorch."""

import flashinfer
import torch
import torch.nn.functional as F
from torch import Tensor


def silu_and_mul(x: Tensor) -> Tensor:
    out: Tensor = flashinfer.silu_and_mul(x)
    return out


def plain_silu_and_mul(x: Tensor) -> Tensor:
    gate, up = x.float().chunk(2, -1)
    return (F.silu(gate) * up).to(x.dtype)


def merge(v_a: Tensor, s_a: Tensor, v_b: Tensor, s_b: Tensor) -> Tensor:
    merged: Tensor = flashinfer.merge_state(v_a, s_a, v_b, s_b)[0]
    return merged


def merge_in_place(v_a: Tensor, s_a: Tensor, v_b: Tensor, s_b: Tensor) -> Tensor:
    merged = v_a.clone()
    flashinfer.merge_state_in_place(merged, s_a.clone(), v_b, s_b)
    return merged


def plain_merge(v_a: Tensor, s_a: Tensor, v_b: Tensor, s_b: Tensor) -> Tensor:
    """FlashInfer's log-sum-exp is in base 2."""
    a, b = torch.exp2(s_a)[..., None], torch.exp2(s_b)[..., None]
    return (a / (a + b) * v_a.float() + b / (a + b) * v_b.float()).to(v_a.dtype)


def rope_in_place(q: Tensor, table: Tensor) -> Tensor:
    """Token i is at position i. Each row of the table holds cosines and then sines."""
    query, key = q.flatten(1).clone(), q.flatten(1).clone()
    positions = torch.arange(len(q), dtype=torch.int32, device=q.device)
    flashinfer.apply_rope_with_cos_sin_cache_inplace(positions, query, key, q.shape[-1], table)
    return query.view(q.shape)


def plain_rope(q: Tensor, table: Tensor) -> Tensor:
    cos, sin = table[:, None].chunk(2, -1)
    a, b = q.float().chunk(2, -1)
    return torch.cat([a * cos - b * sin, b * cos + a * sin], -1).to(q.dtype)
