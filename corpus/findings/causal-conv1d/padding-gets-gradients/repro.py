"""Padding tokens, whose outputs are forced to 0, still pass gradients back."""

import sys

import torch
from causal_conv1d import causal_conv1d_fn
from causal_conv1d.causal_conv1d_interface import causal_conv1d_ref

seq_idx = torch.tensor([[0, 0, -1, -1]], dtype=torch.int32, device="cuda")
x = torch.ones(1, 4, 8, device="cuda").transpose(1, 2)
gradients = []
for conv in causal_conv1d_ref, causal_conv1d_fn:
    weight = torch.ones(8, 4, device="cuda", requires_grad=True)
    conv(x, weight, seq_idx=seq_idx).sum().backward()
    gradients.append(weight.grad[0].tolist())
expected, actual = gradients
print(f"expected: {expected}")
print(f"actual: {actual}")
sys.exit(int(actual != expected))
