"""causal_conv1d_fn computes batch offsets in 32 bits. The default size needs 34 GiB."""

import sys

import torch
from causal_conv1d import causal_conv1d_fn

size = int(sys.argv[1]) if len(sys.argv) > 1 else 8192
x = torch.zeros(min(size, 54), size, 10240, device="cuda")
x[-1] = 1
weight = torch.ones(10240, 4, device="cuda")
expected, actual = 1.0, causal_conv1d_fn(x.transpose(1, 2), weight)[-1, 0, 0].item()
print(f"expected: {expected}")
print(f"actual: {actual}")
sys.exit(int(actual != expected))
