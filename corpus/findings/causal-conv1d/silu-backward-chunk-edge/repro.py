"""The SiLU backward pass drops history at lengths just past a multiple of its chunk size."""

import sys

import torch
from causal_conv1d import causal_conv1d_fn
from causal_conv1d.causal_conv1d_interface import causal_conv1d_ref

gradients = []
for conv in causal_conv1d_ref, causal_conv1d_fn:
    x = torch.ones(1, 1, 513, device="cuda", requires_grad=True)
    conv(x, torch.ones(1, 4, device="cuda"), activation="silu").sum().backward()
    gradients.append(round(x.grad[0, 0, -1].item(), 3))
expected, actual = gradients
print(f"expected: {expected}")
print(f"actual: {actual}")
sys.exit(int(actual != expected))
