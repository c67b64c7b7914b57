"""FusedAdam skips its update when a group's last parameter is empty."""

import sys

import torch
from deepspeed.ops.adam import FusedAdam

results = []
for make in torch.optim.Adam, FusedAdam:
    weight = torch.zeros(8, device="cuda", requires_grad=True)
    other = torch.zeros(0, device="cuda", requires_grad=True)
    weight.grad, other.grad = torch.ones_like(weight), torch.ones_like(other)
    make([weight, other], lr=1.0).step()
    results.append(round(weight[0].item(), 3))
expected, actual = results
print(f"expected: {expected}")
print(f"actual: {actual}")
sys.exit(int(actual != expected))
