"""torchao's layout of MX scales for a grouped product, and a plain reference."""

import torch
from moe import kernels
from torch import Tensor


def swizzle_groups(scales: Tensor) -> Tensor:
    """Each expert has 128 tokens, and so four columns of scales."""
    ends = torch.arange(4, scales.shape[1] + 1, 4, dtype=torch.int32, device="cuda")
    return kernels().mxfp8.triton_mx_block_rearrange_2d_K_groups(scales, ends).flatten()


def plain_swizzle_groups(scales: Tensor) -> Tensor:
    tiles = scales.reshape(-1, 4, 32, scales.shape[1] // 4, 4).permute(3, 0, 2, 1, 4).flatten()
    return torch.cat((tiles, torch.zeros_like(tiles)))
