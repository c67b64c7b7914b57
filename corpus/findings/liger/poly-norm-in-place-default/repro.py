"""PolyNorm works in place by default, against its docstring, and so corrupts a shared gradient."""

import sys

import torch
from liger_kernel.transformers import LigerPolyNorm


def gradient(norm):
    x = torch.tensor([[1.0, 2.0]], device="cuda", requires_grad=True)
    (x + norm.cuda()(x)).square().sum().backward()
    return x.grad


expected, actual = gradient(LigerPolyNorm(in_place=False)), gradient(LigerPolyNorm())
print(f"expected: {expected.tolist()}")
print(f"actual: {actual.tolist()}")
sys.exit(int(not torch.allclose(actual, expected, atol=1e-4)))
