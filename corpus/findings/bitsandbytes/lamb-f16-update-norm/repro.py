"""LAMB squares f16 gradients in f16 for its update norm, so small ones freeze the parameter."""

import os
import sys

os.environ["TRITON_INTERPRET"] = "1"

import torch
from bitsandbytes.backends.triton.kernels_optim import optimizer_update_32bit_impl


def step(dtype: torch.dtype) -> float:
    p, g = torch.ones(1, dtype=dtype), torch.full((1,), 0.002, dtype=dtype)
    optimizer_update_32bit_impl(
        "lamb",
        g,
        p,
        torch.zeros(1),
        torch.zeros(1),
        unorm_vec=torch.zeros(1),
        max_unorm=1.0,
        param_norm=1.0,
        beta1=0.9,
        beta2=0.999,
        beta3=0.0,
        alpha=0.0,
        eps=1e-8,
        weight_decay=0.0,
        step=1,
        lr=0.125,
    )
    return float(p)


expected, actual = step(torch.float32), step(torch.float16)
print(f"expected: {expected}")
print(f"actual: {actual}")
sys.exit(int(not abs(actual - expected) < 0.01))
