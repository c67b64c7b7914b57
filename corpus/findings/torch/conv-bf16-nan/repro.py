# t2[0, 0, 0] is nan, but must be 0 (1 of 3 elements wrong). Seen with torch 2.16.0+cu132, Python
# 3.11.2. Exits 1 while that is so.
import sys

import numpy as np
import torch
import torch.nn.functional as F

x0 = torch.tensor([[[0.0, -np.inf]]], dtype=torch.bfloat16)
x1 = torch.tensor([[[0.0, 0.0]]], dtype=torch.bfloat16)


def f(x0, x1):
    t2 = F.conv1d(x0, x1, stride=(1,), padding=(1,), dilation=(1,), groups=1)
    return [t2]


got = f(x0, x1)[0][0, 0, 0].item()
print("expected:", 0.0)
print("actual:  ", got)
sys.exit(bool(not (got == 0.0)))
