"""quantize_4bit launches on the default stream, whatever the current one is."""

import sys

import bitsandbytes as bnb
import torch

# The value is right if the timing is kind. `kerncheck run` shows the race anyway.
weight = torch.zeros(4, 64, device="cuda")
torch.cuda.synchronize()
with torch.cuda.stream(torch.cuda.Stream()):
    weight.fill_(2.0)
    _, state = bnb.functional.quantize_4bit(weight)
    expected, actual = 2.0, state.absmax[0].item()
print(f"expected: {expected}")
print(f"actual: {actual}")
sys.exit(int(actual != expected))
