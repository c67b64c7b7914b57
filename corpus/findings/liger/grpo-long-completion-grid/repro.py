"""GRPO's kernels put a completion's length on grid.y, which ends at 65,535."""

import sys

import torch
from liger_kernel.ops.grpo_loss import fused_selective_log_softmax

logits = torch.zeros(1, 65537, 2, device="cuda")
ids = torch.zeros(1, 65536, dtype=torch.long, device="cuda")
mask = torch.zeros_like(ids)
mask[0, -1] = 1
print("expected: -0.693")
try:
    log_p = fused_selective_log_softmax(logits, ids, mask=mask)
except RuntimeError as error:
    print(f"actual: {error!r}")
    sys.exit(1)
print(f"actual: {log_p[0, -1].item():.3f}")
