"""GemLite's block-quantized layer, with its default autotuning."""

import torch
from gemlite import helper


def blockwise(x: torch.Tensor, codes: torch.Tensor, scales: torch.Tensor) -> torch.Tensor:
    """int8 weights in blocks of 128 x 128, and activations quantized in blocks of 128.

    Each eight outputs have the same codes, which keeps a finding small."""
    maker = helper.A8W8_int8_dynamic(dtype=x.dtype, block_quant=True)
    out: torch.Tensor = maker.from_weights(codes.repeat(64, 1), scales=scales)(x)
    return out


def plain_blockwise(x: torch.Tensor, codes: torch.Tensor, scales: torch.Tensor) -> torch.Tensor:
    blocks = x.float().unflatten(1, (-1, 128))
    steps = (blocks.abs().amax(-1, keepdim=True) / 127).clamp(min=1e-6)
    rounded = ((blocks / steps).round() * steps).flatten(1)
    weights = codes.repeat(64, 1) * scales.repeat_interleave(128, 0).repeat_interleave(128, 1)
    return (rounded @ weights.T).to(x.dtype)
