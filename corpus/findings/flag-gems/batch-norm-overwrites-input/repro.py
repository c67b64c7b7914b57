"""batch_norm with no running statistics, as instance_norm calls it, overwrites its input."""

import sys

import flag_gems
import torch
from torch.nn import functional

x = torch.arange(32.0, device="cuda").reshape(1, 2, 16)
expected = x.flatten().tolist()
with flag_gems.use_gems(include=["batch_norm"]):
    functional.instance_norm(x)

actual = x.flatten().tolist()
print("expected:", expected[:3])
print("actual:  ", actual[:3])
sys.exit(actual != expected)
