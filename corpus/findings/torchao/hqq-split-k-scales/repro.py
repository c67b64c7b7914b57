"""With SPLIT_K above 1, every split of the HQQ matmul takes the first split's scales and zeros."""

import os
import sys

os.environ["TRITON_INTERPRET"] = "1"

import torch
from torchao.prototype.hqq import kernels
from torchao.prototype.hqq.mixed_mm import pack_2xint4, triton_mixed_mm

# Stand in for the autotuner's timing: pick one of its own configurations.
kernel = kernels.mixed_mm_kernel_max_autotune
kernel.configs = [c for c in kernel.configs if c.kwargs["SPLIT_K"] == 2][:1] or kernel.configs[:1]
a, b = torch.ones(16, 64).half(), pack_2xint4(torch.ones(64, 32, dtype=torch.uint8))
scales = torch.tensor([[1.0], [3.0]]).repeat(1, 32).half()
c = triton_mixed_mm(a, b, scales, torch.zeros_like(scales), 32, kernel_type="max_autotune")
expected, actual = 32 * 1.0 + 32 * 3.0, c[0, 0].item()
print(f"expected: {expected}")
print(f"actual: {actual}")
sys.exit(int(actual != expected))
