# t1[0, 0] is 24, but must be 0 (2 of 2 elements wrong). Seen with torch 2.16.0+cu132, Python
# 3.11.2. Exits 1 while that is so.
import sys

import torch

x0 = torch.tensor([[[0, 0, 0, 0, 0, 0, 0, 0], [0, 0, 0, 0, 0, 0, 0, 0]]], dtype=torch.uint8)


@torch.compile
def f(x0):
    t1 = x0.sum(2, False, dtype=torch.uint8)
    return [t1]


got = f(x0)[0][0, 0].item()
print("expected:", 0.0)
print("actual:  ", got)
sys.exit(bool(not (got == 0.0)))
