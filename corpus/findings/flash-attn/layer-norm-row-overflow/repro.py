"""rms_norm_fn computes its row offsets in 32 bits. At the default size it needs a real GPU."""

import sys

import torch
from flash_attn.ops.triton.layer_norm import rms_norm_fn

tokens = int(sys.argv[1]) if len(sys.argv) > 1 else 262145
x = torch.full((tokens, 8192), 2.0, dtype=torch.bfloat16, device="cuda")

expected = 1.0
try:
    actual = rms_norm_fn(x, x.new_ones(8192), None)[-1, -1].item()
except RuntimeError as error:
    actual = error
print("expected:", expected)
print("actual:", actual)
raise SystemExit(actual != expected)
