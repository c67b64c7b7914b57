"""The embedding's offset wraps in an output of over 2^31 elements. It needs a GPU with 7 GiB."""

import sys

import torch
from liger_kernel.transformers.experimental import LigerEmbedding

tokens = int(sys.argv[1]) if len(sys.argv) > 1 else 3 * 131072
embedding = LigerEmbedding(1, 8192).to("cuda", torch.bfloat16)
torch.nn.init.ones_(embedding.weight)
actual = embedding(torch.zeros(tokens, dtype=torch.long, device="cuda"))[-1, -1].item()
print("expected: 1.0")
print(f"actual: {actual}")
sys.exit(int(not abs(actual - 1.0) < 0.01))
