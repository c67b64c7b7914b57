"""The MX scales of three experts cannot be swizzled, since three is no power of two."""

# arch: sm_89

import sys

import torch
import triton
from triton.compiler.errors import CompilationError

# Triton 3.9 refuses another kernel's tuning key on import, so the keys are left out.
autotune = triton.autotune
triton.autotune = lambda configs, key, **options: autotune(configs, [], **options)
from torchao.prototype.moe_training.kernels import mxfp8  # noqa: E402

scales = torch.ones(128, 12, dtype=torch.uint8, device="cuda")
ends = torch.tensor([4, 8, 12], dtype=torch.int32, device="cuda")
print("expected:", scales.numel())
try:
    actual = mxfp8.triton_mx_block_rearrange_2d_K_groups(scales, ends).sum().item()
except CompilationError as error:
    actual = type(error).__name__
print("actual:  ", actual)
sys.exit(actual != scales.numel())
