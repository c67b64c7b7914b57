"""matmul_fp8 reads weights and scales past their ends unless K is a multiple of the group size."""

import sys

import torch
from deepspeed.ops.fp_quantizer import matmul_fp8

# What follows the scales in memory is NaN here. In a model it is whatever lies there.
memory = torch.full((256,), torch.nan, device="cuda")
scales = memory[:192].fill_(1)
weight = torch.ones(256, 128, device="cuda").to(torch.float8_e4m3fn).view(torch.uint8)[:192]
x = torch.ones(2, 192, dtype=torch.bfloat16, device="cuda")
expected, actual = 192.0, matmul_fp8(x, weight, scales, 128, None)[0, 0].item()
print(f"expected: {expected}")
print(f"actual: {actual}")
sys.exit(int(actual != expected))
