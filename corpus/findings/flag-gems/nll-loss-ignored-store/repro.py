"""The backward pass of nll_loss stores a zero at the column that an ignored label names."""

import sys

import flag_gems
import torch
from torch.nn import functional

# The stray zeros land before the gradient, whose own values stay right. compute-sanitizer or
# `kerncheck run` shows them.
x = torch.zeros(3, 40, device="cuda", requires_grad=True)
labels = torch.tensor([0, -100, -100], device="cuda")
with flag_gems.use_gems(include=["nll_loss_forward", "nll_loss_backward"]):
    functional.nll_loss(x, labels, reduction="sum").backward()

actual = x.grad.sum().item()
print("expected:", -1.0)
print("actual:  ", actual)
sys.exit(actual != -1)
