"""matmul_fp8 takes the wrong scales unless N is a multiple of the group size."""

import sys

import torch
from deepspeed.ops.fp_quantizer import matmul_fp8

x = torch.ones(2, 128, dtype=torch.bfloat16, device="cuda")
weight = torch.ones(128, 64, device="cuda").to(torch.float8_e4m3fn)
scales = torch.ones(64, device="cuda")
scales[0] = 2
expected = (weight.float().view(64, 128) * scales[:, None]).view(128, 64).sum(0)[0].item()
actual = matmul_fp8(x, weight.view(torch.uint8), scales, 128, None)[0, 0].item()
print(f"expected: {expected}")
print(f"actual: {actual}")
sys.exit(int(actual != expected))
