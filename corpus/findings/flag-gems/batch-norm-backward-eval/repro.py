"""The backward pass of batch_norm in evaluation mode uses uninitialised batch statistics."""

import sys

import flag_gems
import torch
from torch.nn import functional

x = torch.arange(64.0, device="cuda").reshape(2, 2, 16).requires_grad_()
mean, variance = torch.zeros(2, device="cuda"), torch.full((2,), 4.0, device="cuda")
with flag_gems.use_gems(include=["batch_norm", "batch_norm_backward"]):
    functional.batch_norm(x, mean, variance, training=False).sum().backward()

actual = x.grad.cpu()
print("expected:", [0.5] * 3)
print("actual:  ", actual.flatten()[:3].tolist())
sys.exit(not torch.allclose(actual, torch.tensor(0.5), atol=1e-3))
