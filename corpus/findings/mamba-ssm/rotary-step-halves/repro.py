"""Mamba-3's rotary step pairs the halves of its padded block, and not those of the head."""

import torch
from mamba_ssm.ops.triton.mamba3 import mamba3_mimo_rotary_step as step

q = torch.arange(96.0, device="cuda").reshape(1, 1, 1, 96)
angle = torch.full((1, 1, 48), torch.pi / 2, device="cuda")
arguments = q, q, angle, torch.zeros_like(angle), q.new_zeros(1, 1)

expected = step.apply_rotary_qk_inference_reference(*arguments, rotate_pairwise=False)[0]
actual = step.apply_rotary_qk_inference_fwd(*arguments, rotate_pairwise=False)[0]
print("expected:", expected[..., :3].tolist())
print("actual:", actual[..., :3].tolist())
raise SystemExit(not torch.allclose(actual, expected, atol=1e-3))
