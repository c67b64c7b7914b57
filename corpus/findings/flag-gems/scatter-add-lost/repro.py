"""scatter_add_ adds into a copy, and leaves its tensor unchanged."""

import sys

import flag_gems
import torch

x = torch.zeros(2, 2, device="cuda")
index = torch.zeros(2, 2, dtype=torch.int64, device="cuda")
with flag_gems.use_gems(include=["scatter_add_"]):
    x.scatter_add_(0, index, torch.ones_like(x))

expected, actual = [[2.0, 2.0], [0.0, 0.0]], x.tolist()
print("expected:", expected)
print("actual:  ", actual)
sys.exit(actual != expected)
