"""The batch-invariant bmm computes a batch's offset in 32 bits. The default size needs 5 GiB."""

import sys

import torch
from vllm.model_executor.determinism.batch_invariant import bmm_batch_invariant

patches = int(sys.argv[1]) if len(sys.argv) > 1 else 12032
q = torch.ones(16, patches, 64, dtype=torch.bfloat16, device="cuda")
print("expected:", 64.0)
try:
    actual = bmm_batch_invariant(q, q.transpose(1, 2))[-1, -1, -1].item()
except RuntimeError as error:
    actual = error
print("actual:", actual)
raise SystemExit(actual != 64)
