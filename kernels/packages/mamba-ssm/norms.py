"""mamba-ssm's fused norms, and their plain forms."""

import torch
from mamba_ssm.ops.triton.layernorm_gated import rmsnorm_fn
from torch import Tensor
from torch.nn import functional


def gated_norm(x: Tensor, z: Tensor, weight: Tensor) -> Tensor:
    return rmsnorm_fn(x, weight, None, z, norm_before_gate=False)


def plain_gated_norm(x: Tensor, z: Tensor, weight: Tensor) -> Tensor:
    gated = x.float() * functional.silu(z.float())
    scale = torch.rsqrt(gated.square().mean(-1, keepdim=True) + 1e-6)
    return (gated * scale * weight.float()).to(x.dtype)
