"""apply_rotary_emb computes its offsets in 32 bits. At the default size it needs a real GPU."""

import sys

import torch
from flash_attn.layers.rotary import apply_rotary_emb

length = int(sys.argv[1]) if len(sys.argv) > 1 else 32768
x = torch.ones(9, length, 64, 128, dtype=torch.bfloat16, device="cuda")
cos, sin = x.new_zeros(length, 64), x.new_ones(length, 64)

expected = -1.0
try:
    actual = apply_rotary_emb(x, cos, sin)[-1, -1, -1, 0].item()
except RuntimeError as error:
    actual = error
print("expected:", expected)
print("actual:", actual)
raise SystemExit(actual != expected)
