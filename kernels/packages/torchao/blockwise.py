"""torchao's blockwise fp8 quantizers and product, and plain references."""

import torch
from torch import Tensor


def quantize_rows(x: Tensor) -> tuple[Tensor, Tensor]:
    """What `Float8BlockwiseLinear` does to its input, and to the gradient of its output."""
    from torchao.prototype.blockwise_fp8_training import kernels

    codes, scales = kernels.triton_fp8_blockwise_act_quant_lhs(x)
    return codes, scales


def plain_quantize_rows(x: Tensor) -> tuple[Tensor, Tensor]:
    blocks = x.float().reshape(x.shape[0], -1, 128)
    scales = blocks.abs().amax(-1, keepdim=True).clamp(min=1e-12) / 448
    codes = (blocks / scales).clamp(-448, 448).to(torch.float8_e4m3fn)
    return codes.reshape(x.shape), scales.squeeze(-1)


def quantize_columns(x: Tensor) -> tuple[Tensor, Tensor]:
    """What `Float8BlockwiseLinear` does to that gradient for the gradient of its weight."""
    from torchao.prototype.blockwise_fp8_training import kernels

    codes, scales = kernels.triton_fp8_blockwise_act_quant_transposed_lhs(x)
    return codes, scales


def plain_quantize_columns(x: Tensor) -> tuple[Tensor, Tensor]:
    return plain_quantize_rows(x.t())


def gemm(a: Tensor, a_scales: Tensor, b: Tensor, b_scales: Tensor) -> Tensor:
    """The product of a linear layer whose `Float8Tensor` weight has 128 x 128 blocks."""
    from torchao.kernel.blockwise_quantization import blockwise_fp8_gemm

    return blockwise_fp8_gemm(a, a_scales, b, b_scales)


def plain_gemm(a: Tensor, a_scales: Tensor, b: Tensor, b_scales: Tensor) -> Tensor:
    left = a.float() * a_scales.repeat_interleave(128, 1)
    right = b.float() * b_scales.repeat_interleave(128, 0).repeat_interleave(128, 1)
    return (left @ right.t()).bfloat16()
