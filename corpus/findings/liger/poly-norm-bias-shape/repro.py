"""PolyNorm's backward pass raises for a bias of shape [1], which its forward pass accepts."""

import sys

import torch
from liger_kernel.transformers.functional import liger_poly_norm

x = torch.ones(1, 4, device="cuda")
bias = torch.zeros(1, device="cuda", requires_grad=True)
y = liger_poly_norm(x, torch.ones(3, device="cuda"), bias)
print("expected: [4.0]")
try:
    y.sum().backward()
except RuntimeError as error:
    print(f"actual: {error!r}")
    sys.exit(1)
print(f"actual: {bias.grad.tolist()}")
