# t2[0] is 0, but must be 255 (1 of 1 elements wrong). Seen with torch 2.16.0+cu132, Python 3.11.2.
# Exits 1 while that is so.
import sys

import torch

x0 = torch.tensor([5e21], dtype=torch.float32)
x1 = torch.tensor([1.0], dtype=torch.float32)


def f(x0, x1):
    t2 = torch.fake_quantize_per_channel_affine(x0, x1, torch.zeros(1).int(), 0, *(0, 255))
    return [t2]


got = f(x0, x1)[0][0].item()
print("expected:", 255.0)
print("actual:  ", got)
sys.exit(bool(not (got == 255.0)))
