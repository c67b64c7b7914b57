# t1[0] is nan, but must be -1.2063144e+19 to 1.2063144e+19 (1 of 1 elements wrong). Seen with torch
# 2.16.0+cu132, Python 3.11.2. Exits 1 while that is so.
import sys

import torch
import torch.nn.functional as F

x0 = torch.tensor([-8e22], dtype=torch.float32)


def f(x0):
    t1 = F.layer_norm(x0, [1], eps=1e-5)
    return [t1]


got = f(x0)[0][0].item()
print("expected:", -1.2063144489586262e19, "to", 1.2063144489586262e19)
print("actual:  ", got)
sys.exit(bool(not (-1.2063144489586262e19 <= got <= 1.2063144489586262e19)))
