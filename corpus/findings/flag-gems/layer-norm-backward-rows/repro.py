"""The backward pass of layer_norm takes a (batch, tokens, width) input for `batch` long rows."""

import sys

import flag_gems
import torch
from torch.nn import functional

torch.manual_seed(0)
x, upstream = torch.randn(2, 2, 2, 16)


def gradient(device):
    leaf = x.to(device, copy=True).requires_grad_()
    functional.layer_norm(leaf, (16,)).backward(upstream.to(device))
    return leaf.grad.cpu()


expected = gradient("cpu")
with flag_gems.use_gems(include=["layer_norm", "layer_norm_backward"]):
    actual = gradient("cuda")
print("expected:", expected[1, 1, :4].tolist())
print("actual:  ", actual[1, 1, :4].tolist())
sys.exit(not torch.allclose(actual, expected, atol=1e-3))
