"""selective_state_update ignores the stride of state_batch_indices."""

import torch
from mamba_ssm.ops.triton.selective_state_update import selective_state_update

pool, a = torch.zeros(4, 1, 16, device="cuda"), -torch.ones(1, 16, device="cuda")
one, ones = torch.ones(2, 1, device="cuda"), torch.ones(2, 16, device="cuda")
zero = torch.zeros(1, device="cuda")
slots = torch.tensor([[0, 1], [2, 3]], dtype=torch.int32, device="cuda")[:, 0]
selective_state_update(pool, one, one, a, ones, ones, zero, None, zero, state_batch_indices=slots)

expected = torch.tensor([1.0, 0.0, 1.0, 0.0])
actual = pool[:, 0, 0].cpu()
print("expected:", expected.tolist())
print("actual:", actual.tolist())
raise SystemExit(not torch.allclose(actual, expected))
