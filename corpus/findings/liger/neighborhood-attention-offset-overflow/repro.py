"""Neighborhood attention's offset wraps in over 2^31 scores. It needs a GPU with 10 GiB."""

import sys

import torch
from liger_kernel.transformers.functional import liger_fused_neighborhood_attention

length = int(sys.argv[1]) if len(sys.argv) > 1 else 4096
x = torch.ones(9, 16, length, 64, dtype=torch.bfloat16, device="cuda")
actual = liger_fused_neighborhood_attention(x, x, x)[-1, -1, -1, -1].item()
print("expected: 1.0")
print(f"actual: {actual}")
sys.exit(int(not abs(actual - 1.0) < 0.01))
