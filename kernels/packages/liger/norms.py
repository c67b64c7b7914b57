"""Liger's norms, and plain forms of them."""

import torch
import torch.nn.functional as F
from liger_kernel.transformers import LigerPolyNorm
from liger_kernel.transformers.functional import liger_group_norm, liger_poly_norm
from torch import Tensor


def group_norm(x: Tensor, w: Tensor, b: Tensor) -> Tensor:
    """Four channels to a group, as in the last stage of Stable Diffusion's VAE."""
    y: Tensor = liger_group_norm(x, w, b, len(w), len(w) // 4, 1e-6)
    return y


def plain_group_norm(x: Tensor, w: Tensor, b: Tensor) -> Tensor:
    return F.group_norm(x, len(w) // 4, w, b, 1e-6)


def poly_norm(x: Tensor, w: Tensor, b: Tensor) -> Tensor:
    y: Tensor = liger_poly_norm(x, w, b, in_place=False)
    return y


def plain_poly_norm(x: Tensor, w: Tensor, b: Tensor) -> Tensor:
    def normed(u: Tensor) -> Tensor:
        return F.rms_norm(u, u.shape[-1:], eps=1e-6)

    return w[0] * normed(x * x * x) + w[1] * normed(x * x) + w[2] * normed(x) + b


def poly_norm_block(x: Tensor) -> Tensor:
    """The module with its defaults, beside a skip connection."""
    y: Tensor = 2 * (x + LigerPolyNorm().to(x.device)(x))
    return y


def plain_poly_norm_block(x: Tensor) -> Tensor:
    return 2 * (x + plain_poly_norm(x, torch.full((3,), 1 / 3), torch.ones(())))
