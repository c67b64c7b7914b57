"""group_gemm_triton computes row offsets in 32 bits. The default size needs 5 GiB."""

import sys

import torch
from deepspeed.ops.triton_ops import group_gemm_triton

torch.use_deterministic_algorithms(True)  # This only spares the autotuning.
rows = int(sys.argv[1]) if len(sys.argv) > 1 else 20_000
x = torch.ones(8 * rows, 16, dtype=torch.bfloat16, device="cuda")
weights = torch.ones(8, 16, 14336, dtype=torch.bfloat16, device="cuda")
ends = torch.arange(1, 9, dtype=torch.int32, device="cuda") * rows
expected = 16.0
try:
    actual = group_gemm_triton(x, weights, ends)[-1, 0].item()
except RuntimeError as error:
    actual = str(error).splitlines()[0]
print(f"expected: {expected}")
print(f"actual: {actual}")
sys.exit(int(actual != expected))
