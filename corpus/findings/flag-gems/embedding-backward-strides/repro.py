"""The backward pass of embedding reads a sliced gradient as if it were contiguous."""

import sys

import flag_gems
import torch
from torch.nn import functional

weight = torch.zeros(2, 8, device="cuda", requires_grad=True)
tokens, others = torch.arange(2, device="cuda"), torch.zeros(2, 8, device="cuda")
upstream = torch.arange(32.0, device="cuda").reshape(2, 16)
with flag_gems.use_gems(include=["embedding", "embedding_backward"]):
    torch.cat((functional.embedding(tokens, weight), others), 1).backward(upstream)

expected, actual = upstream[1, :8].tolist(), weight.grad[1].tolist()
print("expected:", expected)
print("actual:  ", actual)
sys.exit(actual != expected)
