"""Multi-token attention's offset wraps in over 2^31 scores. It needs a GPU with 30 GiB."""

import sys

import torch
from liger_kernel.transformers.functional import liger_multi_token_attention

length = int(sys.argv[1]) if len(sys.argv) > 1 else 4096
scores = torch.zeros(9, 16, length, length, dtype=torch.bfloat16, device="cuda")
identity = torch.eye(16).to(scores)[..., None, None]
# The first query sees only itself.
actual = liger_multi_token_attention(scores, identity)[-1, -1, 0, 0].item()
print("expected: 1.0")
print(f"actual: {actual}")
sys.exit(int(not abs(actual - 1.0) < 0.01))
