"""The embedding's backward pass sums a token's gradients in bf16, and so stops at 256."""

import sys

import torch
from liger_kernel.transformers.experimental import LigerEmbedding

embedding = LigerEmbedding(1, 16).to("cuda", torch.bfloat16)
embedding(torch.zeros(1024, dtype=torch.long, device="cuda")).sum().backward()
actual = embedding.weight.grad[0, 0].item()
print("expected: 1024.0")
print(f"actual: {actual}")
sys.exit(int(actual != 1024))
