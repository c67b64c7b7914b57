"""The backward pass raises if per-token losses are summed for each sequence."""

import sys

import torch
from cut_cross_entropy import linear_cross_entropy

e = torch.ones(2, 2, 64, dtype=torch.bfloat16, device="cuda", requires_grad=True)
c = torch.zeros(48, 64, dtype=torch.bfloat16, device="cuda")
targets = torch.zeros(2, 2, dtype=torch.long, device="cuda")
per_sequence = linear_cross_entropy(e, c, targets, reduction="none", filter_eps=None).sum(-1)
print("expected: a gradient of 0.0")
try:
    per_sequence.square().sum().backward()
except RuntimeError as error:
    print(f"actual: {error!r}")
    sys.exit(1)
print(f"actual: {e.grad.abs().max().item()}")
