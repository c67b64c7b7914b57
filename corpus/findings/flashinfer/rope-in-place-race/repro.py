"""The in-place rotary kernels store over the half of a head that other lanes have yet to read."""

import sys

import flashinfer
import torch

# The values are right while a warp's lanes run in step. `kerncheck run` shows the race anyway.
query = torch.ones(1, 64, dtype=torch.float16, device="cuda")
quarter_turn = torch.tensor([[0.0] * 32 + [1.0] * 32], device="cuda")
positions = torch.zeros(1, dtype=torch.int32, device="cuda")
flashinfer.apply_rope_with_cos_sin_cache_inplace(positions, query, query.clone(), 64, quarter_turn)
expected, actual = [-1.0, 1.0], query.cpu()[0, [0, 32]].tolist()
print(f"expected: {expected}")
print(f"actual: {actual}")
sys.exit(int(actual != expected))
