"""rms_norm_add computes a row's offset in 32 bits. The default size needs 12 GiB."""

import sys

import torch
from xformers.ops.rmsnorm import rms_norm_add

tokens = int(sys.argv[1]) if len(sys.argv) > 1 else 262145
x = torch.ones(tokens, 8192, dtype=torch.bfloat16, device="cuda")
print("expected:", 1.0)
try:
    actual = rms_norm_add(x, x.clone(), None)[-1, -1].item()
except RuntimeError as error:
    actual = error
print("actual:", actual)
raise SystemExit(actual != 1)
