"""Group norm takes its variance as E[x²] − E[x]², which cancels on a near-constant group."""

import os
import sys

os.environ["TRITON_INTERPRET"] = "1"

import torch
import triton.language as tl
from liger_kernel.ops import group_norm

group_norm.rsqrt = lambda x: 1 / tl.sqrt(x)  # The interpreter lacks libdevice.
x = torch.tensor([[[1000.0, 1000.1]]])
y = group_norm.group_norm_forward(x, 1, 1, torch.ones(1), torch.zeros(1), 1e-5)[0]
expected = torch.nn.functional.group_norm(x.double(), 1, eps=1e-5)[0, 0, 1].item()
actual = y[0, 0, 1].item()
print(f"expected: {expected}")
print(f"actual: {actual}")
sys.exit(int(not abs(actual - expected) < 0.01))
