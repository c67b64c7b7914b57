"""selective_state_update finds a slot in 32 bits. At the default size it needs a real GPU."""

import sys

import torch
from mamba_ssm.ops.triton.selective_state_update import selective_state_update

capacity = int(sys.argv[1]) if len(sys.argv) > 1 else 4096
pool = torch.zeros(capacity, 80, 64, 128, device="cuda")
x, a, b = pool.new_ones(1, 80, 64), -pool.new_ones(80, 64, 128), pool.new_ones(1, 1, 128)
zero = pool.new_zeros(80, 64)
slots = torch.tensor([capacity - 1], dtype=torch.int32, device="cuda")

expected = 1.0
try:
    selective_state_update(pool, x, x, a, b, b, zero, None, zero, state_batch_indices=slots)
    actual = pool[-1, -1, -1, -1].item()
except RuntimeError as error:
    actual = error
print("expected:", expected)
print("actual:", actual)
raise SystemExit(actual != expected)
