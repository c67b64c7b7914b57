"""log_softmax over the classes of a 256 x 256 image puts too many blocks on grid.y."""

import sys

import flag_gems
import torch

side = int(sys.argv[1]) if len(sys.argv) > 1 else 256
x = torch.zeros(1, 2, side, side, device="cuda")
print("expected:", -0.693)
try:
    with flag_gems.use_gems(include=["log_softmax"]):
        actual = round(x.log_softmax(1)[0, 0, -1, -1].item(), 3)
except RuntimeError as error:
    actual = error
print("actual:  ", actual)
sys.exit(actual != -0.693)
