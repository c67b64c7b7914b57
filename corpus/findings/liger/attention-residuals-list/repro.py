"""Attention residuals raise for a list of blocks, which their docstring allows."""

import sys

import torch
from liger_kernel.transformers.functional import liger_attn_res

blocks = [torch.ones(1, 1, 2, device="cuda")] * 2
weight = torch.ones(2, device="cuda")
print("expected: [[[1.0, 1.0]]]")
try:
    y = liger_attn_res(blocks, weight, weight)
except AttributeError as error:
    print(f"actual: {error!r}")
    sys.exit(1)
print(f"actual: {y.tolist()}")
