"""selective_state_update raises a TypeError when D and dt_bias have their defaults."""

import torch
from mamba_ssm.ops.triton.selective_state_update import selective_state_update

state, a = torch.zeros(1, 1, 16, device="cuda"), -torch.ones(1, 16, device="cuda")
one, ones = torch.ones(1, 1, device="cuda"), torch.ones(1, 16, device="cuda")

expected = 16.0
try:
    actual = selective_state_update(state, one, one, a, ones, ones).item()
except TypeError as error:
    actual = error
print("expected:", expected)
print("actual:", actual)
raise SystemExit(actual != expected)
