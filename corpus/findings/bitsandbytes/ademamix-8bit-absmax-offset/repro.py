"""8-bit AdEMAMix keeps two blocks' scales in one slot unless the size is a multiple of 256."""

import os
import sys

os.environ["TRITON_INTERPRET"] = "1"

import torch
from bitsandbytes.backends.triton.kernels_optim import optimizer_update_8bit_blockwise_impl
from bitsandbytes.functional import create_dynamic_map

n, blocks = 4097, 17
p, g = torch.zeros(n), torch.ones(n)
g[-1] = 0  # So the last parameter must stay 0.
optimizer_update_8bit_blockwise_impl(
    "ademamix",
    g,
    p,
    torch.zeros(2, n, dtype=torch.uint8),
    torch.zeros(n, dtype=torch.uint8),
    beta1=0.9,
    beta2=0.999,
    beta3=0.9999,
    alpha=5.0,
    eps=1e-8,
    step=1,
    lr=1e-3,
    qmap1=create_dynamic_map(),
    qmap2=create_dynamic_map(signed=False),
    absmax1=torch.zeros(2, blocks),
    absmax2=torch.zeros(blocks),
)
print("expected: 0.0")
print(f"actual: {p[-1].item()}")
sys.exit(int(p[-1].item() != 0))
