"""Group norm's backward pass rounds the f16 gradients of its weight and bias to bf16."""

import os
import sys

os.environ["TRITON_INTERPRET"] = "1"

import torch
from liger_kernel.ops.group_norm import group_norm_backward

one, dy = torch.ones(1, 1, 1).half(), torch.full((1, 1, 1), 257.0).half()
db = group_norm_backward(dy, one, one[0, 0], one[0, 0], one[0], one[0], 1, 1)[2]
print("expected: 257.0")
print(f"actual: {db.item()}")
sys.exit(int(db.item() != 257))
