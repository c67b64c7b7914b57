"""A slice in time is read 16 bytes at a time although its rows are not aligned for that."""

import sys

import torch
from causal_conv1d import causal_conv1d_fn

x = torch.ones(1, 2, 9, device="cuda")[..., :8]
expected = 4.0
try:
    actual = causal_conv1d_fn(x, torch.ones(2, 4, device="cuda"))[0, 1, -1].item()
except RuntimeError as error:
    actual = str(error).splitlines()[0]
print(f"expected: {expected}")
print(f"actual: {actual}")
sys.exit(int(actual != expected))
