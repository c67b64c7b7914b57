"""The optimizers launch on the default stream, whatever the current one is."""

import sys

import bitsandbytes as bnb
import torch

# The value is right if the timing is kind. `kerncheck run` shows the race anyway.
weight = torch.zeros(64, device="cuda", requires_grad=True)
optimizer = bnb.optim.Adam([weight], lr=0.5)
torch.cuda.synchronize()
with torch.cuda.stream(torch.cuda.Stream()):
    weight.grad = torch.ones_like(weight)
    optimizer.step()
    expected, actual = -0.5, round(weight[0].item(), 3)
print(f"expected: {expected}")
print(f"actual: {actual}")
sys.exit(int(actual != expected))
