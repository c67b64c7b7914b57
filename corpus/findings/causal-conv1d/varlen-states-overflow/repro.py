"""causal_conv1d_varlen_states computes row offsets in 32 bits. The default size needs 4 GiB."""

import sys

import torch
from causal_conv1d.causal_conv1d_varlen import causal_conv1d_varlen_states

tokens = int(sys.argv[1]) if len(sys.argv) > 1 else 210_000
x = torch.zeros(tokens, 10240, dtype=torch.bfloat16, device="cuda")
x[-1] = 1
starts = torch.tensor([0, tokens], dtype=torch.int32, device="cuda")
expected = 1.0
try:
    actual = causal_conv1d_varlen_states(x, starts, 4)[0, 0, -1].item()
except RuntimeError as error:
    actual = str(error).splitlines()[0]
print(f"expected: {expected}")
print(f"actual: {actual}")
sys.exit(int(actual != expected))
