"""int_scaled_matmul drops its mask for any even K, and sums what lies beyond its operands."""

import os
import sys

os.environ["TRITON_INTERPRET"] = "1"

import torch
from torchao.kernel.intmm_triton import int8_mm_kernel_configs, int_scaled_matmul_kernel

ones = torch.ones(64, dtype=torch.int8)
a, b = ones[:2].view(1, 2), ones[:2].view(2, 1)
c = int_scaled_matmul_kernel(a, b, torch.ones(1, 1), torch.empty(1, 1), int8_mm_kernel_configs[0])
print("expected: 2.0")
print(f"actual: {c.item()}")
sys.exit(int(c.item() != 2))
