"""Mamba-3's rotary step overwrites its angles while other warps have yet to load them."""

import torch
from mamba_ssm.ops.triton.mamba3 import mamba3_mimo_rotary_step as step

q, k = torch.ones(1, 4, 1, 64, device="cuda"), torch.ones(1, 4, 1, 64, device="cuda")
angle, turn, dt = q.new_zeros(1, 1, 32), q.new_ones(1, 1, 32), q.new_full((1, 1), 0.5)
arguments = q, k, angle, turn, dt

# The values are wrong only if a warp comes late. `kerncheck run` shows the race in any case.
expected = step.apply_rotary_qk_inference_reference(*arguments, rotate_pairwise=False)[0]
actual = step.apply_rotary_qk_inference_fwd(*arguments, inplace=True, rotate_pairwise=False)[0]
print("expected:", expected[0, :, 0, 0].tolist())
print("actual:", actual[0, :, 0, 0].tolist())
raise SystemExit(not torch.allclose(actual, expected, atol=1e-3))
