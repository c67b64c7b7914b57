"""index_put_ drops the writes at negative indices, which PyTorch counts from the end."""

import sys

import flag_gems
import torch

x = torch.zeros(2, 1, device="cuda")
with flag_gems.use_gems(include=["index_put_"]):
    x[torch.tensor([-1], device="cuda")] = torch.ones(1, 1, device="cuda")

expected, actual = [0.0, 1.0], x.flatten().tolist()
print("expected:", expected)
print("actual:  ", actual)
sys.exit(actual != expected)
