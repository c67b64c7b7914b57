"""matmul_4bit loads its input 16 bytes at a time without checking its address."""

import sys

import bitsandbytes as bnb
import torch

packed, state = bnb.functional.quantize_4bit(torch.ones(4, 64, dtype=torch.float16, device="cuda"))
x = torch.ones(1, 65, dtype=torch.float16, device="cuda")[:, 1:]
expected = 64.0
try:
    actual = bnb.matmul_4bit(x, packed, state)[0, 0].item()
except RuntimeError as error:
    actual = str(error).splitlines()[0]
print(f"expected: {expected}")
print(f"actual: {actual}")
sys.exit(int(actual != expected))
