"""triton_fp8_per_group_colwise_scales leaves out the end of a group that is above the mean."""

# arch: sm_89

import sys

import torch
import triton

# Triton 3.9 refuses another kernel's tuning key on import, so the keys are left out.
autotune = triton.autotune
triton.autotune = lambda configs, key, **options: autotune(configs, [], **options)
from torchao.prototype.moe_training import kernels  # noqa: E402

x = torch.ones(400, 128, dtype=torch.bfloat16, device="cuda")
x[271] = 2  # The first group's last row.
ends = torch.tensor([272, 400], dtype=torch.int32, device="cuda")
_, scales = kernels.triton_fp8_per_group_colwise_scales(x, ends)

actual = scales[0].item()
print("expected:", 224.0)
print("actual:  ", actual)
sys.exit(actual != 224)
