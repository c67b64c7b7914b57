# t2[0] is nan, but must be 1.5481647e-15 (1 of 1 elements wrong). Seen with torch 2.16.0+cu132,
# Python 3.11.2. Exits 1 while that is so.
import sys

import torch

x0 = torch.tensor(4e24, dtype=torch.float32)
x1 = torch.tensor([2e-15], dtype=torch.float32)


def f(x0, x1):
    t2 = torch.remainder(x0, x1)
    return [t2]


got = f(x0, x1)[0][0].item()
print("expected:", 1.5481646811022843e-15)
print("actual:  ", got)
sys.exit(bool(not (got == 1.5481646811022843e-15)))
