"""8-bit Lion adds its weight decay to the gradient instead of shrinking the parameter."""

import os
import sys

os.environ["TRITON_INTERPRET"] = "1"

import torch
from bitsandbytes.backends.triton.kernels_optim import optimizer_update_8bit_blockwise_impl
from bitsandbytes.functional import create_dynamic_map

n, lr, decay = 4096, 0.125, 0.5
p, g = torch.full((n,), 8.0), torch.full((n,), -1.0)
optimizer_update_8bit_blockwise_impl(
    "lion",
    g,
    p,
    torch.zeros(n, dtype=torch.uint8),
    None,
    beta1=0.9,
    beta2=0.99,
    beta3=0.0,
    alpha=0.0,
    eps=1e-8,
    step=1,
    lr=lr,
    qmap1=create_dynamic_map(),
    qmap2=None,
    absmax1=torch.zeros(n // 256),
    absmax2=None,
    weight_decay=decay,
)
expected, actual = 8.0 * (1 - lr * decay) + lr, p[0].item()
print(f"expected: {expected}")
print(f"actual: {actual}")
sys.exit(int(actual != expected))
