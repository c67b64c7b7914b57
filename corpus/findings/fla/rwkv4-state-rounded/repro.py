"""fused_recurrent_rwkv4 rounds an f32 state to bf16, so that it stops decaying between calls."""

import torch
from fla.ops.rwkv4 import fused_recurrent_rwkv4

w, u = torch.full((32,), -5.0, device="cuda"), torch.zeros(32, device="cuda")
token = torch.zeros(1, 1, 32, dtype=torch.bfloat16, device="cuda")
state = torch.full((1, 3, 1, 32), 8.0, device="cuda")
for _ in range(100):
    _, state = fused_recurrent_rwkv4(w, u, token, token, state)

# The state's exponent falls by exp(w) with each token.
expected, actual = 8 - 100 * w[0].exp(), state[0, 2, 0, 0]
print("expected:", expected.item())
print("actual:", actual.item())
raise SystemExit(not torch.allclose(actual, expected, atol=1e-3))
