"""flash-attn's rotary embeddings, and their plain forms."""

import torch
from flash_attn.layers.rotary import apply_rotary_emb, apply_rotary_emb_qkv_
from torch import Tensor


def rotary(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    return apply_rotary_emb(x, cos, sin)


def plain_rotary(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    half = cos.shape[-1]
    cos, sin = cos[:, None].float(), sin[:, None].float()
    first, second = x[..., :half].float(), x[..., half:].float()
    return torch.cat([first * cos - second * sin, first * sin + second * cos], -1).to(x.dtype)


def rotary_qkv(qkv: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """The op works in place, so it gets a copy, as it would get a projection's result."""
    return apply_rotary_emb_qkv_(qkv.clone(), cos.detach(), sin.detach())


def plain_rotary_qkv(qkv: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    q, k = (plain_rotary(qkv[:, :, i], cos.detach(), sin.detach()) for i in (0, 1))
    return torch.stack([q, k, qkv[:, :, 2]], 2)
