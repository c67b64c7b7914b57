"""LLM.int8()'s weight gradient multiplies row-wise codes by column-wise scales."""

import sys

import bitsandbytes as bnb
import torch

x = torch.ones(4, 4, dtype=torch.float16, device="cuda")
layer = bnb.nn.Linear8bitLt(4, 4, bias=False, has_fp16_weights=True).half().cuda()
d_out = torch.tensor([[1, 1, 1, 4]] * 4, dtype=torch.float16, device="cuda")
layer(x).backward(d_out)
expected = (d_out.T @ x)[:, 0].tolist()
actual = layer.weight.grad[:, 0].round().tolist()
print(f"expected: {expected}")
print(f"actual: {actual}")
sys.exit(int(actual != expected))
