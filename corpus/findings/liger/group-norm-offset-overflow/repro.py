"""Group norm's offset wraps in a batch of over 2^31 elements. It needs a GPU with 9 GiB."""

import sys

import torch
from liger_kernel.transformers.group_norm import LigerGroupNorm

side = int(sys.argv[1]) if len(sys.argv) > 1 else 512
x = torch.ones(65, 128, side, side, dtype=torch.bfloat16, device="cuda")
x[..., ::2] = -1
with torch.no_grad():
    actual = LigerGroupNorm(128, 32).to(x)(x)[-1, -1, -1, -1].item()
print("expected: 1.0")
print(f"actual: {actual}")
sys.exit(int(not abs(actual - 1.0) < 0.01))
