"""int8_double_quant multiplies by 127 in f16, which overflows above 515."""

import sys

import bitsandbytes as bnb
import torch

x = torch.tensor([[1000.0], [-600.0]], dtype=torch.float16, device="cuda")
expected, actual = [127, -76], bnb.functional.int8_double_quant(x)[1].flatten().tolist()
print(f"expected: {expected}")
print(f"actual: {actual}")
sys.exit(int(actual != expected))
