"""GemLite's quantized linear layers."""

import gemlite
import torch

# This leaves one or two configurations for each kernel, in place of dozens.
gemlite.set_autotune(False)


def grouped(
    x: torch.Tensor, codes: torch.Tensor, scales: torch.Tensor, zeros: torch.Tensor
) -> torch.Tensor:
    """The README's first example, with 4-bit weights."""
    outputs, inputs = codes.shape
    layer = gemlite.GemLiteLinear(4, inputs // scales.shape[1], inputs, outputs)
    out: torch.Tensor = layer.pack(codes, scales, zeros)(x)
    return out


def plain_grouped(
    x: torch.Tensor, codes: torch.Tensor, scales: torch.Tensor, zeros: torch.Tensor
) -> torch.Tensor:
    groups = codes.reshape(*scales.shape, -1).to(x.dtype)
    return x @ ((groups - zeros[..., None]) * scales[..., None]).flatten(1).T


def channelwise(x: torch.Tensor, codes: torch.Tensor, scales: torch.Tensor) -> torch.Tensor:
    """int8 weights with a scale for each output."""
    outputs, inputs = codes.shape
    layer = gemlite.GemLiteLinear(8, inputs, inputs, outputs)
    out: torch.Tensor = layer.pack(codes, scales, None)(x)
    return out


def plain_channelwise(x: torch.Tensor, codes: torch.Tensor, scales: torch.Tensor) -> torch.Tensor:
    """The sum may be rounded to 16 bits before it is scaled, but need not overflow there."""
    sums = (x.float() @ codes.float().T / 1024).to(x.dtype)
    return (sums.float() * 1024 * scales.float().T).to(x.dtype)
