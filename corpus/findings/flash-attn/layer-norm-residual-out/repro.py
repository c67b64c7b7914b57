"""rms_norm_fn drops the residual from its second result when it is given residual_out."""

import torch
from flash_attn.ops.triton.layer_norm import rms_norm_fn

x, residual = torch.ones(1, 4, device="cuda"), torch.full((1, 4), 10.0, device="cuda")
buffer = torch.zeros_like(x)

expected = x + residual
_, actual = rms_norm_fn(x, x.new_ones(4), None, residual, prenorm=True, residual_out=buffer)
print("expected:", expected.tolist())
print("actual:", actual.tolist())
raise SystemExit(not torch.allclose(actual, expected))
