"""bitsandbytes' CUDA back end, and the same in plain PyTorch.

The inputs are ones that quantize exactly, so the references need no quantizer."""

import bitsandbytes as bnb
import torch
from torch import Tensor


def _signs(bits: Tensor) -> Tensor:
    return (2 * bits - 1).to(torch.float16)


def linear_4bit(x: Tensor, bits: Tensor) -> Tensor:
    packed, state = bnb.functional.quantize_4bit(_signs(bits), quant_type="nf4")
    out: Tensor = bnb.matmul_4bit(x, packed, state)
    return out


def gemv_4bit(x: Tensor, bits: Tensor) -> Tensor:
    packed, state = bnb.functional.quantize_4bit(_signs(bits), quant_type="nf4")
    out: Tensor = bnb.functional.gemv_4bit(x, packed.t(), state=state)
    return out


def plain_linear(x: Tensor, bits: Tensor) -> Tensor:
    return x @ _signs(bits).T


def weight_gradient_8bit(x_bits: Tensor, d_bits: Tensor, sizes: Tensor) -> Tensor:
    """Column j of the upstream gradient is ±sizes[j]."""
    shape = (len(sizes), x_bits.shape[1])
    weight = torch.ones(shape, dtype=torch.float16, device=sizes.device, requires_grad=True)
    with torch.enable_grad():
        out = bnb.matmul(_signs(x_bits), weight)
    return torch.autograd.grad(out, weight, _signs(d_bits) * sizes.half())[0]


def plain_weight_gradient(x_bits: Tensor, d_bits: Tensor, sizes: Tensor) -> Tensor:
    return (_signs(d_bits) * sizes.half()).T @ _signs(x_bits)


def column_codes(bits: Tensor, sizes: Tensor) -> Tensor:
    codes: Tensor = bnb.functional.int8_double_quant(_signs(bits) * sizes.half())[1]
    return codes


def plain_column_codes(bits: Tensor, sizes: Tensor) -> Tensor:
    return ((2 * bits - 1) * 127 * (sizes > 0)).to(torch.int8)


def row_scales(x: Tensor) -> Tensor:
    scales: Tensor = bnb.functional.int8_vectorwise_quant(x)[1]
    return scales


def plain_row_scales(x: Tensor) -> Tensor:
    return x.abs().amax(-1).float()


def mm_dequant(sums: Tensor, row_stats: Tensor, col_stats: Tensor) -> Tensor:
    out: Tensor = bnb.functional.int8_mm_dequant(sums, row_stats, col_stats)
    return out


def plain_mm_dequant(sums: Tensor, row_stats: Tensor, col_stats: Tensor) -> Tensor:
    return (sums * row_stats[:, None] * col_stats / 127**2).half()
