"""DeepSpeed's Triton matmuls, and the same in plain PyTorch."""

import torch
from deepspeed.ops.fp_quantizer import matmul_fp8
from deepspeed.ops.triton_ops import group_gemm_triton
from torch import Tensor


def grouped(x: Tensor, weights: Tensor) -> Tensor:
    """x is [experts, rows, k], so each expert gets as many rows."""
    # The op then takes one configuration, and not six that each cost a compile.
    torch.use_deterministic_algorithms(True)
    torch.utils.deterministic.fill_uninitialized_memory = False
    experts, rows, k = x.shape
    ends = torch.arange(1, experts + 1, dtype=torch.int32, device=x.device) * rows
    out: Tensor = group_gemm_triton(x.view(-1, k), weights, ends)
    return out.view(experts, rows, -1)


def plain_grouped(x: Tensor, weights: Tensor) -> Tensor:
    return x @ weights


def grouped_weight_gradient(x: Tensor, d_out: Tensor) -> Tensor:
    shape = (x.shape[0], x.shape[2], d_out.shape[2])
    weights = torch.zeros(shape, dtype=x.dtype, device=x.device, requires_grad=True)
    with torch.enable_grad():
        out = grouped(x, weights)
    return torch.autograd.grad(out, weights, d_out)[0]


def plain_grouped_weight_gradient(x: Tensor, d_out: Tensor) -> Tensor:
    return x.transpose(1, 2) @ d_out


def fp8_linear(x: Tensor, weight: Tensor, scales: Tensor) -> Tensor:
    """As FP_Quantize has it, each run of the flattened weight shares a scale."""
    group_size = weight.numel() // len(scales)
    out: Tensor = matmul_fp8(x, weight.view(torch.uint8), scales, group_size, None)
    return out


def plain_fp8_linear(x: Tensor, weight: Tensor, scales: Tensor) -> Tensor:
    groups = weight.float().reshape(len(scales), -1) * scales[:, None]
    return x @ groups.reshape(weight.shape).to(x.dtype)
