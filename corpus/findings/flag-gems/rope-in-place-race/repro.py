"""The rotary embedding in place has a race between the warps that hold a head's two halves."""

import sys

import flag_gems
import torch

q, k = torch.ones(2, 1, 1, 1, 64, device="cuda")
cos, sin = torch.zeros(1, 32, device="cuda"), torch.ones(1, 32, device="cuda")
flag_gems.apply_rotary_pos_emb(q, k, cos, sin, inplace=True)

# The values are right unless one warp runs ahead. `kerncheck run` shows the race in any case.
expected, actual = [-1.0] * 32 + [1.0] * 32, q.flatten().tolist()
print("expected:", expected[::32])
print("actual:  ", actual[::32])
sys.exit(actual != expected)
