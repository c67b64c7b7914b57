"""silu_and_mul reads its input as contiguous, whatever its strides are."""

import sys

import flashinfer
import torch

wide = torch.zeros(2, 32, dtype=torch.float16, device="cuda")
x = wide[:, :16].fill_(16)
expected, actual = [256.0, 256.0], flashinfer.silu_and_mul(x)[:, 0].tolist()
print(f"expected: {expected}")
print(f"actual: {actual}")
sys.exit(int(actual != expected))
