"""apply_rotary_emb launches too many blocks on grid.y for a sequence of 512K tokens."""

import sys

import torch
from flash_attn.layers.rotary import apply_rotary_emb

length = int(sys.argv[1]) if len(sys.argv) > 1 else 524288
x = torch.ones(1, length, 8, 128, dtype=torch.bfloat16, device="cuda")
cos, sin = x.new_zeros(length, 64), x.new_ones(length, 64)

expected = -1.0
try:
    actual = apply_rotary_emb(x, cos, sin)[-1, -1, -1, 0].item()
except RuntimeError as error:
    actual = error
print("expected:", expected)
print("actual:", actual)
raise SystemExit(actual != expected)
