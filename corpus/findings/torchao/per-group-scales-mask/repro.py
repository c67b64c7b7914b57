"""triton_fp8_per_group_colwise_scales stores scales past the end of each group's row."""

# arch: sm_89

import sys

import torch
import triton

# Triton 3.9 refuses another kernel's tuning key on import, so the keys are left out.
autotune = triton.autotune
triton.autotune = lambda configs, key, **options: autotune(configs, [], **options)
from torchao.prototype.moe_training import kernels  # noqa: E402

x = torch.ones(512, 80, dtype=torch.bfloat16, device="cuda")
ends = torch.tensor([256, 512], dtype=torch.int32, device="cuda")
_, scales = kernels.triton_fp8_per_group_colwise_scales(x, ends)

# The values depend on which block stores last. compute-sanitizer or `kerncheck run` shows the
# store past the end in any case.
actual = scales.max().item()
print("expected:", 448.0)
print("actual:  ", actual)
sys.exit(actual != 448)
