"""triton_fp8_per_group_rowwise_scales stores its row-major output with a row stride of 1."""

# arch: sm_89

import sys

import torch
import triton

# Triton 3.9 refuses another kernel's tuning key on import, so the keys are left out.
autotune = triton.autotune
triton.autotune = lambda configs, key, **options: autotune(configs, [], **options)
from torchao.prototype.moe_training import kernels  # noqa: E402

x = torch.ones(128, 32, dtype=torch.bfloat16, device="cuda")
x[1::2] = -1
ends = torch.tensor([16, 32], dtype=torch.int32, device="cuda")
# The first configuration will do, and saves compiling the other 35.
tuner = kernels.jagged_float8_scales._triton_fp8_per_group_rowwise_scales_kernel
tuner.configs = tuner.configs[:1]
codes, _ = kernels.triton_fp8_per_group_rowwise_scales(x, ends)

expected, actual = [448.0, -448.0] * 64, codes.float()[:, 0].tolist()
print("expected:", expected[-4:])
print("actual:  ", actual[-4:])
sys.exit(actual != expected)
