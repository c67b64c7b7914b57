"""The gated norm computes its row offsets in 32 bits. At the default size it needs a real GPU."""

import sys

import torch
from mamba_ssm.ops.triton.layernorm_gated import rmsnorm_fn

tokens = int(sys.argv[1]) if len(sys.argv) > 1 else 419432
x = torch.full((tokens, 5120), 2.0, dtype=torch.bfloat16, device="cuda")

expected = 1.0
try:
    actual = rmsnorm_fn(x, x.new_ones(5120), None, x, norm_before_gate=False)[-1, -1].item()
except RuntimeError as error:
    actual = error
print("expected:", expected)
print("actual:", actual)
raise SystemExit(actual != expected)
