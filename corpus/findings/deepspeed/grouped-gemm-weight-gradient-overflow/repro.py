"""group_gemm_triton's weight gradient has 32-bit expert offsets. The default size needs 14 GiB."""

import sys

import torch
from deepspeed.ops.triton_ops import group_gemm_triton

torch.use_deterministic_algorithms(True)  # This only spares the autotuning.
k = int(sys.argv[1]) if len(sys.argv) > 1 else 4096
options = {"dtype": torch.bfloat16, "device": "cuda"}
weights = torch.zeros(64, k, k * 7 // 2, **options, requires_grad=True)
ends = torch.arange(1, 65, dtype=torch.int32, device="cuda")
expected = 1.0
try:
    group_gemm_triton(torch.ones(64, k, **options), weights, ends).sum().backward()
    actual = weights.grad[-1, 0, 0].item()
except RuntimeError as error:
    actual = str(error).splitlines()[0]
print(f"expected: {expected}")
print(f"actual: {actual}")
sys.exit(int(actual != expected))
