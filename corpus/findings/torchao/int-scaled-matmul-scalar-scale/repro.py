"""int_scaled_matmul ignores its scale's strides, and reads beyond a scale of shape (1, 1)."""

import os
import sys

os.environ["TRITON_INTERPRET"] = "1"

import torch
from torchao.kernel.intmm_triton import int8_mm_kernel_configs, int_scaled_matmul_kernel

a, b = torch.ones(2, 32, dtype=torch.int8), torch.ones(32, 1, dtype=torch.int8)
# int_scaled_matmul expands the scale like this. The 100 is not part of it.
scale = torch.tensor([[1.0], [100.0]])[:1].expand(2, 1)
c = int_scaled_matmul_kernel(a, b, scale, torch.empty(2, 1), int8_mm_kernel_configs[0])
expected, actual = [32.0, 32.0], c.flatten().tolist()
print(f"expected: {expected}")
print(f"actual: {actual}")
sys.exit(int(actual != expected))
