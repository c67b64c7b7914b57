"""rms_norm's row offset overflows 32 bits. At the default size this needs 9 GiB."""

import sys

import flag_gems
import torch

tokens = int(sys.argv[1]) if len(sys.argv) > 1 else 524289
x = torch.ones(tokens, 4096, dtype=torch.bfloat16, device="cuda")
print("expected:", 1.0)
try:
    actual = flag_gems.rms_norm(x, [4096], x[0])[-1, 0].item()
except RuntimeError as error:
    actual = error
print("actual:  ", actual)
sys.exit(actual != 1)
