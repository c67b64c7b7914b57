"""mamba_chunk_scan_combined leaves initial_states out of a short sequence's varlen state."""

import os

import torch

os.environ["MAMBA_DETERMINISTIC"] = "1"  # This only skips the autotuning.
from mamba_ssm.ops.triton.ssd_combined import mamba_chunk_scan_combined

x = torch.zeros(1, 16, 1, 16, device="cuda")
dt, a, start = x.new_full((1, 16, 1), 0.01), x.new_full((1,), -1.0), x.new_ones(1, 1, 16, 16)
bounds = torch.tensor([0, 16], dtype=torch.int32, device="cuda")
options = {"cu_seqlens": bounds, "return_final_states": True, "return_varlen_states": True}
_, final, varlen = mamba_chunk_scan_combined(x, dt, a, x, x, 16, initial_states=start, **options)

# There is one sequence, so its state is the final state.
expected, actual = final[0, 0, 0, 0], varlen[0, 0, 0, 0]
print("expected:", expected.item())
print("actual:", actual.item())
raise SystemExit(not torch.allclose(actual, expected, atol=1e-3))
