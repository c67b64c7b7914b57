"""merge_state puts all heads in one block, which fails past 1,024 threads."""

import sys

import flashinfer
import torch

v = torch.ones(1, 128, 128, dtype=torch.float16, device="cuda")
s = torch.zeros(1, 128, device="cuda")
expected = 1.0
try:
    actual = flashinfer.merge_state(v, s, v, s)[0][0, -1, -1].item()
except RuntimeError as error:
    actual = str(error).strip().splitlines()[-1]
print(f"expected: {expected}")
print(f"actual: {actual}")
sys.exit(int(actual != expected))
