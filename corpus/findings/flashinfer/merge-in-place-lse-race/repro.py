"""merge_state_in_place lets lane 0 overwrite the log-sum-exp that other lanes have yet to read."""

import sys

import flashinfer
import torch

# The value is right while a warp's lanes run in step. `kerncheck run` shows the race anyway.
v = torch.zeros(1, 1, 128, dtype=torch.float16, device="cuda")
s = torch.zeros(1, 1, device="cuda")
flashinfer.merge_state_in_place(v, s, torch.ones_like(v), torch.zeros_like(s))
expected, actual = [0.5], v.cpu().unique().tolist()
print(f"expected: {expected}")
print(f"actual: {actual}")
sys.exit(int(actual != expected))
