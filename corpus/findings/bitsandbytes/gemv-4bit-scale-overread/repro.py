"""gemv_4bit loads scales for rows that the weight does not have."""

import sys

import bitsandbytes as bnb
import torch

# The values are right. compute-sanitizer or `kerncheck run` shows the stray load.
packed, state = bnb.functional.quantize_4bit(torch.ones(5, 64, dtype=torch.float16, device="cuda"))
x = torch.ones(1, 64, dtype=torch.float16, device="cuda")
expected, actual = 64.0, bnb.functional.gemv_4bit(x, packed.t(), state=state)[0, 0].item()
print(f"expected: {expected}")
print(f"actual: {actual}")
sys.exit(int(actual != expected))
