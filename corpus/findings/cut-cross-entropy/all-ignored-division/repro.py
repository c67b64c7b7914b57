"""The backward pass raises ZeroDivisionError if every target is ignored."""

import sys

import torch
from cut_cross_entropy import linear_cross_entropy

e = torch.ones(2, 64, dtype=torch.bfloat16, device="cuda", requires_grad=True)
c = torch.ones(48, 64, dtype=torch.bfloat16, device="cuda")
loss = linear_cross_entropy(e, c, torch.full((2,), -100, device="cuda"), filter_eps=None)
print("expected: a gradient of 0.0")
try:
    loss.backward()
except ZeroDivisionError as error:
    print(f"actual: {error!r}")
    sys.exit(1)
print(f"actual: {e.grad.abs().max().item()}")
