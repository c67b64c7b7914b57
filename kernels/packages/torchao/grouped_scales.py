"""torchao's fp8 quantizers for the tokens of two experts, and plain references."""

import torch
from moe import kernels
from torch import Tensor


def _ends(split: int, total: int) -> Tensor:
    return torch.tensor([split, total], dtype=torch.int32, device="cuda")


def colwise(x: Tensor, split: int) -> tuple[Tensor, Tensor]:
    codes, scales = kernels().triton_fp8_per_group_colwise_scales(x, _ends(split, x.shape[0]))
    return codes, scales


def plain_colwise(x: Tensor, split: int) -> tuple[Tensor, Tensor]:
    groups = x[:split].float(), x[split:].float()
    scales = [448 / group.abs().amax(0).clamp(min=1e-12) for group in groups]
    scaled = torch.cat([group * scale for group, scale in zip(groups, scales, strict=True)])
    return scaled.clamp(-448, 448).to(torch.float8_e4m3fn), torch.cat(scales)


def rowwise(x: Tensor, split: int) -> tuple[Tensor, Tensor]:
    codes, scales = kernels().triton_fp8_per_group_rowwise_scales(x, _ends(split, x.shape[1]))
    return codes, scales


def plain_rowwise(x: Tensor, split: int) -> tuple[Tensor, Tensor]:
    codes, scales = plain_colwise(x.t(), split)
    return codes.t(), scales
