"""flash-attn's fused norms, and their plain forms."""

import torch
from flash_attn.ops.triton.layer_norm import rms_norm_fn
from torch import Tensor


def rms_norm(x: Tensor, weight: Tensor) -> Tensor:
    return rms_norm_fn(x, weight, None)


def plain_rms_norm(x: Tensor, weight: Tensor) -> Tensor:
    wide = x.float()
    scale = torch.rsqrt(wide.square().mean(-1, keepdim=True) + 1e-6)
    return (wide * scale * weight.float()).to(x.dtype)


def add_rms_norm(x: Tensor, weight: Tensor, residual: Tensor) -> object:
    """The caller gives the buffers for both results."""
    out, total = torch.empty_like(x), torch.empty_like(x)
    return rms_norm_fn(x, weight, None, residual, prenorm=True, out=out, residual_out=total)


def plain_add_rms_norm(x: Tensor, weight: Tensor, residual: Tensor) -> tuple[Tensor, Tensor]:
    return plain_rms_norm(x + residual, weight), x + residual
